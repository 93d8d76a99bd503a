// The picture as the session's: which scan it shows and how, what is drawn over it, and what a click on it does.

import { call } from "./server.js";
import { samePlace } from "./session.js";
import { apart, followGestures } from "./viewer/gestures.js";
import { Overlay } from "./viewer/overlay.js";
import { plainColouring, usualSpacing } from "./viewer/renderer.js";
import { clamp } from "./viewer/vectors.js";
import { Viewer } from "./viewer/viewer.js";

const MARKER_REACH_PX = 7;
const DOUBLE_CLICK_MS = 450;
const MOST_TESTED_MARKERS = 300;
const QUESTION_VOXELS_AWAY = 150;

/** @typedef {{ x: number, y: number }} Pixel */

export class Stage {
  /** The point under the cursor. @type {Hit | null} */
  aim = null;
  /** Called when `aim` changes, or the picture comes to rest. */
  onAim = () => {};
  /** @type {{ marker: Marker, at: Pixel, covered: boolean }[]} */
  #placed = [];
  /** Where the clicks are that something stands in front of. @type {Set<string>} */
  #covered = new Set();
  /** @type {Pixel | null} */
  #cursor = null;
  /** @type {Vec | null} */
  #pivot = null;
  /** @type {{ marker: Marker, at: Pixel } | null} */
  #dragged = null;
  /** @type {Question | null} */
  #flownTo = null;
  /** @type {string | undefined} */
  #key;
  #focus = "";
  #graphOf = "";
  #fetchingGraph = false;
  #labelled = 0;
  #scheduled = false;
  #session;
  #surface;
  #overlay;

