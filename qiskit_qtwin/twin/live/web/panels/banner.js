// The one line that must be right. It is green only while every check below finds nothing.

import { byId, setIcon, setText } from "../dom.js";
import { count, duration, few, measure } from "../format.js";
import { titleOf, toneOf, worstOf } from "./alarms.js";

const namesWith = (state, health) => state.channels.filter((channel) => channel.health === health).map(({ name }) => name);

/** What the last reading showed, as a tone, a headline and a detail. */
function lastCondition(state) {
  const open = state.alarms.filter((alarm) => alarm.is_open && alarm.kind !== "silent");
  const worst = open.find((alarm) => toneOf(alarm) === "alarm") ?? open[0];
  if (worst) {
    const more = open.length > 1 ? ` · ${count(open.length - 1, "more active alarm")}` : "";
    return { tone: toneOf(worst), headline: titleOf(worst), detail: worstOf(worst) + more, isAlarm: true };
  }
  const warning = (headline, detail) => ({ tone: "warning", headline, detail });
  const [dead, suspects] = [namesWith(state, "dead"), namesWith(state, "suspect")];
  if (state.is_bad_row) return warning("Unreadable row", "The newest row holds no usable reading");
  if (!state.reading) return { tone: "unknown", headline: "Waiting for readings", detail: "" };
  if (state.reading.status === "unusual") {
    const suspect = suspects.length ? `Suspect ${few(suspects)}. ` : "";
    return warning("Unusual reading", `${suspect}It is unlike the training data, so its intervals may not hold`);
  }
  if (dead.length) return warning(`No signal from ${few(dead)}`, "Estimated from the other channels");
  const { peak, peak_output: place, unit } = state.reading;
  const value = `${measure(peak, unit)} at ${place}`;
  const detail = state.has_limits ? `Nearest its limit: ${value}` : `Largest: ${value} · No limits are set`;
  return { tone: "normal", headline: "Normal", detail };
}

/** Why the last reading may not be the present, or "". */
export function doubtOf(feed) {
  const { state } = feed;
  if (feed.isLost) return "No connection to the twin";
  if (!state) return "";
  if (state.is_behind) return "Catching up with the feed";
  if (state.reading && feed.age > (state.silence ?? Infinity)) return `No reading for ${duration(feed.age)}`;
  const isSilent = state.alarms.some((alarm) => alarm.kind === "silent" && alarm.is_open);
  return state.problem || (isSilent && !state.reading ? "No reading has come" : "");
}

function verdict(feed) {
  const { state } = feed;
  const doubt = doubtOf(feed);
  if (!state) return { tone: doubt ? "warning" : "unknown", headline: doubt || "Connecting to the twin", detail: "" };
  const last = lastCondition(state);
  const warning = [...new Set([doubt, feed.isLost ? "" : state.problem])].filter(Boolean).join(" · ");
  // An alarm stays up whatever happens to the feed.
  if (last.isAlarm) return { ...last, strip: warning && `${warning}. This is the last known state.` };
  if (doubt) {
    const before = state.reading ? `Last state: ${last.headline}` : "";
    return { tone: "warning", headline: warning, detail: before };
  }
  if (last.tone === "normal" && state.unacknowledged) {
    return { tone: "warning", headline: `${count(state.unacknowledged, "alarm")} to acknowledge`, detail: last.detail };
  }
  // The server has the last word, in case it knows of something that this page does not.
  if (last.tone === "normal" && state.state !== "normal") return { tone: "warning", headline: `State: ${state.state}`, detail: last.detail };
  return last;
}

/** `fault` is an error in the page itself, after which its other parts may be out of date. */
export function showBanner(feed, fault) {
  const { tone, headline, detail, strip } = verdict(feed);
  const shownTone = fault && tone === "normal" ? "warning" : tone;
  const stripText = [strip, fault && `Part of this page has stopped (${fault}). Reload it.`].filter(Boolean).join(" ");
  byId("banner").dataset.tone = shownTone;
  setIcon(byId("banner-icon"), shownTone);
  setText(byId("status"), headline);
  setText(byId("detail"), detail);
  setText(byId("feed"), stripText);
  byId("feed").hidden = !stripText;
  const reading = feed.state?.reading;
  setText(byId("last-reading"), reading ? `Last reading ${reading.when} · ${duration(feed.age)} ago` : "");
  setText(byId("source"), feed.state ? `${feed.state.source} · ${count(feed.state.count, "row")}` : "");
  document.body.dataset.isOld = Boolean(reading && (doubtOf(feed) || feed.state.is_bad_row));
  document.title = `${headline} · Live twin`;
}
