// What is drawn over the points: clicks, the question, the object graph, the pivot and a scale.

import { corners } from "./vectors.js";

const INK = "#0d1014";
const WARNING = "#ffc247";
const FONT = "600 11px system-ui, sans-serif";

/** @typedef {import("./camera.js").Camera} Camera @typedef {{ x: number, y: number }} Pixel */

export class Overlay {
  #context;

  /** @param {HTMLCanvasElement} canvas */
  constructor(canvas) {
    this.#context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  }

  clear() {
    const context = this.#context;
    const { canvas } = context;
    const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((side) =>
      Math.round(side * devicePixelRatio),
    );
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    context.clearRect(0, 0, canvas.clientWidth, canvas.clientHeight);
    Object.assign(context, { font: FONT, textAlign: "center", textBaseline: "middle", lineJoin: "round" });
  }

  /** An unsaved click is a hollow ring. @param {Pixel} at @param {Marker} marker @param {string} colour @param {{ covered: boolean, selected: boolean }} how */
  marker(at, marker, colour, { covered, selected }) {
    const context = this.#context;
    context.globalAlpha = covered && !selected ? 0.4 : 1;
    const radius = covered && !selected ? 3 : 5.5;
    if (selected) this.#ring(at, 12, "#fff", 2);
    if (marker.unsaved) {
      this.#ring(at, radius, colour, 2.5);
    } else {
      this.#disc(at, radius + 3, "#0d1014b0");
      this.#disc(at, radius + 1.7, "#fff");
      this.#disc(at, radius, colour);
    }
    if (marker.likely !== undefined || marker.missed) {
      const badge = { x: at.x + 9, y: at.y - 9 };
      this.#disc(badge, 8, INK);
      this.#disc(badge, 7, WARNING);
      context.fillStyle = INK;
      context.fillText(marker.missed ? "!" : "?", badge.x, badge.y + 0.5);
    }
    context.globalAlpha = 1;
  }

  /** The point that a click would label. @param {Pixel} at @param {string} colour */
  aim(at, colour) {
    this.#ring(at, 7, colour, 2);
  }

  /** @param {Pixel} at */
  question(at) {
    this.#ring(at, 5, "#fff", 2);
    this.#ring(at, 24, WARNING, 2.5);
    const ticks = [
      [1, 0],
      [-1, 0],
      [0, 1],
      [0, -1],
    ];
    const lines = ticks.map(([x, y]) => [17, 34].map((far) => ({ x: at.x + x * far, y: at.y + y * far })));
    this.#lines(lines, INK, 4.5);
    this.#lines(lines, WARNING, 2.5);
  }

  /** @param {Pixel} at */
  pivot(at) {
    this.#ring(at, 3, "#fff", 2);
  }

  /** @param {Graph} graph @param {Camera} camera @param {(code: number) => Class | undefined} classOf Undefined if it is hidden. */
  graph({ objects, links }, camera, classOf) {
    const places = objects.map((own) => (classOf(own.code) ? camera.project(own.at) : null));
    const lines = links.map((pair) => pair.map((at) => places[at]));
    this.#lines(lines, "#0d101470", 2.5);
    this.#lines(lines, "#ffffffb0", 1);
    const corrections = [];
    for (const [index, { code, box, correction }] of objects.entries()) {
      const at = places[index];
      if (!at) continue;
      this.#diamond(at, 5, classOf(code)?.colour ?? INK);
      if (correction) corrections.push({ at, box, from: classOf(code), to: classOf(correction.code) });
    }
    for (const { at, box, to } of corrections) {
      const ends = corners(...box).map((corner) => camera.project(corner));
      const edges = ends.flatMap((end, i) => [1, 2, 4].filter((bit) => i & bit).map((bit) => [end, ends[i ^ bit]]));
      this.#lines(edges, INK, 3.5);
      this.#lines(edges, WARNING, 1.5);
      this.#diamond(at, 7, to?.colour ?? INK);
    }
    /** @type {Pixel[]} */
    const captioned = [];
    for (const { at, from, to } of corrections) {
      if (!to || captioned.some(({ x, y }) => Math.abs(x - at.x) < 140 && Math.abs(y - at.y) < 24)) continue;
      this.caption(at, `${from?.name} → ${to.name}`);
      captioned.push(at);
    }
  }

  /** @param {Pixel} at @param {string} text */
  caption(at, text) {
    const context = this.#context;
    const width = context.measureText(text).width + 14;
    context.fillStyle = "#0d1014e6";
    context.beginPath();
    context.roundRect(at.x - width / 2, at.y - 38, width, 20, 5);
    context.fill();
    context.fillStyle = "#fff";
    context.fillText(text, at.x, at.y - 27.5);
  }

  /** A round length, true at the camera's target. @param {Camera} camera */
  scale(camera) {
    const most = 110 * camera.pixelSize(0);
    const decade = 10 ** Math.floor(Math.log10(most));
    const metres = decade * ([5, 2, 1].find((step) => step * decade <= most) ?? 1);
    const [right, y] = [camera.pose.width - 22, camera.pose.height - 18];
    const left = right - metres / camera.pixelSize(0);
    const [value, unit] = metres >= 1000 ? [metres / 1000, "km"] : metres >= 1 ? [metres, "m"] : [metres * 100, "cm"];
    const bar = [
      [
        { x: left, y: y - 5 },
        { x: left, y },
        { x: right, y },
        { x: right, y: y - 5 },
      ],
    ];
    this.#lines(bar, INK, 3.5);
    this.#lines(bar, "#d5dae2", 1.5);
    const context = this.#context;
    const label = /** @type {const} */ ([`${Number(value.toPrecision(1))} ${unit}`, (left + right) / 2, y - 10]);
    Object.assign(context, { strokeStyle: INK, lineWidth: 3, fillStyle: "#d5dae2" });
    context.strokeText(...label);
    context.fillText(...label);
  }

  /** @param {Pixel} at @param {number} radius @param {string} colour */
  #disc({ x, y }, radius, colour) {
    const context = this.#context;
    context.beginPath();
    context.arc(x, y, radius, 0, 2 * Math.PI);
    context.fillStyle = colour;
    context.fill();
  }

  /** @param {Pixel} at @param {number} radius @param {string} colour @param {number} width */
  #ring({ x, y }, radius, colour, width) {
    const context = this.#context;
    context.beginPath();
    context.arc(x, y, radius, 0, 2 * Math.PI);
    Object.assign(context, { strokeStyle: INK, lineWidth: width + 2 }).stroke();
    Object.assign(context, { strokeStyle: colour, lineWidth: width }).stroke();
  }

  /** @param {Pixel} at @param {number} radius @param {string} colour */
  #diamond({ x, y }, radius, colour) {
    const outline = [
      { x, y: y - radius },
      { x: x + radius, y },
      { x, y: y + radius },
      { x: x - radius, y },
    ];
    this.#lines([[...outline, outline[0]]], INK, 3);
    Object.assign(this.#context, { fillStyle: colour }).fill();
  }

  /** Lines with an end behind the eye are left out. @param {(Pixel | null)[][]} lines @param {string} colour @param {number} width */
  #lines(lines, colour, width) {
    const context = this.#context;
    context.beginPath();
    for (const line of lines.filter((own) => own.every(Boolean))) {
      for (const [index, at] of line.entries()) if (at) context[index ? "lineTo" : "moveTo"](at.x, at.y);
    }
    Object.assign(context, { strokeStyle: colour, lineWidth: width }).stroke();
  }
}