  /** @param {import("./session.js").Session} session @param {HTMLCanvasElement} points @param {HTMLCanvasElement} surface */
  constructor(session, points, surface) {
    this.#session = session;
    this.#surface = surface;
    this.#overlay = new Overlay(surface);
    this.viewer = new Viewer(points);
    this.viewer.onPicture = () => this.#draw();
    this.viewer.onRest = () => this.#rested();
    this.viewer.onReset = () => {
      this.#key = undefined;
      session.changed();
    };
    followGestures(surface, this.viewer, {
      tap: (at, button) => this.#tap(at, button),
      grab: (at) => this.#grab(at),
      hover: (at) => {
        this.#cursor = at;
        this.#redraw();
      },
      pivot: (at) => {
        this.#pivot = at;
        this.#redraw();
      },
    });
    session.listen(() => this.#follow());
  }

  get about() {
    return this.viewer.pages?.about;
  }

  /** The colouring that is chosen, if this scan has it. @returns {Colouring} */
  get colouring() {
    const { colouring, peeking } = this.#session;
    return this.about && (peeking || !this.offers(colouring)) ? plainColouring(this.about) : colouring;
  }

  /** @param {Colouring} colouring */
  offers(colouring) {
    return !["rgb", "intensity"].includes(colouring) || Boolean(this.about?.looks.includes(colouring));
  }

  /** @param {Vec} target @param {number} distance @param {number | null} [facing] */
  visit(target, distance, facing) {
    const { turn, pitch, parallel } = this.viewer.goal.pose;
    // A view that is nearly right is kept, since each turn costs the user their bearings.
    const turned = typeof facing === "number" && !parallel && Math.cos(facing - turn) < 0.3 ? facing + 0.3 : turn;
    this.viewer.fly(
      this.viewer.goal.with({ target, distance, turn: turned, pitch: parallel ? pitch : clamp(pitch, 0.55, 1.1) }),
    );
  }

  nextDoubt() {
    const session = this.#session;
    const doubts = session.markers.filter((own) => own.likely !== undefined || own.missed);
    const next = doubts[(doubts.findIndex((own) => samePlace(own.xyz, session.selected)) + 1) % doubts.length];
    if (!next || !this.about) return session.tell("No click in this scan is in doubt.");
    session.stopAsking();
    session.set({ selected: next.xyz });
    this.visit(next.at, Math.min(this.viewer.goal.pose.distance, this.viewer.diameter / 3));
  }

  #follow() {
    const [session, viewer] = [this.#session, this.viewer];
    const { state, question } = session;
    const key = state.scan === session.scan ? state.opening.key : undefined;
    if (key !== this.#key) this.#open(key);
    const asked = question?.scan === state.scan && this.about ? question : null;
    if (asked && asked !== this.#flownTo)
      this.visit(asked.at, Math.min(QUESTION_VOXELS_AWAY * asked.voxel, viewer.diameter), asked.turn);
    this.#flownTo = asked;
    viewer.pages?.follow(state.preview?.version ?? 0);
    viewer.restyle(
      { slice: session.slice, hidden: [...session.hidden], pointSize: session.pointSize, spot: asked },
      {
        colouring: this.colouring,
        colours: state.classes.map((own) => [own.code, own.colour]),
        lighting: session.lighting,
      },
    );
    this.#fetchGraph();
    this.#redraw();
  }

  /** @param {string | undefined} key */
  async #open(key) {
    const session = this.#session;
    const { scan } = session;
    this.#key = key;
    this.#focus = "";
    this.#covered.clear();
    this.viewer.show(scan, null);
    /** @type {About | null} */
    const about = key ? await call("about", { scan }).catch(() => null) : null;
    if (this.#key !== key) return;
    if (!about) {
      this.#key = undefined;
      return;
    }
    this.viewer.show(scan, about);
    session.set({ slice: about.ceiling === null ? null : [-Infinity, about.ceiling] });
  }

  #rested() {
    const { viewer, about } = this;
    const camera = viewer.shownCamera;
    if (about && camera) {
      this.#covered.clear();
      for (const { marker, at } of this.#placed.slice(-MOST_TESTED_MARKERS)) {
        const [front, beyond] = [viewer.pick(at.x, at.y, 0), camera.view(marker.at)[2]];
        const slack = 10 * camera.pixelSize(beyond) + 6 * usualSpacing(about);
        if (front && beyond - camera.view(front.at)[2] > slack) this.#covered.add(String(marker.at));
      }
      const focus = viewer.pick(camera.pose.width / 2, camera.pose.height / 2, 0)?.at ?? camera.pose.target;
      if (String(focus) !== this.#focus) call("look", { scan: this.#session.scan, focus }).catch(() => {});
      this.#focus = String(focus);
    }
    this.#redraw();
  }

  async #fetchGraph() {
    const session = this.#session;
    const { scan, preview } = session.state;
    const wanted = session.showsObjects && preview?.version && this.about ? `${scan} ${preview.version}` : "";
    if (wanted === this.#graphOf || this.#fetchingGraph) return;
    this.#graphOf = wanted;
    this.#fetchingGraph = true;
    const graph = wanted ? await session.request("objects", { scan }) : await null;
    this.#fetchingGraph = false;
    session.set({
      graph: scan === session.scan ? graph : null,
      showsObjects: session.showsObjects && Boolean(graph || !wanted),
    });
  }

  /** @param {Pixel | null} pixel */
  #markerAt(pixel) {
    const near = this.#placed.filter(({ at, covered }) => pixel && !covered && apart(at, pixel) <= MARKER_REACH_PX);
    return near.at(-1)?.marker;
  }

  /** @param {Pixel} at @param {number} button */
  #tap(at, button) {
    const [session, marker] = [this.#session, this.#markerAt(at)];
    if (button === 2) session.changeClick(marker, null);
    if (button !== 0) return;
    if (marker) {
      if (performance.now() < this.#labelled + DOUBLE_CLICK_MS) return;
      session.stopAsking();
      return session.set({ selected: marker.xyz ?? null });
    }
    const hit = this.viewer.pick(at.x, at.y);
    if (!hit) return session.set({ selected: null });
    this.#labelled = performance.now();
    session.label(hit);
    this.#draw();
  }

  /** @param {Pixel} start @returns {import("./viewer/gestures.js").Drag | null} */
  #grab(start) {
    const marker = this.#markerAt(start);
    if (!marker?.xyz) return null;
    return {
      move: (at) => {
        this.#dragged = { marker, at };
        this.#redraw();
      },
      end: (at) => {
        const hit = at && this.viewer.pick(at.x, at.y);
        this.#dragged = null;
        if (hit) this.#session.label(hit, marker);
        this.#redraw();
      },
    };
  }

  #redraw() {
    if (this.#scheduled) return;
    this.#scheduled = true;
    requestAnimationFrame(() => {
      this.#scheduled = false;
      this.#draw();
    });
  }

  #draw() {
    const [session, overlay, camera] = [this.#session, this.#overlay, this.viewer.shownCamera];
    const colourOf = (/** @type {number | null} */ code) => session.classOf(code)?.colour ?? "#fff";
    overlay.clear();
    this.#placed = camera ? this.#place(camera) : [];
    const hovered = this.#markerAt(this.#cursor);
    // Reading a pixel waits for the card, so it is left alone while it has work.
    this.aim = this.#cursor && this.viewer.atRest && !hovered ? this.viewer.pick(this.#cursor.x, this.#cursor.y) : null;
    this.#surface.dataset.over = this.#dragged || this.#pivot ? "drag" : hovered ? "marker" : "";
    this.onAim();
    if (!camera) return;
    if (session.graph)
      overlay.graph(session.graph, camera, (code) => (session.hidden.has(code) ? undefined : session.classOf(code)));
    for (const { marker, at, covered } of this.#placed) {
      overlay.marker(at, marker, colourOf(marker.code), { covered, selected: samePlace(marker.xyz, session.selected) });
    }
    const [aim, question, pivot] = [this.aim?.at, this.#flownTo?.at, this.#pivot].map((at) => at && camera.project(at));
    if (aim && session.code !== null) overlay.aim(aim, colourOf(session.code));
    if (question) overlay.question(question);
    if (pivot) overlay.pivot(pivot);
    this.#caption(camera, hovered);
    overlay.scale(camera);
  }

  /** @param {import("./viewer/camera.js").Camera} camera */
  #place(camera) {
    const { markers, slice, selected } = this.#session;
    return markers.flatMap((marker) => {
      const held = samePlace(marker.xyz, this.#dragged?.marker.xyz);
      const at = held ? this.#dragged?.at : camera.project(marker.at);
      const cut = slice && (marker.at[2] < slice[0] || marker.at[2] > slice[1]) && !samePlace(marker.xyz, selected);
      const inside = at && at.x > 0 && at.y > 0 && at.x < camera.pose.width && at.y < camera.pose.height;
      return inside && !cut ? [{ marker, at, covered: this.#covered.has(String(marker.at)) }] : [];
    });
  }

  /** Says what the click or the correction under the cursor is. @param {import("./viewer/camera.js").Camera} camera @param {Marker | undefined} hovered */
  #caption(camera, hovered) {
    const [session, cursor] = [this.#session, this.#cursor];
    const place = hovered && camera.project(hovered.at);
    if (place) return this.#overlay.caption(place, session.classOf(hovered.code)?.name ?? "");
    for (const { at, correction } of session.graph?.objects ?? []) {
      const centre = correction?.because && cursor && camera.project(at);
      if (centre && apart(centre, cursor) < 2 * MARKER_REACH_PX) {
        return this.#overlay.caption({ x: centre.x, y: centre.y + 56 }, `Because of ${correction.because}`);
      }
    }
  }
}
