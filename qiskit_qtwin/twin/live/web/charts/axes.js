// The ranges and ticks of a chart.

import { isNumber, roundUp } from "../format.js";

const DAY = 86_400;
const CLOCK_STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200, DAY];
// A doubtful value may stretch an axis by this many times its range; past that it runs off the chart.
const MOST_STRETCH = 3;

const extent = (values) => values.reduce(([low, high], value) => [Math.min(low, value), Math.max(high, value)], [Infinity, -Infinity]);

function multiples(step, low, high) {
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.max(Math.floor(high / step) - first + 1, 0) }, (_, index) => (first + index) * step);
}

/** The range of some columns and of `anchors`. One wild reading must not flatten all the others. */
export function valueRange(columns, isDoubtful, anchors) {
  const all = columns.flat().filter(isNumber);
  const trusted = columns.flatMap((column) => column.filter((value, row) => isNumber(value) && !isDoubtful[row]));
  const [from, to] = extent([...(trusted.length ? trusted : all), ...anchors]);
  const room = MOST_STRETCH * (to - from);
  const [low, high] = extent([from, to, ...all.filter((value) => value > from - room && value < to + room)]);
  if (!isNumber(low) || !isNumber(high)) return [0, 1];
  const margin = 0.08 * (high - low || Math.abs(high) || 1);
  return [low === 0 ? 0 : low - margin, high + margin];
}

export const valueTicks = (low, high, most) => multiples(roundUp((high - low) / most), low, high);

/** Ticks and their labels. Dates are seconds on the log's own clock, so they are written as UTC. */
export function timeTicks(low, high, most, isDate) {
  const least = (high - low) / most;
  if (!isDate) return valueTicks(low, high, most).map((at) => ({ at, label: String(Number(at.toPrecision(12))) }));
  const step = least < 0.5 ? roundUp(least) : (CLOCK_STEPS.find((step) => step >= least) ?? DAY * roundUp(least / DAY));
  const [from, to] = step >= DAY ? [0, 10] : [11, step >= 60 ? 16 : step >= 1 ? 19 : step >= 0.1 ? 21 : 23];
  return multiples(step, low, high).map((at) => {
    const text = new Date(Math.round(1000 * at)).toISOString();
    return { at, label: at % DAY === 0 && step >= 60 ? text.slice(0, 10) : text.slice(from, to) };
  });
}
