// Mouse, touch and keys on the picture. They change only the camera, which no reading touches.

const CLICK_PIXELS = 5;
const KEY_PIXELS = 20;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
export const ZOOM_STEP = 1.3;

/** `view` has `move(change)`, which hands its camera to `change`, `point(pixel)` and `pick(pixel)`. */
export function listenForGestures(canvas, view) {
  const pointers = new Map();
  let travelled = 0;
  const pixelOf = (event) => [event.offsetX, event.offsetY];

  canvas.addEventListener("pointerdown", (event) => {
    canvas.setPointerCapture(event.pointerId);
    travelled = pointers.size ? Infinity : 0;
    pointers.set(event.pointerId, pixelOf(event));
  });

  canvas.addEventListener("pointermove", (event) => {
    const before = pointers.get(event.pointerId);
    const now = pixelOf(event);
    if (!before) return view.point(now);
    pointers.set(event.pointerId, now);
    const [dx, dy] = [now[0] - before[0], now[1] - before[1]];
    const other = [...pointers.values()].find((pixel) => pixel !== now);
    travelled += Math.hypot(dx, dy);
    view.move((camera) => {
      if (other) {
        const gap = ([x, y]) => Math.max(Math.hypot(x - other[0], y - other[1]), 1);
        camera.pan(dx / 2, dy / 2);
        camera.zoomBy(gap(now) / gap(before), (now[0] + other[0]) / 2, (now[1] + other[1]) / 2);
      } else if (event.shiftKey || event.buttons > 1) {
        camera.pan(dx, dy);
      } else {
        camera.orbit(dx, dy);
      }
    });
  });

  canvas.addEventListener("pointerup", (event) => {
    const wasDown = pointers.delete(event.pointerId);
    if (wasDown && travelled < CLICK_PIXELS && event.button === 0) view.pick(pixelOf(event));
  });
  canvas.addEventListener("pointercancel", (event) => pointers.delete(event.pointerId));
  canvas.addEventListener("pointerleave", (event) => {
    // A finger leaves whenever it lifts, and what it tapped should stay named.
    if (event.pointerType !== "touch") view.point(null);
  });
  canvas.addEventListener("contextmenu", (event) => event.preventDefault());

  canvas.addEventListener("wheel", (event) => {
    event.preventDefault();
    const notches = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? event.deltaY / 120 : event.deltaY / 3;
    view.move((camera) => camera.zoomBy(ZOOM_STEP ** -notches, ...pixelOf(event)));
  }, { passive: false });

  canvas.addEventListener("keydown", (event) => {
    if (!Object.hasOwn(ARROWS, event.key)) return;
    event.preventDefault();
    const [dx, dy] = ARROWS[event.key].map((sign) => sign * KEY_PIXELS);
    view.move((camera) => (event.shiftKey ? camera.pan(dx, dy) : camera.orbit(dx, dy)));
  });
}
