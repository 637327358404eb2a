// The top of a colour scale or of the drawn displacements.

import { roundUp } from "../format.js";

const FRAMES_REMEMBERED = 300;
const STEPS = [1, 1.5, 2, 3, 4, 5, 6, 8, 10];

/**
 * It holds still while loads come and go, so that a colour keeps its meaning. A doubtful reading
 * sets the scale of its own picture alone, so the next good one is not flattened.
 */
export class SteadyScale {
  #peaks = [];

  top(values, isDoubtful) {
    let peak = 0;
    for (const value of values) {
      if (Number.isFinite(value)) peak = Math.max(peak, Math.abs(value));
    }
    if (!isDoubtful) this.#peaks = [...this.#peaks.slice(-FRAMES_REMEMBERED), peak];
    return roundUp(Math.max(peak, ...this.#peaks), STEPS);
  }
}
