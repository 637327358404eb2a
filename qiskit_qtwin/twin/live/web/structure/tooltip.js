// The name, value, interval and unit of the node under the pointer.

import { byId, setText } from "../dom.js";
import { estimate } from "../format.js";

const GAP = 14;

export function hideTooltip() {
  byId("tooltip").hidden = true;
}

export function showTooltip(outputs, coverage, [x, y]) {
  const tooltip = byId("tooltip");
  const size = Math.max(...outputs.map(({ value }) => Math.abs(value)));
  const lines = outputs.map((output) => {
    const { value, interval } = estimate(output, size);
    return `${output.name}: ${value} (${interval})`;
  });
  setText(tooltip, [...lines, `${coverage} intervals. Click to plot.`].join("\n"));
  tooltip.hidden = false;
  const beside = (at, size, room) => Math.max(at + GAP + size > room ? at - GAP - size : at + GAP, 0);
  const { clientWidth, clientHeight } = tooltip.parentElement;
  tooltip.style.transform = `translate(${beside(x, tooltip.offsetWidth, clientWidth)}px, ${beside(y, tooltip.offsetHeight, clientHeight)}px)`;
}
