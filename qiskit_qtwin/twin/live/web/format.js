// Numbers, units and times as an operator reads them.

const PREFIXES = { "-6": "µ", "-3": "m", 0: "", 3: "k", 6: "M", 9: "G" };
// The powers of ten in which each of these units is usually written.
const POWERS = new Map([["m", [-6, 0]], ["rad", [-6, 0]], ["Pa", [0, 9]], ["N", [0, 6]]]);
const DURATIONS = [[86_400, "days"], [3600, "h"], [60, "min"]];

export const isNumber = Number.isFinite;

export function number(value, digits = 3) {
  if (!isNumber(value)) return "–";
  const size = Math.abs(value);
  const isExtreme = size !== 0 && (size < 1e-4 || size >= 1e6);
  const text = isExtreme ? value.toExponential(digits - 1) : size >= 10 ** digits - 0.5 ? value.toFixed(0) : value.toPrecision(digits);
  return value === 0 ? "0" : text.replace("-", "−");
}

/** A number with no needless zeros, for limits and ticks. */
export const shortNumber = (value) => number(value, 5).replace(/(\.\d*?)0+(?=e|$)/, "$1").replace(/\.(?=e|$)/, "");

/** The multiple of a unit that suits values of this size: 0.0052 m reads best as 5.2 mm. */
export function fittingUnit(unit, size) {
  if (!POWERS.has(unit) || !size) return { name: unit ?? "", factor: 1 };
  const [lowest, highest] = POWERS.get(unit);
  const power = Math.min(Math.max(3 * Math.floor(Math.log10(Math.abs(size)) / 3), lowest), highest);
  return { name: PREFIXES[power] + unit, factor: 10 ** -power };
}

export function measure(value, unit, write = number) {
  if (!isNumber(value)) return "–";
  const { name, factor } = fittingUnit(unit, value);
  return `${write(value * factor)} ${name}`.trim();
}

/** A value and its interval, in the unit that suits `size`, with the digits to tell its ends apart. */
export function estimate({ value, lower, upper, unit }, size = value) {
  if (![value, lower, upper].every(isNumber)) return { value: measure(value, unit), interval: "–" };
  const { name, factor } = fittingUnit(unit, size);
  const needed = Math.ceil(Math.log10(Math.abs(value) / (upper - lower))) + 1;
  const write = (part) => number(part * factor, Math.min(Math.max(needed || 0, 3), 5));
  return { value: `${write(value)} ${name}`.trim(), interval: `${write(lower)} to ${write(upper)} ${name}`.trim() };
}

export function duration(seconds) {
  const [length, name] = DURATIONS.find(([length]) => seconds >= 2 * length) ?? [1, "s"];
  return `${Math.floor(Math.max(seconds, 0) / length)} ${name}`;
}

export const count = (amount, noun) => `${amount.toLocaleString("en")} ${noun}${amount === 1 ? "" : "s"}`;

/** The first few names, and how many more there are. */
export const few = (names, most = 3) =>
  names.slice(0, most).join(", ") + (names.length > most ? ` and ${names.length - most} more` : "");

/** The smallest of 1, 2 and 5 times a power of ten that is at least `value`. */
export function roundUp(value, steps = [1, 2, 5, 10]) {
  const power = 10 ** Math.floor(Math.log10(value));
  return value > 0 ? power * steps.find((step) => step * power >= value * (1 - 1e-9)) : 0;
}
