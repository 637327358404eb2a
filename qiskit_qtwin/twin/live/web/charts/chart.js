// A chart of values in time, as SVG. Pointing reads a row; dragging or Ctrl+wheel zooms in time.

import { element, shape } from "../dom.js";
import { fittingUnit, isNumber, measure, shortNumber } from "../format.js";
import { timeTicks, valueRange, valueTicks } from "./axes.js";

const MARGIN = { left: 48, right: 14, top: 18, bottom: 20 };
const PIXELS_PER_TICK = { time: 75, value: 26 };
const LEAST_DRAG = 8;

/** The runs of consecutive rows that have a value: a missing value is a gap in the line. */
function runsOf(values) {
  const runs = [];
  values.forEach((value, row) => {
    if (!isNumber(value)) return;
    if (!isNumber(values[row - 1])) runs.push([]);
    runs.at(-1).push(row);
  });
  return runs;
}

export class Chart {
  #svg = shape("svg", { role: "img" });
  #selection = element("div", { class: "selection", hidden: "" });
  #readout = element("div", { class: "readout" });
  #dragStart = null;
  #pointer = null;
  #plot = null;

  /** `zoom(span)` asks all charts to show the times [from, to], or to follow the feed for null. */
  constructor(host, zoom) {
    this.host = host;
    host.append(this.#svg, this.#selection, this.#readout);
    new ResizeObserver(() => this.#plot && this.draw(this.#plot)).observe(host);
    const pixelOf = (event) => event.clientX - host.getBoundingClientRect().left;
    host.addEventListener("pointerdown", (event) => {
      host.setPointerCapture(event.pointerId);
      this.#dragStart = pixelOf(event);
    });
    host.addEventListener("pointermove", (event) => this.#point(pixelOf(event)));
    host.addEventListener("pointerup", (event) => {
      const ends = [this.#dragStart ?? pixelOf(event), pixelOf(event)].sort((a, b) => a - b);
      this.#dragStart = null;
      this.#point(pixelOf(event));
      if (this.#plot && ends[1] - ends[0] > LEAST_DRAG) zoom(ends.map((pixel) => this.#timeAt(pixel)));
    });
    for (const type of ["pointercancel", "pointerleave"]) {
      host.addEventListener(type, () => {
        this.#dragStart = null;
        this.#point(null);
      });
    }
    host.addEventListener("dblclick", () => zoom(null));
    host.addEventListener("wheel", (event) => {
      if (!event.ctrlKey || !this.#plot) return;
      event.preventDefault();
      const middle = this.#timeAt(pixelOf(event));
      zoom(this.#plot.span.map((time) => middle + (time - middle) * 1.3 ** Math.sign(event.deltaY)));
    }, { passive: false });
  }

  get #width() {
    return Math.max(this.host.clientWidth - MARGIN.left - MARGIN.right, 1);
  }

  #timeAt(pixel) {
    const [from, to] = this.#plot.span;
    return from + ((pixel - MARGIN.left) / this.#width) * (to - from);
  }

  #point(pixel) {
    this.#pointer = pixel;
    this.#selection.hidden = this.#readout.hidden = pixel === null || !this.#plot?.times.length;
    if (this.#readout.hidden) return;
    const { times, labels, lines, unit } = this.#plot;
    const time = this.#timeAt(pixel);
    const row = times.reduce((best, at, index) => (Math.abs(at - time) < Math.abs(times[best] - time) ? index : best), 0);
    const values = lines.map((line) => `${line.names?.[row] ?? line.name} ${measure(line.values[row], unit)}`);
    this.#readout.textContent = [labels[row], ...values].join("\n");
    const start = this.#dragStart ?? pixel;
    Object.assign(this.#selection.style, { left: `${Math.min(start, pixel)}px`, width: `${Math.abs(pixel - start)}px` });
    this.#readout.classList.toggle("left", pixel > this.host.clientWidth / 2);
  }

  /**
   * `plot` has the rows' `times`, `labels` and `isDoubtful`; `isDate`; the `span` of time to show;
   * a `unit`; `lines` of { name, colour, values, lower, upper }; `limits`, each a value for every
   * row; and `anchors`, values that the axis always includes.
   */
  draw(plot) {
    this.#plot = plot;
    const { times, span, lines, limits = [], anchors = [] } = plot;
    const width = this.#width;
    const height = Math.max(this.host.clientHeight - MARGIN.top - MARGIN.bottom, 1);
    const inSpan = (column) => column.filter((_, row) => times[row] >= span[0] && times[row] <= span[1]);
    const columns = lines.flatMap((line) => [line.values, line.lower, line.upper]).filter(Boolean);
    const [low, high] = valueRange(columns.map(inSpan), inSpan(plot.isDoubtful), [...anchors, ...limits.flat().filter(isNumber)]);
    const unit = fittingUnit(plot.unit, Math.max(-low, high));
    const x = (time) => ((time - span[0]) / (span[1] - span[0])) * width;
    const y = (value) => Math.min(Math.max((high - value) / (high - low), -1), 2) * height;
    const trace = (rows, values) => rows.map((row) => `${x(times[row]).toFixed(1)},${y(values[row]).toFixed(1)}`).join("L");
    // "h0" makes a lone value a dot.
    const path = (values) => runsOf(values).map((rows) => `M${trace(rows, values)}h0`).join("");
    const band = ({ lower, upper }) => runsOf(lower).map((rows) => `M${trace(rows, lower)}L${trace(rows.toReversed(), upper)}Z`).join("");
    const limitPath = (limit) => (new Set(limit.filter(isNumber)).size > 1 ? path(limit) : `M0,${y(limit.find(isNumber))}h${width}`);
    const label = (kind, left, top, anchor, text) =>
      shape("text", { class: kind, x: MARGIN.left + left, y: MARGIN.top + top, "text-anchor": anchor }, text);

    this.#point(this.#pointer);
    if (!times.length) return this.#svg.replaceChildren(label("empty", width / 2, height / 2, "middle", "No readings yet"));
    const levels = valueTicks(low, high, height / PIXELS_PER_TICK.value);
    const instants = timeTicks(...span, width / PIXELS_PER_TICK.time, plot.isDate);
    const drawing = shape("svg", { x: MARGIN.left, y: MARGIN.top, width, height: height + 1 },
      ...levels.map((level) => shape("path", { class: "grid", d: `M0,${y(level)}h${width}` })),
      ...lines.filter((line) => line.lower).map((line) => shape("path", { class: "band", fill: line.colour, d: band(line) })),
      ...limits.map((limit) => shape("path", { class: "limit", d: limitPath(limit) })),
      ...lines.map((line) => shape("path", { class: "line", stroke: line.colour, d: path(line.values) })));
    const lastLimits = limits.map((limit) => limit.findLast(isNumber)).filter((limit) => limit !== undefined);
    this.#svg.setAttribute("aria-label", `${lines.map((line) => line.name).join(", ")} in time`);
    this.#svg.replaceChildren(
      drawing,
      label("unit", -6, -8, "end", unit.name),
      ...levels.map((level) => label("level", -6, y(level) + 4, "end", shortNumber(level * unit.factor))),
      ...instants.map(({ at, label: text }) => label("time", x(at), height + 15, x(at) > width - 14 ? "end" : "middle", text)),
      ...lastLimits.map((limit) => label("limit-label", 4, y(limit) - 4, "start", `Limit ${measure(limit, plot.unit, shortNumber)}`)),
    );
  }
}
