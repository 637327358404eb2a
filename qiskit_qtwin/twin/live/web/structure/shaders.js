// Each vertex is one texel of `vertices`: its moved place, and its value from 0 to 1 on the scale.

export const TEXTURE_WIDTH = 2048;

const PLACING = `#version 300 es
uniform highp sampler2D vertices;
uniform vec4 rows[3];  // Camera.rows()
uniform vec3 box;      // The picture's width and height, and the greatest depth, in pixels.
uniform float size;    // The width of a beam or a dot, in pixels.
out vec3 pixel;
out float value;

// A vertex's pixel, depth and value.
vec4 seen(int vertex) {
  vec4 texel = texelFetch(vertices, ivec2(vertex % ${TEXTURE_WIDTH}, vertex / ${TEXTURE_WIDTH}), 0);
  vec4 point = vec4(texel.xyz, 1);
  return vec4(dot(rows[0], point), dot(rows[1], point), dot(rows[2], point), texel.w);
}

void place(vec4 at) {
  pixel = at.xyz;
  value = at.w;
  gl_Position = vec4(2.0 * at.x / box.x - 1.0, 1.0 - 2.0 * at.y / box.y, at.z / box.z, 1);
}`;

const PLAIN = `${PLACING}
void main() {
  place(seen(gl_VertexID));
  gl_PointSize = size;
}`;

// WebGL's lines are one pixel wide, so a beam is a ribbon that faces the viewer.
const RIBBON = `${PLACING}
layout(location = 0) in ivec3 corner;  // This end, the other end, and the side: 1 or -1.
void main() {
  vec4 at = seen(corner.x);
  vec2 along = normalize(seen(corner.y).xy - at.xy + 1e-6);
  at.xy += 0.5 * size * (float(corner.z) * vec2(-along.y, along.x) - 0.4 * along);
  place(at);
}`;

const painting = (colour) => `#version 300 es
precision highp float;
uniform sampler2D scale;
in vec3 pixel;
in float value;
out vec4 colour;
void main() {
  // A negative value stands for none.
  vec3 paint = value < 0.0 ? vec3(0.6, 0.63, 0.67) : texture(scale, vec2(value, 0.5)).rgb;
  colour = vec4(${colour}, 1);
}`;

const FACING = "abs(dot(normalize(cross(dFdx(pixel), dFdy(pixel))), vec3(0.25, 0.5, 0.83)))";

export const PROGRAMS = {
  surface: [PLAIN, painting(`paint * (0.7 + 0.3 * ${FACING})`)],
  edges: [PLAIN, painting("paint * 0.6")],
  dots: [PLAIN, painting("paint")],
  beams: [RIBBON, painting("paint")],
};
