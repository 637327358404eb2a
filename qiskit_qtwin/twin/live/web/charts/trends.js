// The three charts, on one axis of time. While it is zoomed they hold still, and say so.

import { getJson, paced } from "../api.js";
import { byId, setText } from "../dom.js";
import { isNumber } from "../format.js";
import { MOST_PLOTTED, colourOf } from "../panels/channels.js";
import { Chart } from "./chart.js";

const REST_MS = 400;
const INK = "var(--accent)";
const SHORTEST_SPAN = 0.01;

/** The limit bounds a size, so draw it on each side of zero that the values reach. */
function limitLines({ values, limits }) {
  if (!limits.some(isNumber)) return [];
  const signs = [1, -1].filter((sign) => values.some((value) => sign * value > 0));
  return (signs.length ? signs : [1]).map((sign) => limits.map((limit) => (limit === null ? null : sign * limit)));
}

export class Trends {
  #charts;
  #history = null;
  #heldSpan = null;

  /** `choice` holds the quantity, and the picked output and channel; `mark` shows the output's node. */
  constructor(choice, mark) {
    this.choice = choice;
    this.mark = mark;
    const chart = (id) => new Chart(byId(id), (span) => this.zoom(span));
    this.#charts = { history: chart("history"), readings: chart("readings"), control: chart("control") };
    this.refresh = paced(() => this.#load(), REST_MS);
    byId("resume").addEventListener("click", () => this.zoom(null));
  }

  zoom(span) {
    if (span && span[1] - span[0] < SHORTEST_SPAN) return;
    this.#heldSpan = span;
    byId("resume").hidden = !span;
    if (span) this.#draw();
    else this.refresh();
  }

  async #load() {
    if (this.#heldSpan) return;
    const { quantity, output, channel } = this.choice;
    const history = await getJson("page/history", { quantity, output, channel, channels: MOST_PLOTTED });
    if (this.#heldSpan) return;
    this.#history = history;
    this.#draw();
    this.mark({ name: history.output.title, spot: history.output.spot });
    if (history.output.is_partial) this.refresh();
  }

  #draw() {
    const { times, labels, is_date: isDate, is_doubtful: isDoubtful, output, channels, control } = this.#history;
    const [first, last] = times.length ? [Math.min(...times), Math.max(...times)] : [0, 0];
    const span = this.#heldSpan ?? (last - first >= SHORTEST_SPAN ? [first, last] : [first - 1, last + 1]);
    const axis = { times, labels, isDate, isDoubtful, span };
    setText(byId("history-title"), output.title);
    this.#charts.history.draw({
      ...axis, unit: output.unit, anchors: [0], limits: limitLines(output),
      lines: [{ ...output, name: output.title, colour: INK }],
    });
    setText(byId("readings-title"), channels.title);
    this.#charts.readings.draw({
      ...axis, unit: channels.unit,
      lines: channels.lines.map((line) => ({ ...line, colour: colourOf(line.index) })),
    });
    this.#charts.control.draw({
      ...axis, unit: "", anchors: [0, 1], limits: [times.map(() => 1)],
      lines: [{ name: "Statistic", values: control, colour: INK }],
    });
  }
}
