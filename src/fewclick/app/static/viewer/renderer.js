// Draws points on a back sheet, in as many batches as it takes, and paints the front sheet on the canvas.

import { bytesOf, COLOURINGS, PAINT_FRAGMENT, PAINT_VERTEX, POINT_FRAGMENT, POINT_VERTEX } from "./shaders.js";
import { minus } from "./vectors.js";
import { makeTexture, Program, Sheet } from "./webgl.js";

const SPLAT_SPACINGS = 1.9;
const PICK_REACH_PX = 7;

/**
 * @typedef {import("./camera.js").Camera} Camera
 * @typedef {import("./pages.js").Pages} Pages
 * @typedef {{ first: number, count: number, width: number }} Run
 * @typedef {{ camera: Camera, pages: Pages, selection: Selection3D, runs: Run[], points: number }} Frame
 */

/** So many points of each block, as wide as it takes to close the gaps. @param {Pages} pages @param {number[]} counts */
export function runsOf(pages, counts) {
  const size = pages.about.page_points;
  return pages.about.blocks.flatMap(({ points, spacing }, block) => {
    const width = SPLAT_SPACINGS * spacing * Math.sqrt(points / counts[block]);
    const used = pages.byBlock[block].slice(0, Math.ceil(counts[block] / size));
    return used.map((page, at) => ({
      first: page.slot * size,
      count: Math.min(size, counts[block] - at * size),
      width,
    }));
  });
}

export class Renderer {
  /** The frame that is on the front sheet. @type {Frame | null} */
  front = null;
  /** @type {Sheet[]} */
  #sheets = [];
  #gl;
  #points;
  #paint;
  #palette;

  /** @param {WebGL2RenderingContext} gl */
  constructor(gl) {
    this.#gl = gl;
    this.#points = new Program(gl, POINT_VERTEX, POINT_FRAGMENT);
    this.#paint = new Program(gl, PAINT_VERTEX, PAINT_FRAGMENT);
    this.#palette = makeTexture(gl, gl.RGBA8, 256, 1);
    gl.pixelStorei(gl.UNPACK_ALIGNMENT, 1);
  }

