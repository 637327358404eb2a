// Colour scales, from the lowest value to the highest. Neither needs red told from green.

/** For sizes: evenly spaced samples of viridis (public domain). */
export const SEQUENTIAL = ["#440154", "#414487", "#2a788e", "#22a884", "#7ad151", "#fde725"];
/** For signed values: blue below zero, grey at it, orange above. */
export const DIVERGING = ["#1b4a9c", "#5f9bd6", "#b9c2cc", "#e8a04f", "#a8480b"];

/** A scale as one row of pixels, for a texture. */
export function scaleImage(colours, width = 256) {
  const context = new OffscreenCanvas(width, 1).getContext("2d", { willReadFrequently: true });
  const gradient = context.createLinearGradient(0, 0, width, 0);
  colours.forEach((colour, index) => gradient.addColorStop(index / (colours.length - 1), colour));
  context.fillStyle = gradient;
  context.fillRect(0, 0, width, 1);
  return context.getImageData(0, 0, width, 1);
}
