// Requests to the server. Each has a time limit, since a frozen server keeps its sockets open.

const PATIENCE_MS = 30_000;
const RETRY_MS = 500;

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** A request that failed or was refused, as opposed to a fault in the page. */
export class RequestError extends Error {}

async function request(path, read, { patience = PATIENCE_MS, ...options } = {}) {
  try {
    const response = await fetch(path, { signal: AbortSignal.timeout(patience), ...options });
    if (!response.ok) throw new Error((await response.json()).error);
    return await read(response);
  } catch (error) {
    throw new RequestError(error.message);
  }
}

function address(path, query) {
  const given = Object.entries(query).filter(([, value]) => value !== null && value !== undefined);
  return `api/${path}?${new URLSearchParams(given)}`;
}

export const getJson = (path, query = {}, options = {}) =>
  request(address(path, query), (response) => response.json(), options);

export const postJson = (path, body) =>
  request(`api/${path}`, (response) => response.json(), {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  });

/** Read arrays of 32-bit numbers, each after its length; `types` gives their names and classes. */
export async function getArrays(path, query, types) {
  const buffer = await request(address(path, query), (response) => response.arrayBuffer());
  let offset = 0;
  return Object.fromEntries(Object.entries(types).map(([name, Type]) => {
    const array = new Type(buffer, offset + 4, new Uint32Array(buffer, offset, 1)[0]);
    offset += 4 + array.byteLength;
    return [name, array];
  }));
}

/**
 * Wrap a job that fetches and shows something. However often it is asked for, it runs once at a
 * time, and rests between runs for at least as long as it took, so nothing queues up or starves
 * the alarms. A failed request is tried again, and a hidden tab does nothing until it is shown.
 */
export function paced(job, restMs) {
  let isWanted = false;
  let isRunning = false;
  async function run() {
    if (isRunning) return;
    isRunning = true;
    try {
      while (isWanted && !document.hidden) {
        isWanted = false;
        const start = performance.now();
        await job().catch((error) => {
          if (!(error instanceof RequestError)) throw error;
          isWanted = true;
          return sleep(RETRY_MS);
        });
        await sleep(Math.max(restMs, Math.min(performance.now() - start, 1000)));
      }
    } finally {
      isRunning = false;
    }
  }
  document.addEventListener("visibilitychange", run);
  return () => {
    isWanted = true;
    run();
  };
}
