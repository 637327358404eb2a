// Which vertex is under the pointer.

const REACH = 16; // Pixels from a beam or a dot that still point at it.

function projected(vertices, count, rows) {
  const pixels = new Float32Array(3 * count);
  rows.forEach(([a, b, c, d], axis) => {
    for (let vertex = 0; vertex < count; vertex++) {
      const at = 4 * vertex;
      pixels[3 * vertex + axis] = a * vertices[at] + b * vertices[at + 1] + c * vertices[at + 2] + d;
    }
  });
  return pixels;
}

/** The nearest triangle over (x, y): its depth there, and its corner with the largest weight. */
function surfaceHit(pixels, triangles, x, y) {
  const cross = (a, b) =>
    (pixels[3 * a] - x) * (pixels[3 * b + 1] - y) - (pixels[3 * a + 1] - y) * (pixels[3 * b] - x);
  let hit = { vertex: null, depth: Infinity };
  for (let at = 0; at < triangles.length; at += 3) {
    const a = triangles[at];
    const b = triangles[at + 1];
    const c = triangles[at + 2];
    const area = cross(b, c) + cross(c, a) + cross(a, b);
    const u = cross(b, c) / area;
    const v = cross(c, a) / area;
    const w = 1 - u - v;
    if (!(u >= 0 && v >= 0 && w >= 0)) continue;
    const depth = u * pixels[3 * a + 2] + v * pixels[3 * b + 2] + w * pixels[3 * c + 2];
    if (depth < hit.depth) hit = { vertex: u > v && u > w ? a : v > w ? b : c, depth };
  }
  return hit;
}

/** The vertex at the pixel (x, y), or null. */
export function vertexAt(x, y, { mesh, vertices, camera }) {
  const count = mesh.points.length / 3;
  const pixels = projected(vertices, count, camera.rows());
  const hit = surfaceHit(pixels, mesh.triangles, x, y);
  let nearest = { vertex: hit.vertex, distance: REACH };
  const consider = (vertex) => {
    const distance = Math.hypot(pixels[3 * vertex] - x, pixels[3 * vertex + 1] - y);
    const isHidden = pixels[3 * vertex + 2] > hit.depth + REACH;
    if (distance < nearest.distance && !isHidden) nearest = { vertex, distance };
  };
  if (hit.vertex === null) {
    for (let vertex = 0; vertex < count; vertex++) consider(vertex);
  } else {
    [[hit.vertex], mesh.beams, mesh.dots].forEach((candidates) => candidates.forEach(consider));
  }
  return nearest.vertex;
}
