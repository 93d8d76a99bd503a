// Points are drawn as their own numbers, and coloured in a second pass. So new colours need no point to be drawn
// again, and the point under the cursor is exactly the one that shows there.

/** @type {Colouring[]} */
export const COLOURINGS = ["classes", "rgb", "intensity", "height", "entropy"];

/** Both rise steadily in lightness, so they can be read without colour vision. */
export const RAMPS = {
  height: ["#3d4f9c", "#2d86a6", "#3db38c", "#a6d660", "#fcec8c"],
  entropy: ["#465064", "#8a4a9a", "#dc5a72", "#fa9b48", "#fdf0a0"],
};

/** @param {string} colour As #rrggbb. */
export function bytesOf(colour) {
  return [1, 3, 5].map((at) => Number.parseInt(colour.slice(at, at + 2), 16));
}

/** @param {keyof typeof RAMPS} name */
function ramp(name) {
  const [first, ...rest] = RAMPS[name].map((colour) => `(vec3(${bytesOf(colour)}) / 255.)`);
  const mixed = rest.reduce((sofar, next, at) => `mix(${sofar}, ${next}, clamp(4. * t - ${at}., 0., 1.))`, first);
  return `vec3 ${name}Ramp(float t) { return ${mixed}; }`;
}

const COMMON = `#version 300 es
precision highp float;
precision highp int;
precision highp usampler2D;
uniform mat3 axes;    // right, up and ahead
uniform vec3 target;
uniform vec3 lens;    // distance, focal length in pixels, 1 for perspective
uniform vec2 size;
uniform vec4 spot;    // a question's point in the view's axes, and the size of a voxel; 0 if there is none
uniform usampler2D shades;
uniform sampler2D palette;

float pixelSize(float beyond) { return (lens.x + lens.z * beyond) / lens.y; }
ivec2 texel(uint vertex) { return ivec2(vertex & 4095u, vertex >> 12); }
vec4 classColour(uint shade) { return texelFetch(palette, ivec2(shade & 255u, 0), 0); }
`;

export const POINT_VERTEX = `${COMMON}
layout(location = 0) in vec3 position;
uniform vec2 slice;
uniform vec2 pixels;  // the least and the most width of a point
uniform float width, reach, hiding;
flat out uvec2 record;
flat out float corner;

bool blocksSpot(vec3 view) {
  vec3 toEye = normalize(mix(vec3(0, 0, -1), vec3(0, 0, -lens.x) - spot.xyz, lens.z));
  vec3 offset = (view - spot.xyz) / spot.w;
  float along = dot(offset, toEye), aside = length(offset - along * toEye);
  return aside < 14. && along > 3. + 3. * aside;
}

void main() {
  vec3 view = (position - target) * axes;
  float metres = pixelSize(view.z);
  bool shown = metres > lens.x / lens.y * 1e-3 && position.z >= slice.x && position.z <= slice.y;
  if (hiding > 0.) {
    uint shade = texelFetch(shades, texel(uint(gl_VertexID)), 0).r;
    shown = shown && (shade < 256u || classColour(shade).a > 0.);
  }
  if (spot.w > 0.) shown = (shown || distance(view, spot.xyz) < 14. * spot.w) && !blocksSpot(view);
  // Each point has one depth, so it can be any rising function: this one is finest near the target.
  float depth = sign(view.z) * log2(1. + abs(view.z) / lens.x) / log2(2. + reach / lens.x);
  gl_Position = shown ? vec4(2. * view.xy / (metres * size), clamp(depth, -1., .9999), 1) : vec4(2, 2, 2, 1);
  gl_PointSize = clamp(width / metres, pixels.x, pixels.y);
  corner = gl_PointSize > 3. ? .25 : 1.;
  record = uvec2(gl_VertexID + 1, floatBitsToUint(view.z));
}`;

export const POINT_FRAGMENT = `#version 300 es
precision highp float;
precision highp int;
flat in uvec2 record;
flat in float corner;
out uvec2 written;

void main() {
  vec2 offset = gl_PointCoord - .5;
  if (dot(offset, offset) > corner) discard;
  written = record;
}`;

