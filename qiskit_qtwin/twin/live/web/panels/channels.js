// Each channel's health, reading and residual. Picking a channel plots it alone.

import { byId, element, icon, setIcon, setText, syncChildren } from "../dom.js";
import { isNumber, measure } from "../format.js";

const HEALTH = { ok: "OK", dead: "No signal", suspect: "Suspect" };
// After Okabe and Ito's palette for colour-blind readers, with a brown for its pale yellow.
const COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#8c6d31", "#8a8f98"];

export const MOST_PLOTTED = COLOURS.length;
export const colourOf = (channel) => COLOURS[channel % COLOURS.length];
export const isUnwell = (channel) => channel.health !== "ok";

function create({ name, index }, pick) {
  const button = element("button", { class: "link", title: "Plot this channel alone" }, name);
  const swatch = element("span", { class: "swatch" });
  swatch.style.background = colourOf(index);
  button.addEventListener("click", () => pick(index));
  const cell = (...children) => element("td", {}, ...children);
  return element("tr", {}, cell(swatch, button), cell(icon(), element("span")), cell(), cell());
}

export function showChannels(state, picked, pick) {
  const channels = state.channels.map((channel, index) => ({ ...channel, index }));
  const unwell = state.reading ? channels.filter(isUnwell) : [];
  // In a long list, a faulty channel must not be out of sight.
  if (channels.length > MOST_PLOTTED) channels.sort((a, b) => isUnwell(b) - isUnwell(a));
  setText(byId("channel-count"), state.reading ? `${channels.length - unwell.length} of ${channels.length} OK` : "");
  syncChildren(byId("channels"), channels, {
    key: ({ name, index }) => `${index} ${name}`,
    create: (channel) => create(channel, pick),
    update(row, channel) {
      const [name, health, reading, residual] = row.children;
      row.dataset.tone = !state.reading ? "unknown" : isUnwell(channel) ? "warning" : "normal";
      name.lastChild.setAttribute("aria-pressed", channel.index === picked);
      setIcon(health.querySelector("use"), row.dataset.tone);
      setText(health.lastChild, state.reading ? (HEALTH[channel.health] ?? channel.health) : "Waiting");
      setText(reading, measure(channel.reading, channel.unit));
      const size = Math.abs(channel.score) > 999 ? ">999" : channel.score?.toFixed(1).replace("-", "−");
      setText(residual, isNumber(channel.score) ? `${size} σ` : "–");
    },
  });
}
