// Keeps the picture up to date, and draws only when something has changed. While the view moves it draws as many
// points as the machine can at a steady rate; at rest it fills in the others, a batch at a time.

import { Camera } from "./camera.js";
import { appetites, ration, sum } from "./detail.js";
import { Pages } from "./pages.js";
import { Renderer, runsOf } from "./renderer.js";
import { clamp, minus } from "./vectors.js";

const LEAST_BATCH = 60_000;
const LEAST_AT_REST = 1_200_000;
const MOST_AT_REST = 6_000_000;
const FRAME_MS = 36;
const REST_MS = 110;
const FLIGHT_MS = 550;
const OBLIQUE = 0.82;

export class Viewer {
  camera = new Camera({
    target: [0, 0, 0],
    distance: 1,
    turn: 0,
    pitch: OBLIQUE,
    parallel: false,
    width: 1,
    height: 1,
  });
  /** @type {Pages | null} */
  pages = null;
  /** The oldest version of the preview that is in the picture. */
  paintedVersion = 0;
  /** Called after each new picture. */
  onPicture = () => {};
  /** Called when the picture comes to rest. */
  onRest = () => {};
  /** Called when the graphics card has been reset, and the scan must be shown again. */
  onReset = () => {};
  /** @type {Selection3D} */
  #selection = { slice: null, hidden: [], pointSize: 1, spot: null };
  /** @type {Paint} */
  #paint = { colouring: "classes", colours: [], lighting: 1 };
  /** @type {{ from: Camera, to: Camera, began: number } | null} */
  #flight = null;
  /** The frame that is being filled in. @type {import("./renderer.js").Frame | null} */
  #back = null;
  /** @type {{ sync: WebGLSync | null, began: number, points: number } | null} */
  #fence = null;
  #stale = { view: true, points: false, paint: false };
  /** @type {number[]} */
  #wanted = [];
  #batch = 150_000;
  #moved = 0;
  #scheduled = false;
  #drawn = false;
  #canvas;
  #gl;
  #renderer;