export const PAINT_VERTEX = `#version 300 es
void main() { gl_Position = vec4(gl_VertexID == 1 ? 3 : -1, gl_VertexID == 2 ? 3 : -1, 0, 1); }`;

export const PAINT_FRAGMENT = `${COMMON}
uniform usampler2D sheet;
uniform sampler2D looks;
uniform vec2 heights;
uniform float colouring, plainColouring, lighting, ratio, splat, hasIntensity;
out vec4 colour;
${ramp("height")}
${ramp("entropy")}

// How steeply a pixel lies behind two opposite neighbours.
vec2 slopes(vec2 way, float beyond) {
  uvec2 a = texelFetch(sheet, ivec2(min(gl_FragCoord.xy + way, size - 1.)), 0).rg;
  uvec2 b = texelFetch(sheet, ivec2(max(gl_FragCoord.xy - way, 0.)), 0).rg;
  vec2 rises = (beyond - uintBitsToFloat(uvec2(a.y, b.y))) / (pixelSize(beyond) * (way.x + way.y));
  return mix(clamp(rises, -2.5, 9.), vec2(-2.5), equal(uvec2(a.x, b.x), uvec2(0)));
}

// They cancel on a plane, so that level ground stays bright.
float hollow(vec2 pair) { return max(pair.x + pair.y - .3, 0.); }

vec3 plain(float how, vec4 look, float height) {
  if (how == ${COLOURINGS.indexOf("rgb")}.) return look.rgb;
  if (how == ${COLOURINGS.indexOf("intensity")}.) return vec3(.2 + .8 * look.a);
  return heightRamp((height - heights.x) / (heights.y - heights.x));
}

void main() {
  uvec2 record = texelFetch(sheet, ivec2(gl_FragCoord.xy), 0).rg;
  if (record.x == 0u) {
    colour = vec4(mix(vec3(.055, .063, .078), vec3(.105, .122, .153), gl_FragCoord.y / size.y), 1);
    return;
  }
  float beyond = uintBitsToFloat(record.y);
  vec3 view = vec3((gl_FragCoord.xy - size / 2.) * pixelSize(beyond), beyond);
  vec4 look = texelFetch(looks, texel(record.x - 1u), 0);
  uint shade = texelFetch(shades, texel(record.x - 1u), 0).r;
  bool predicts = colouring == ${COLOURINGS.indexOf("classes")}. || colouring == ${COLOURINGS.indexOf("entropy")}.;
  vec3 own = plain(predicts ? plainColouring : colouring, look, target.z + (axes * view).z), painted = own;
  bool byHeight = predicts && plainColouring != ${COLOURINGS.indexOf("rgb")}.;
  float brightness = byHeight ? mix(.5, look.a, hasIntensity) : dot(own, vec3(.3, .55, .15));
  if (byHeight) painted = own *= .7 + .5 * brightness;
  if (predicts && shade > 255u) {
    // A little of the scan's own brightness keeps its markings in sight.
    float grain = .74 + .4 * brightness;
    painted = grain * (colouring == 0. ? classColour(shade).rgb : entropyRamp(float((shade >> 8) - 1u) / 254.));
  }
  if (spot.w > 0.) {
    float outside = smoothstep(31., 33., distance(view, spot.xyz) / spot.w);
    painted = mix(colouring == 0. ? own : painted, .55 * painted, outside);
  }
  if (lighting > 0.) {
    float near = round(ratio), far = round(clamp(.9 * splat / pixelSize(beyond), 3. * ratio, 7. * ratio));
    vec2 across = slopes(vec2(far, 0), beyond), along = slopes(vec2(0, far), beyond);
    float shadow = hollow(slopes(vec2(near, 0), beyond)) + hollow(slopes(vec2(0, near), beyond));
    shadow += 1.4 * (hollow(across) + hollow(along));
    // A little light from the left tells one face of a roof or a room from the next.
    float facing = clamp(across.x, -1., 1.) - clamp(across.y, -1., 1.);
    painted *= (.38 + .66 * exp(-.045 * lighting * shadow)) * (1. + .075 * min(lighting, 2.) * facing);
  }
  colour = vec4(painted, 1);
}`;
