// An orthographic camera that orbits the structure with z up. The structure's longest side is 1.

const MARGIN = 0.86; // The share of the picture that the whole structure fills.
const RADIANS_PER_PIXEL = 0.008;
const FLAT = 0.02;
const ZOOM_RANGE = [0.2, 500];

const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export class Camera {
  width = 1;
  height = 1;

  /** `size` is the structure's extent along x, y and z; its middle is the origin. */
  constructor(size) {
    this.size = size;
    this.reset();
  }

  /** Show the whole structure, with its longer level side across the picture. */
  reset() {
    const [x, y, z] = this.size;
    const isSlender = Math.min(x, y) < 0.3 * Math.max(x, y);
    this.azimuth = (x >= y ? 0 : Math.PI / 2) + (isSlender ? 0.42 : 0.6);
    this.elevation = z < FLAT ? 0.8 : 0.36;
    this.zoom = 1;
    this.target = [0, 0, 0];
    const reach = (direction) => dot(direction.map(Math.abs), this.size);
    this.homeExtent = this.axes().slice(0, 2).map(reach);
  }

  /** The picture's rightward, upward and outward directions. */
  axes() {
    const [sinA, cosA] = [Math.sin(this.azimuth), Math.cos(this.azimuth)];
    const [sinE, cosE] = [Math.sin(this.elevation), Math.cos(this.elevation)];
    return [
      [cosA, sinA, 0],
      [-sinA * sinE, cosA * sinE, cosE],
      [sinA * cosE, -cosA * cosE, sinE],
    ];
  }

  get pixelsPerUnit() {
    const [across, upward] = this.homeExtent.map((extent) => Math.max(extent, 0.05));
    return this.zoom * MARGIN * Math.min(this.width / across, this.height / upward);
  }

  /** Three rows [a, b, c, d] that take a point to its pixel's x and y, and its depth in pixels. */
  rows() {
    const scale = this.pixelsPerUnit;
    const signs = [1, -1, -1];
    const middle = [this.width / 2, this.height / 2, 0];
    return this.axes().map((axis, row) => {
      const scaled = axis.map((part) => part * scale * signs[row]);
      return [...scaled, middle[row] - dot(scaled, this.target)];
    });
  }

  project(point) {
    return this.rows().map((row) => dot(row, point) + row[3]);
  }

  orbit(dx, dy) {
    this.azimuth -= dx * RADIANS_PER_PIXEL;
    this.elevation = clamp(this.elevation + dy * RADIANS_PER_PIXEL, -Math.PI / 2, Math.PI / 2);
  }

  pan(dx, dy) {
    const [right, up] = this.axes();
    const scale = this.pixelsPerUnit;
    this.target = this.target.map((part, axis) => part + (dy * up[axis] - dx * right[axis]) / scale);
  }

  /** Zoom, keeping what is under the pixel (x, y) in its place. */
  zoomBy(factor, x = this.width / 2, y = this.height / 2) {
    this.pan(this.width / 2 - x, this.height / 2 - y);
    this.zoom = clamp(this.zoom * factor, ...ZOOM_RANGE);
    this.pan(x - this.width / 2, y - this.height / 2);
  }
}