  /** @param {HTMLCanvasElement} canvas */
  constructor(canvas) {
    const gl = canvas.getContext("webgl2", {
      alpha: false,
      antialias: false,
      depth: false,
      powerPreference: "high-performance",
    });
    if (!gl)
      throw new Error(
        "This browser has no WebGL 2, or it is switched off. A current Firefox, Chrome, Edge or Safari has it.",
      );
    this.#canvas = canvas;
    this.#gl = gl;
    this.#renderer = new Renderer(gl);
    this.#measure();
    new ResizeObserver(() => this.#measure()).observe(canvas);
    canvas.addEventListener("webglcontextlost", (event) => event.preventDefault());
    canvas.addEventListener("webglcontextrestored", () => {
      this.#renderer = new Renderer(gl);
      this.#fence = null;
      this.onReset();
    });
  }

  /** Whether the picture has every point and colour that it should. */
  get atRest() {
    return this.#drawn && !this.pages?.loading && !this.pages?.shading;
  }

  /** The camera of the picture that is on the screen. */
  get shownCamera() {
    return this.#renderer.front?.camera;
  }

  get shownPoints() {
    return this.#renderer.front?.points ?? 0;
  }

  /** Where the camera is, or is flying to. */
  get goal() {
    return this.#flight?.to ?? this.camera;
  }

  get diameter() {
    return this.pages ? Math.hypot(...minus(this.pages.about.high, this.pages.about.low)) : 1;
  }

  get farthest() {
    return 20 * this.diameter + 10;
  }

  /** With no `about`, nothing is shown. @param {number} scan @param {About | null} about */
  show(scan, about) {
    this.pages?.close();
    this.pages = about && new Pages(this.#gl, scan, about, (what) => this.#arrived(what));
    this.#renderer.front = null;
    this.move(about ? this.overview() : this.camera);
  }

  overview() {
    return this.fitted({ turn: this.pages?.about.turn ?? 0, pitch: OBLIQUE, parallel: false });
  }

  /** @param {Partial<import("./camera.js").Pose>} changes */
  fitted(changes = {}) {
    return this.goal.with(changes).fitted(this.pages?.about.outline ?? [[0, 0, 0]]);
  }

  /** @param {Camera} camera */
  move(camera) {
    this.#flight = null;
    this.camera = camera;
    this.#invalidate("view");
  }

  /** @param {Camera} camera */
  fly(camera) {
    if (matchMedia("(prefers-reduced-motion: reduce)").matches) return this.move(camera);
    this.#flight = { from: this.camera, to: camera, began: performance.now() };
    this.#invalidate("view");
  }

  /** @param {Selection3D} selection @param {Paint} paint */
  restyle(selection, paint) {
    if (JSON.stringify(selection) !== JSON.stringify(this.#selection)) this.#invalidate("view");
    if (JSON.stringify(paint) !== JSON.stringify(this.#paint)) this.#invalidate("paint");
    this.#selection = selection;
    this.#paint = paint;
  }

  /** @param {number} x @param {number} y @param {number} [reachPx] */
  pick(x, y, reachPx) {
    return this.#renderer.pick(x, y, reachPx);
  }

  /** What to turn or zoom about: the point at or near this pixel, or else a place in the air. @param {number} x @param {number} y */
  pivot(x, y) {
    const hit = this.pick(x, y, 40);
    return (hit ? this.camera.focusedOn(hit.at) : this.camera).unproject(x, y);
  }

  #measure() {
    const size = { width: this.#canvas.clientWidth || 1, height: this.#canvas.clientHeight || 1 };
    if (size.width !== this.camera.pose.width || size.height !== this.camera.pose.height)
      this.move(this.goal.with(size));
  }

  /** @param {"points" | "shades"} what */
  #arrived(what) {
    if (what === "shades") this.#invalidate("paint");
    if (what === "points" || this.#selection.hidden.length) this.#invalidate("points");
  }

  /** @param {"view" | "points" | "paint"} what */
  #invalidate(what) {
    this.#stale[what] = true;
    this.#drawn = false;
    this.#schedule();
  }

  #schedule() {
    if (this.#scheduled) return;
    this.#scheduled = true;
    requestAnimationFrame(() => {
      this.#scheduled = false;
      if (!this.#gl.isContextLost() && (this.#isBusy() || this.#step())) this.#schedule();
    });
  }

  /** Whether the card is still drawing the last batch. How long that took sets the size of the next. */
  #isBusy() {
    const gl = this.#gl;
    if (!this.#fence?.sync) return false;
    const { sync, began, points } = this.#fence;
    if (gl.getSyncParameter(sync, gl.SYNC_STATUS) !== gl.SIGNALED) return true;
    const spare = clamp(FRAME_MS / (performance.now() - began), 0.5, 1.5);
    if (points > this.#batch / 2) this.#batch = clamp(this.#batch * spare, LEAST_BATCH, MOST_AT_REST);
    gl.deleteSync(sync);
    this.#fence = null;
    return false;
  }

  /** Does the most urgent drawing, and says whether more may follow. */
  #step() {
    const [stale, renderer, now] = [this.#stale, this.#renderer, performance.now()];
    let [timed, repaints] = [0, true];
    this.#advanceFlight(now);
    renderer.setPalette(this.#paint.colours, this.#selection.hidden);
    if (stale.view || (stale.points && !this.shownPoints)) {
      this.#moved = stale.view ? now : 0;
      timed = this.#sketch();
    } else if (stale.paint) {
      stale.paint = false;
    } else if (this.pages && (this.#back || stale.points)) {
      if (now < this.#moved + REST_MS) return true;
      if (!this.#back) stale.points = false;
      this.#back ??= this.#frame(this.pages, Infinity);
      renderer.draw(this.#back, 2 * this.#batch);
      repaints = renderer.front === this.#back;
      if (repaints) this.#back = null;
    } else {
      this.#drawn = true;
      if (this.atRest) this.onRest();
      return false;
    }
    if (repaints) renderer.paint(this.#paint);
    this.#fence = { sync: this.#gl.fenceSync(this.#gl.SYNC_GPU_COMMANDS_COMPLETE, 0), began: now, points: timed };
    this.#gl.flush();
    if (repaints) {
      this.paintedVersion = this.pages?.oldestVersion ?? 0;
      this.onPicture();
    }
    return true;
  }

  /** @param {number} now */
  #advanceFlight(now) {
    if (!this.#flight) return;
    const { from, to, began } = this.#flight;
    const share = (now - began) / FLIGHT_MS;
    this.camera = share < 1 ? from.towards(to, share * share * (3 - 2 * share)) : to;
    this.#stale.view = true;
    if (share >= 1) this.#flight = null;
  }

  /** Draws one batch as the whole picture, and returns how many points that was. */
  #sketch() {
    const { pages, camera } = this;
    const ratio = Math.min(devicePixelRatio, 2);
    this.#renderer.resize(Math.round(camera.pose.width * ratio), Math.round(camera.pose.height * ratio));
    this.#stale = { view: false, points: false, paint: false };
    this.#back = null;
    if (!pages) return 0;
    const budget = clamp(12 * this.#batch, LEAST_AT_REST, MOST_AT_REST);
    const limits = pages.about.blocks.map((block) => block.points);
    this.#wanted = ration(
      appetites(pages.about, camera, this.#selection.spot ? null : this.#selection.slice),
      limits,
      budget,
    );
    pages.want(this.#wanted);
    const frame = this.#frame(pages, this.#batch);
    this.#renderer.draw(frame, Infinity);
    this.#stale.points = frame.points < sum(ration(this.#wanted, pages.loaded, Infinity));
    return frame.points;
  }

  /** @param {Pages} pages @param {number} budget */
  #frame(pages, budget) {
    const runs = runsOf(pages, ration(this.#wanted, pages.loaded, budget));
    return { camera: this.camera, pages, selection: this.#selection, runs, points: 0 };
  }
}