  /** @param {number} width @param {number} height In the canvas's own pixels. */
  resize(width, height) {
    const gl = this.#gl;
    if (this.#sheets.length && gl.canvas.width === width && gl.canvas.height === height) return;
    Object.assign(gl.canvas, { width, height });
    for (const sheet of this.#sheets) sheet.close();
    this.#sheets = [new Sheet(gl, width, height), new Sheet(gl, width, height)];
    this.front = null;
    gl.viewport(0, 0, width, height);
  }

  /** @param {[number, string][]} colours @param {number[]} hidden */
  setPalette(colours, hidden) {
    const gl = this.#gl;
    const bytes = new Uint8Array(4 * 256).fill(150);
    for (const [code, colour] of colours) bytes.set([...bytesOf(colour), hidden.includes(code) ? 0 : 255], 4 * code);
    gl.bindTexture(gl.TEXTURE_2D, this.#palette);
    gl.texSubImage2D(gl.TEXTURE_2D, 0, 0, 0, 256, 1, gl.RGBA, gl.UNSIGNED_BYTE, bytes);
  }

  /** Takes runs from the frame until about `budget` points are drawn. A finished frame comes to the front. @param {Frame} frame @param {number} budget */
  draw(frame, budget) {
    const gl = this.#gl;
    const { camera, pages, selection } = frame;
    const scale = selection.pointSize * this.#ratio(camera);
    if (!frame.points) this.#sheets[1].clear();
    gl.bindFramebuffer(gl.FRAMEBUFFER, this.#sheets[1].framebuffer);
    gl.enable(gl.DEPTH_TEST);
    gl.enableVertexAttribArray(0);
    this.#points.use({ shades: pages.shades, palette: this.#palette });
    this.#points.set({
      ...this.#shared(frame),
      slice: selection.slice?.map((height) => Math.max(-1e30, Math.min(height, 1e30))) ?? [-1e30, 1e30],
      pixels: [Math.max(1, 1.6 * scale), 22 * scale],
      reach: [4 * Math.hypot(...minus(pages.about.high, pages.about.low)) + 4 * Math.hypot(...camera.eye)],
      hiding: [selection.hidden.length],
    });
    for (const end = frame.points + budget; frame.points < end && frame.runs.length; ) {
      const { first, count, width } = /** @type {Run} */ (frame.runs.pop());
      this.#points.set({ width: [width * selection.pointSize] });
      gl.drawArrays(gl.POINTS, first, count);
      frame.points += count;
    }
    if (!frame.runs.length) {
      this.#sheets.reverse();
      this.front = frame;
    }
  }

  /** @param {Paint} paint */
  paint({ colouring, lighting }) {
    const gl = this.#gl;
    gl.bindFramebuffer(gl.FRAMEBUFFER, null);
    if (!this.front) {
      gl.clearColor(0.08, 0.09, 0.115, 1);
      return gl.clear(gl.COLOR_BUFFER_BIT);
    }
    const { pages, camera } = this.front;
    const [low, high] = pages.about.heights;
    gl.disable(gl.DEPTH_TEST);
    gl.disableVertexAttribArray(0);
    this.#paint.use({
      shades: pages.shades,
      palette: this.#palette,
      looks: pages.looks,
      sheet: this.#sheets[0].texture,
    });
    this.#paint.set({
      ...this.#shared(this.front),
      heights: [low, Math.max(high, low + 0.01)],
      colouring: [COLOURINGS.indexOf(colouring)],
      plainColouring: [COLOURINGS.indexOf(plainColouring(pages.about))],
      lighting: [lighting],
      splat: [SPLAT_SPACINGS * usualSpacing(pages.about)],
      hasIntensity: [Number(pages.about.looks.includes("intensity"))],
      ratio: [this.#ratio(camera)],
    });
    gl.drawArrays(gl.TRIANGLES, 0, 3);
  }

  /** The point that shows at this pixel or, if none does, the closest within reach. @param {number} x @param {number} y */
  pick(x, y, reachPx = PICK_REACH_PX) {
    if (!this.front) return null;
    const ratio = this.#ratio(this.front.camera);
    const reach = Math.round(reachPx * ratio);
    const side = 2 * reach + 1;
    const row = this.#gl.canvas.height - 1 - Math.floor(y * ratio);
    const words = this.#sheets[0].read(Math.floor(x * ratio) - reach, row - reach, side);
    let [best, least] = [0, reach + 0.5];
    for (let pixel = 0; pixel < side * side; pixel++) {
      const away = Math.hypot((pixel % side) - reach, Math.floor(pixel / side) - reach);
      if (words[4 * pixel] && away < least) [best, least] = [words[4 * pixel], away];
    }
    return best ? this.front.pages.point(best - 1) : null;
  }

  /** @param {Camera} camera */
  #ratio(camera) {
    return this.#gl.canvas.height / camera.pose.height;
  }

  /** @param {Frame} frame */
  #shared({ camera, selection: { spot } }) {
    const { target, distance, parallel } = camera.pose;
    return {
      axes: [...camera.right, ...camera.up, ...camera.ahead],
      target,
      lens: [distance, camera.focal * this.#ratio(camera), parallel ? 0 : 1],
      size: [this.#gl.canvas.width, this.#gl.canvas.height],
      spot: spot ? [...camera.view(spot.at), spot.voxel] : [0, 0, 0, 0],
    };
  }
}

/** How a scan is coloured where nothing is predicted. @param {About} about @returns {Colouring} */
export function plainColouring(about) {
  return about.looks.includes("rgb") ? "rgb" : "height";
}

/** @param {About} about */
export function usualSpacing({ blocks }) {
  return blocks.map((block) => block.spacing).sort((a, b) => a - b)[blocks.length >> 1];
}
