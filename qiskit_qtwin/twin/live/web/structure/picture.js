// The picture of the structure: it joins the mesh, the latest field, the camera and the markers.

import { RequestError, getArrays, getJson, paced } from "../api.js";
import { byId, setText } from "../dom.js";
import { measure, roundUp, shortNumber } from "../format.js";
import { Camera } from "./camera.js";
import { coloursFor, darkTheme } from "./colours.js";
import { ZOOM_STEP, listenForGestures } from "./gestures.js";
import { markersOf, showMarkers } from "./markers.js";
import { vertexAt } from "./picking.js";
import { Renderer, vertexArray } from "./renderer.js";
import { SteadyScale } from "./scale.js";
import { hideTooltip, showTooltip } from "./tooltip.js";

const MESH = { points: Float32Array, triangles: Uint32Array, coarseTriangles: Uint32Array, edges: Uint32Array, beams: Uint32Array, dots: Uint32Array };
const FIELD = { isDoubtful: Uint32Array, values: Float32Array, displacements: Float32Array };
const LARGEST_DRAWN_MOVE = 0.04; // As a share of the structure's length.
const REST_MS = 80;
const GESTURE_ENDS_MS = 400;

export class Picture {
  #canvas = byId("structure").querySelector("canvas");
  #scales = new Map();
  #gestureTimer = null;
  #isDrawQueued = false;
  #isCanvasOld = false;
  #pointer = null;
  state = null;

  /** `choice` holds the quantity; `choose(name)` plots an output's history. */
  constructor(choice, choose) {
    this.choice = choice;
    this.choose = choose;
    this.refresh = paced(() => this.#loadField(), REST_MS);
    this.refreshTooltip = paced(() => this.#loadTooltip(), REST_MS / 2);
    listenForGestures(this.#canvas, this);
    darkTheme.addEventListener("change", this.refresh);
    new ResizeObserver(() => this.#queueDraw()).observe(this.#canvas);
    byId("fit").addEventListener("click", () => this.move((camera) => camera.reset()));
    byId("zoom-in").addEventListener("click", () => this.move((camera) => camera.zoomBy(ZOOM_STEP)));
    byId("zoom-out").addEventListener("click", () => this.move((camera) => camera.zoomBy(1 / ZOOM_STEP)));
    // A page that stays open for months outlives resets of the graphics driver.
    this.#canvas.addEventListener("webglcontextlost", (event) => event.preventDefault());
    this.#canvas.addEventListener("webglcontextrestored", () => this.#startRenderer());
  }

  /** Load the mesh of a run of the server. Resolves to false if this browser cannot draw it. */
  async open(setup) {
    const mesh = await getArrays("page/mesh", {}, MESH);
    // Smooth edges would halve the frame rate of a fine surface under software rendering.
    this.gl ??= this.#canvas.getContext("webgl2", { antialias: !mesh.coarseTriangles.length });
    if (!this.gl) return false;
    // A restart with the same structure leaves the operator's view as it is.
    if (String(setup.size) !== String(this.camera?.size)) this.camera = new Camera(setup.size);
    Object.assign(this, { setup, mesh, vertices: vertexArray(mesh.points.length / 3), picked: null });
    this.#scales.clear();
    this.#place({ values: [], displacements: [] }, () => -1, 0);
    this.#startRenderer();
    return true;
  }

  #startRenderer() {
    this.renderer = new Renderer(this.gl, this.mesh);
    this.renderer.setColours(coloursFor(true));
    this.renderer.setVertices(this.vertices);
    this.#queueDraw();
    this.refresh();
  }

  #top(key, values, isDoubtful) {
    if (!this.#scales.has(key)) this.#scales.set(key, new SteadyScale());
    return this.#scales.get(key).top(values, isDoubtful);
  }

  #place({ values, displacements }, shade, exaggeration) {
    const { vertices, mesh: { points } } = this;
    for (let vertex = 0; 3 * vertex < points.length; vertex++) {
      for (let axis = 0; axis < 3; axis++) {
        const at = 3 * vertex + axis;
        vertices[4 * vertex + axis] = points[at] + (exaggeration * displacements[at] || 0);
      }
      vertices[4 * vertex + 3] = Number.isFinite(values[vertex]) ? shade(values[vertex]) : -1;
    }
  }

  async #loadField() {
    if (byId("picture").hidden || !this.renderer) return;
    const quantity = this.setup.quantities.find(({ name }) => name === this.choice.quantity);
    if (!quantity?.is_on_mesh) return;
    const field = await getArrays("page/field", { quantity: quantity.name }, FIELD);
    const [isDoubtful] = field.isDoubtful;
    const top = this.#top(quantity, field.values, isDoubtful);
    const bottom = quantity.is_magnitude ? 0 : -top;
    const largestMove = this.#top("moves", field.displacements, isDoubtful);
    const exaggeration = largestMove ? roundUp(LARGEST_DRAWN_MOVE / largestMove / 1.5) : 0;
    const colours = coloursFor(quantity.is_magnitude);
    this.#place(field, (value) => Math.max((value - bottom) / (top - bottom || 1), 0), exaggeration);
    this.renderer.setColours(colours);
    this.renderer.setVertices(this.vertices);
    byId("legend-bar").style.background = `linear-gradient(to right, ${colours})`;
    setText(byId("legend-low"), !top ? "" : bottom ? measure(bottom, quantity.unit, shortNumber) : "0");
    setText(byId("legend-high"), top ? measure(top, quantity.unit, shortNumber) : "");
    setText(byId("exaggeration"), exaggeration ? `Displacements drawn ${shortNumber(exaggeration)} times their size` : "");
    this.#queueDraw();
    this.refreshTooltip();
  }

  async #nodeAt(pixel) {
    const vertex = pixel && this.renderer ? vertexAt(...pixel, this) : null;
    return vertex === null ? null : getJson("page/node", { quantity: this.choice.quantity, vertex });
  }

