// The list of alarm episodes, and acknowledging them.

import { postJson } from "../api.js";
import { byId, element, icon, setIcon, setText, syncChildren } from "../dom.js";
import { count, estimate, isNumber, measure, shortNumber } from "../format.js";

const TITLES = {
  exceeded: "Limit exceeded",
  possible: "Limit possibly exceeded",
  changed: "Structure changed",
  silent: "Feed silent",
  gap: "Readings lost",
};

export const titleOf = (alarm) => TITLES[alarm.level || alarm.kind] ?? alarm.kind;
export const toneOf = (alarm) => (alarm.level === "exceeded" || alarm.kind === "changed" ? "alarm" : "warning");

function valueOf(alarm) {
  const { value, interval } = estimate({ ...alarm, value: alarm.worst });
  return `Worst ${alarm.level === "possible" ? `${value} (${interval})` : measure(alarm.worst, alarm.unit)} at `;
}

const limitOf = (alarm) => `, limit ${measure(alarm.limit, alarm.unit, shortNumber)}`;
const hasValue = (alarm) => alarm.kind === "threshold" && isNumber(alarm.worst);

export const worstOf = (alarm) => (hasValue(alarm) ? valueOf(alarm) + alarm.place + limitOf(alarm) : alarm.description);

function timesOf(alarm) {
  // A date is said once.
  const date = alarm.start.match(/^\S+[ T](?=\d+:)/)?.[0] ?? "";
  const short = (time) => (time.startsWith(date) ? time.slice(date.length) : time);
  const span = alarm.is_open ? `since ${alarm.start}` : `${alarm.start} to ${short(alarm.end)}`;
  // No-break spaces keep the second part on one line.
  return hasValue(alarm) ? `${span}, ${`worst at ${short(alarm.worst_time)}`.replaceAll(" ", "\u00a0")}` : span;
}

export class AlarmList {
  #pending = [];

  /** `pick(name)` plots an output's history. */
  constructor(pick) {
    this.pick = pick;
    byId("acknowledge-all").addEventListener("click", () => this.#acknowledge(this.#pending));
  }

  async #acknowledge(ids) {
    const refusal = byId("refusal");
    refusal.hidden = true;
    try {
      await postJson("acknowledge", { alarms: ids });
    } catch (error) {
      refusal.textContent = `Not acknowledged: ${error.message}`;
      refusal.hidden = false;
    }
  }

  #create({ id }) {
    const button = element("button", { class: "acknowledge" }, "Acknowledge");
    const place = element("button", { class: "link", title: "Plot its history" });
    button.addEventListener("click", () => this.#acknowledge([id]));
    place.addEventListener("click", () => this.pick(place.textContent));
    return element(
      "li", {}, icon(),
      element("p", { class: "title" }),
      element("p", {}, button, element("span", { class: "done muted" }, "Acknowledged")),
      element("p", { class: "worst" }, element("span"), place, element("span")),
      element("p", { class: "when" }, element("span", { class: "phase" }), element("span", { class: "times" })),
    );
  }

  #update(item, alarm, isLost) {
    const part = (selector) => item.querySelector(selector);
    Object.assign(item.dataset, { tone: toneOf(alarm), isOpen: alarm.is_open, isPending: !alarm.is_acknowledged });
    setIcon(part("use"), toneOf(alarm));
    setText(part(".title"), titleOf(alarm));
    setText(part(".phase"), alarm.is_open ? "Active" : "Ended");
    setText(part(".times"), timesOf(alarm));
    const words = hasValue(alarm) ? [valueOf(alarm), alarm.place, limitOf(alarm)] : [alarm.description, "", ""];
    words.forEach((text, index) => setText(part(".worst").children[index], text));
    part(".link").hidden = !hasValue(alarm);
    Object.assign(part(".acknowledge"), { hidden: alarm.is_acknowledged, disabled: isLost });
    part(".done").hidden = !alarm.is_acknowledged;
  }

  show(state, isLost) {
    syncChildren(byId("alarms"), state.alarms, {
      key: (alarm) => alarm.id,
      create: (alarm) => this.#create(alarm),
      update: (item, alarm) => this.#update(item, alarm, isLost),
    });
    // Only what is listed gets acknowledged: never an alarm that the operator has not been shown.
    this.#pending = state.alarms.filter((alarm) => !alarm.is_acknowledged).map(({ id }) => id);
    Object.assign(byId("acknowledge-all"), { hidden: this.#pending.length < 2, disabled: isLost });
    const active = state.alarms.filter((alarm) => alarm.is_open).length;
    const counts = [active && `${active} active`, state.unacknowledged && `${state.unacknowledged} unacknowledged`];
    setText(byId("alarm-count"), counts.filter(Boolean).join(", "));
    const unlisted = state.unacknowledged - this.#pending.length;
    const note = unlisted > 0 ? `${count(unlisted, "older alarm")} will be listed once these are acknowledged.` : "";
    setText(byId("no-alarms"), state.alarms.length ? note : "No alarm has been raised.");
    byId("no-alarms").hidden = !byId("no-alarms").textContent;
    byId("notes").hidden = !state.notes.length;
    syncChildren(byId("notes").lastElementChild, [...new Set(state.notes)], { key: String, create: () => element("li"), update: setText });
  }
}
