// Colour scales, from the lowest value to the highest. Neither needs red told from green.

// For sizes: evenly spaced samples of viridis (public domain), lightened for a dark page.
const SEQUENTIAL = {
  light: ["#440154", "#414487", "#2a788e", "#22a884", "#7ad151", "#fde725"],
  dark: ["#7a55ad", "#5c74c4", "#359bb3", "#2fbf96", "#8bdb5c", "#fde725"],
};
// For signed values: blue below zero, grey at it, orange above.
const DIVERGING = {
  light: ["#1b4a9c", "#5f9bd6", "#b9c2cc", "#e8a04f", "#a8480b"],
  dark: ["#9bdcff", "#4f97e0", "#717b88", "#dd8a35", "#ffd68a"],
};

export const darkTheme = matchMedia("(prefers-color-scheme: dark)");
export const coloursFor = (isMagnitude) => (isMagnitude ? SEQUENTIAL : DIVERGING)[darkTheme.matches ? "dark" : "light"];

/** A scale as one row of pixels, for a texture. */
export function scaleImage(colours, width = 256) {
  const context = new OffscreenCanvas(width, 1).getContext("2d", { willReadFrequently: true });
  const gradient = context.createLinearGradient(0, 0, width, 0);
  colours.forEach((colour, index) => gradient.addColorStop(index / (colours.length - 1), colour));
  context.fillStyle = gradient;
  context.fillRect(0, 0, width, 1);
  return context.getImageData(0, 0, width, 1);
}
