// Draws a mesh with WebGL. The cells go to the GPU once; a new reading replaces one texture.

import { scaleImage } from "./colours.js";
import { PROGRAMS, TEXTURE_WIDTH } from "./shaders.js";

// Points are within 1 of the middle, but panning moves the middle.
const DEPTH_RANGE = 4;

function link(gl, [vertexSource, fragmentSource]) {
  const program = gl.createProgram();
  for (const [type, source] of [[gl.VERTEX_SHADER, vertexSource], [gl.FRAGMENT_SHADER, fragmentSource]]) {
    const shader = gl.createShader(type);
    gl.shaderSource(shader, source);
    gl.compileShader(shader);
    gl.attachShader(program, shader);
  }
  gl.linkProgram(program);
  if (!gl.getProgramParameter(program, gl.LINK_STATUS) && !gl.isContextLost()) {
    throw new Error(gl.getProgramInfoLog(program));
  }
  const names = ["rows", "box", "size", "scale"];
  return { program, ...Object.fromEntries(names.map((name) => [name, gl.getUniformLocation(program, name)])) };
}

/** The six corners of each beam's two triangles, as the ribbon shader takes them. */
function ribbons(beams) {
  const corners = new Int32Array(9 * beams.length);
  for (let at = 0; at < beams.length; at += 2) {
    const [a, b] = [beams[at], beams[at + 1]];
    corners.set([a, b, 1, a, b, -1, b, a, 1, b, a, 1, b, a, -1, a, b, 1], 9 * at);
  }
  return corners;
}

/** An array with room for four numbers for each vertex, in whole rows of the texture. */
export const vertexArray = (count) => new Float32Array(4 * TEXTURE_WIDTH * Math.ceil(count / TEXTURE_WIDTH));

export class Renderer {
  #programs = {};
  #buffers = {};

  constructor(gl, mesh) {
    this.gl = gl;
    this.mesh = mesh;
    for (const name of ["triangles", "coarseTriangles", "edges", "dots"]) {
      this.#buffers[name] = this.#upload(gl.ELEMENT_ARRAY_BUFFER, mesh[name]);
    }
    this.#buffers.beams = this.#upload(gl.ARRAY_BUFFER, ribbons(mesh.beams));
    gl.vertexAttribIPointer(0, 3, gl.INT, 0, 0);
    [gl.NEAREST, gl.LINEAR].forEach((filter, unit) => {
      gl.activeTexture(gl.TEXTURE0 + unit);
      gl.bindTexture(gl.TEXTURE_2D, gl.createTexture());
      gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MIN_FILTER, filter);
      gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MAG_FILTER, filter);
      gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_WRAP_S, gl.CLAMP_TO_EDGE);
    });
    gl.enable(gl.DEPTH_TEST);
    gl.enable(gl.POLYGON_OFFSET_FILL); // Faces lie just behind their edges.
    gl.polygonOffset(1.5, 64);
  }

  #upload(target, array) {
    const buffer = this.gl.createBuffer();
    this.gl.bindBuffer(target, buffer);
    this.gl.bufferData(target, array, this.gl.STATIC_DRAW);
    return buffer;
  }

  setColours(colours) {
    const { gl } = this;
    if (colours === this.colours) return;
    this.colours = colours;
    gl.activeTexture(gl.TEXTURE1);
    gl.texImage2D(gl.TEXTURE_2D, 0, gl.RGBA, gl.RGBA, gl.UNSIGNED_BYTE, scaleImage(colours));
  }

  setVertices(vertices) {
    const { gl } = this;
    const height = vertices.length / (4 * TEXTURE_WIDTH);
    gl.activeTexture(gl.TEXTURE0);
    gl.texImage2D(gl.TEXTURE_2D, 0, gl.RGBA32F, TEXTURE_WIDTH, height, 0, gl.RGBA, gl.FLOAT, vertices);
  }

  draw(camera, { isCoarse }) {
    const { gl, mesh } = this;
    gl.viewport(0, 0, gl.drawingBufferWidth, gl.drawingBufferHeight);
    gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);
    const surface = isCoarse && mesh.coarseTriangles.length ? "coarseTriangles" : "triangles";
    const parts = [["surface", surface, gl.TRIANGLES], ["edges", "edges", gl.LINES], ["dots", "dots", gl.POINTS]];
    for (const [program, cells, mode] of parts.filter(([, cells]) => mesh[cells].length)) {
      this.#use(program, camera, 5 * devicePixelRatio);
      gl.bindBuffer(gl.ELEMENT_ARRAY_BUFFER, this.#buffers[cells]);
      gl.drawElements(mode, mesh[cells].length, gl.UNSIGNED_INT, 0);
    }
    if (mesh.beams.length) {
      this.#use("beams", camera, Math.min(Math.max(camera.pixelsPerUnit / 240, 2), 7));
      gl.enableVertexAttribArray(0);
      gl.drawArrays(gl.TRIANGLES, 0, 3 * mesh.beams.length);
      gl.disableVertexAttribArray(0);
    }
  }

  #use(name, camera, size) {
    const { gl } = this;
    const linked = (this.#programs[name] ??= link(gl, PROGRAMS[name]));
    gl.useProgram(linked.program);
    gl.uniform4fv(linked.rows, camera.rows().flat());
    gl.uniform3f(linked.box, camera.width, camera.height, DEPTH_RANGE * camera.pixelsPerUnit);
    gl.uniform1f(linked.size, size);
    gl.uniform1i(linked.scale, 1);
  }
}
