// The server's state as it changes, and how long ago the server last answered.

import { RequestError, getJson, sleep } from "./api.js";

// The server answers within a second even when nothing changes.
const LOST_AFTER_MS = 3000;
const PATIENCE_MS = 10_000;
const RETRY_MS = 500;

// One clock stops while the computer sleeps, and the other can be set back.
const clocks = () => [Date.now(), performance.now()];

export class Feed {
  /** The last answer, which is kept while there is no connection; null before the first. */
  state = null;
  #answeredAt = clocks();
  #hasFailed = false;

  get secondsSinceAnswer() {
    return Math.max(...clocks().map((now, index) => now - this.#answeredAt[index])) / 1000;
  }

  get isLost() {
    return this.#hasFailed || 1000 * this.secondsSinceAnswer > LOST_AFTER_MS;
  }

  /** The age of the last reading in seconds. It is the server's, so a wrong clock here is harmless. */
  get age() {
    return this.state?.reading ? this.state.age + this.secondsSinceAnswer : null;
  }

  /** Call `onChange` after each answer and each failure, for ever. */
  async follow(onChange) {
    for (;;) {
      try {
        const after = this.isLost ? null : this.state?.version;
        this.state = await getJson("page/state", { after }, { patience: PATIENCE_MS });
        this.#answeredAt = clocks();
        this.#hasFailed = false;
      } catch (error) {
        if (!(error instanceof RequestError)) throw error;
        this.#hasFailed = true;
      }
      onChange();
      if (this.#hasFailed) await sleep(RETRY_MS);
    }
  }
}
