// The outputs by name: the view of a twin with no mesh, and of the nodes inside a solid.

import { getJson, paced } from "../api.js";
import { byId, element, icon, setIcon, setText, syncChildren } from "../dom.js";
import { estimate, isNumber, measure, shortNumber } from "../format.js";

const REST_MS = 400;
const WORDS = { alarm: "exceeded", warning: "possibly exceeded" };

function toneOf({ value, lower, upper, limit }) {
  if (!isNumber(limit) || !isNumber(value)) return "";
  return Math.abs(value) > limit ? "alarm" : Math.max(-lower, upper) > limit ? "warning" : "";
}

export class OutputTable {
  /** `choice` holds the quantity and the picked output; `pick(name)` plots an output's history. */
  constructor(choice, pick) {
    this.choice = choice;
    this.pick = pick;
    this.refresh = paced(() => this.#load(), REST_MS);
    byId("search").addEventListener("input", this.refresh);
  }

  #create({ name }) {
    const button = element("button", { class: "link", title: "Plot its history" }, name);
    button.addEventListener("click", () => this.pick(name));
    return element("tr", {}, element("td", {}, button), element("td"), element("td"), element("td", {}, icon(), element("span")));
  }

  #update(row, output) {
    const [name, value, range, limit] = row.children;
    const tone = toneOf(output);
    row.dataset.tone = tone;
    name.firstChild.setAttribute("aria-pressed", output.name === this.choice.output);
    const written = estimate(output);
    setText(value, written.value);
    setText(range, written.interval);
    setIcon(limit.querySelector("use"), tone);
    setText(limit.lastChild, `${measure(output.limit, output.unit, shortNumber)} ${WORDS[tone] ?? ""}`.trim());
  }

  async #load() {
    if (byId("table").hidden) return;
    const { outputs, total } = await getJson("page/outputs", { quantity: this.choice.quantity, match: byId("search").value });
    setText(byId("listed"), total > outputs.length ? `The largest ${outputs.length} of ${total.toLocaleString("en")}` : "");
    syncChildren(byId("outputs"), outputs, {
      key: ({ name }) => name,
      create: (output) => this.#create(output),
      update: (row, output) => this.#update(row, output),
    });
  }
}