  async #loadTooltip() {
    const node = await this.#nodeAt(this.#pointer);
    if (node && this.#pointer) showTooltip(node.outputs, this.setup.coverage, this.#pointer);
    else hideTooltip();
  }

  point(pixel) {
    this.#pointer = pixel;
    if (pixel) this.refreshTooltip();
    else hideTooltip();
  }

  async pick(pixel) {
    this.point(pixel);
    try {
      const node = await this.#nodeAt(pixel);
      if (node) this.choose(node.outputs[0].name);
    } catch (error) {
      if (!(error instanceof RequestError)) throw error; // The banner tells of a lost server.
    }
  }

  /** Change the camera. Until the gesture ends, a large surface is drawn coarsely. */
  move(change) {
    if (!this.camera) return;
    change(this.camera);
    this.point(null);
    clearTimeout(this.#gestureTimer);
    this.#gestureTimer = setTimeout(() => {
      this.#gestureTimer = null;
      this.#queueDraw();
    }, GESTURE_ENDS_MS);
    this.#queueDraw();
  }

  /** Move the markers after a change of `state` or `picked`, which needs no new drawing. */
  mark(changes) {
    Object.assign(this, changes);
    this.#queueDraw({ markersOnly: true });
  }

  #queueDraw({ markersOnly = false } = {}) {
    this.#isCanvasOld ||= !markersOnly;
    if (this.#isDrawQueued) return;
    this.#isDrawQueued = true;
    requestAnimationFrame(() => {
      this.#isDrawQueued = false;
      if (this.renderer && this.#canvas.clientWidth) this.#draw();
    });
  }

  #draw() {
    const { camera, vertices, mesh } = this;
    if (this.#isCanvasOld) {
      Object.assign(camera, { width: this.#canvas.clientWidth, height: this.#canvas.clientHeight });
      for (const side of ["width", "height"]) {
        const pixels = Math.round(camera[side] * devicePixelRatio);
        if (this.#canvas[side] !== pixels) this.#canvas[side] = pixels;
      }
      this.renderer.draw(camera, { isCoarse: this.#gestureTimer !== null });
      this.#isCanvasOld = false;
    }
    const pixelOf = ({ position, vertex }) =>
      camera.project(position.map((part, axis) => part + vertices[4 * vertex + axis] - mesh.points[3 * vertex + axis]));
    showMarkers(markersOf({ sensors: this.setup.sensors, state: this.state, picked: this.picked }), pixelOf, camera.width);
  }
}
