// The pages of one scan that are on the graphics card. Each has a slot: a run of vertices, and a row of each texture.

import { call, pause } from "../server.js";
import { sum } from "./detail.js";
import { makeTexture } from "./webgl.js";

const POINT_WORDS = 5;
const MOST_SLOTS = 2048;
const FIRST_REQUEST_PAGES = 32;
const REQUEST_PAGES = 128;
const SHADE_REQUEST_PAGES = 512;

/** @typedef {{ number: number, slot: number, words: Uint32Array, version: number }} Page */

export class Pages {
  /** Each block's first pages. @type {Page[][]} */
  byBlock;
  loading = false;
  shading = false;
  /** @type {Page[]} */
  #bySlot = [];
  /** @type {number[]} */
  #wanted = [];
  #version = 0;
  #closed = false;
  #gl;
  #scan;
  #changed;
  #firstPages;
  #capacity;

  /**
   * @param {WebGL2RenderingContext} gl @param {number} scan @param {About} about
   * @param {(what: "points" | "shades") => void} changed
   */
  constructor(gl, scan, about, changed) {
    this.#gl = gl;
    this.#scan = scan;
    this.#changed = changed;
    this.about = about;
    this.byBlock = about.blocks.map(() => []);
    const counts = about.blocks.map((block) => Math.ceil(block.points / about.page_points));
    this.#firstPages = counts.map((_, block) => sum(counts.slice(0, block)));
    this.#capacity = Math.min(sum(counts), MOST_SLOTS);
    this.looks = makeTexture(gl, gl.RGBA8, about.page_points, this.#capacity);
    this.shades = makeTexture(gl, gl.R16UI, about.page_points, this.#capacity);
    this.vertices = gl.createBuffer();
    gl.bindBuffer(gl.ARRAY_BUFFER, this.vertices);
    gl.bufferData(gl.ARRAY_BUFFER, this.#capacity * about.page_points * POINT_WORDS * 4, gl.DYNAMIC_DRAW);
    gl.vertexAttribPointer(0, 3, gl.FLOAT, false, POINT_WORDS * 4, 0);
  }

  close() {
    this.#closed = true;
    this.#gl.deleteTexture(this.looks);
    this.#gl.deleteTexture(this.shades);
    this.#gl.deleteBuffer(this.vertices);
  }

  /** How many points of each block can be drawn now. */
  get loaded() {
    return this.byBlock.map((pages) => sum(pages.map((page) => page.words.length / POINT_WORDS)));
  }

  /** Of the preview, in any wanted page. */
  get oldestVersion() {
    return Math.min(this.#version, ...this.#stale().map((page) => page.version));
  }

  /** @param {number} vertex @returns {Hit} */
  point(vertex) {
    const size = this.about.page_points;
    const start = (vertex % size) * POINT_WORDS;
    const words = this.#bySlot[Math.floor(vertex / size)].words.slice(start, start + POINT_WORDS);
    const [x, y, z] = new Float32Array(words.buffer);
    return { row: words[4], at: [x, y, z] };
  }

  /** Fetches so many points of each block. Any others may lose their slots. @param {number[]} counts */
  want(counts) {
    this.#wanted = counts.map((count) => Math.ceil(count / this.about.page_points));
    this.#load();
    this.#shade();
  }

  /** @param {number} version Of the preview; 0 if there is none. */
  follow(version) {
    this.#version = version;
    this.#shade();
  }

  async #load() {
    if (this.loading) return;
    this.loading = true;
    for (let batch = this.#missing(); batch.length && !this.#closed; batch = this.#missing()) {
      const numbers = batch.map(({ block, at }) => this.#firstPages[block] + at);
      const version = this.#version;
      const [points, shades] = await Promise.all([
        this.#fetch("points", numbers),
        version && this.#fetch("shades", numbers),
      ]);
      if (!points || shades === null || this.#closed) continue;
      let start = 0;
      for (const [index, { block, at }] of batch.entries()) {
        const size = this.about.page_points;
        const count = Math.min(size, this.about.blocks[block].points - at * size);
        const slot = this.byBlock[block].length === at ? this.#freeSlot() : -1;
        if (slot >= 0) {
          const words = new Uint32Array(points, start * POINT_WORDS * 4, count * POINT_WORDS).slice();
          this.#place(block, { number: numbers[index], slot, words, version });
          this.#setShades(slot, shades ? new Uint16Array(shades, 2 * start, count) : new Uint16Array(count));
        }
        start += count;
      }
      this.#changed("points");
    }
    this.loading = false;
    this.#shade();
  }

  async #shade() {
    if (this.shading) return;
    this.shading = true;
    for (let stale = this.#stale(); stale.length && !this.#closed; stale = this.#stale()) {
      const pages = stale.sort((a, b) => a.version - b.version).slice(0, SHADE_REQUEST_PAGES);
      const version = this.#version;
      const shades = await this.#fetch(
        "shades",
        pages.map((page) => page.number),
      );
      if (!shades || this.#closed) continue;
      let start = 0;
      for (const page of pages) {
        const count = page.words.length / POINT_WORDS;
        if (this.#bySlot[page.slot] === page) this.#setShades(page.slot, new Uint16Array(shades, 2 * start, count));
        page.version = version;
        start += count;
      }
      this.#changed("shades");
    }
    this.shading = false;
  }

  /** Null, after a pause, if it failed: the session reports why. @param {string} name @param {number[]} pages @returns {Promise<ArrayBuffer | null>} */
  #fetch(name, pages) {
    return call(name, { scan: this.#scan, key: this.about.key, pages }).catch(() => pause(1000).then(() => null));
  }

  /** The next pages to fetch, so that all blocks gain detail together. */
  #missing() {
    const missing = this.#wanted.flatMap((wanted, block) => {
      const have = this.byBlock[block].length;
      return Array.from({ length: wanted - have }, (_, more) => ({
        block,
        at: have + more,
        rank: (have + more) / wanted,
      }));
    });
    return missing.sort((a, b) => a.rank - b.rank).slice(0, this.#bySlot.length ? REQUEST_PAGES : FIRST_REQUEST_PAGES);
  }

  #stale() {
    const wanted = this.#wanted.flatMap((count, block) => this.byBlock[block].slice(0, count));
    return wanted.filter((page) => page.version !== this.#version);
  }

  #freeSlot() {
    if (this.#bySlot.length < this.#capacity) return this.#bySlot.length;
    const surplus = this.byBlock.map((pages, block) => pages.length - this.#wanted[block]);
    const most = Math.max(...surplus);
    return most > 0 ? (this.byBlock[surplus.indexOf(most)].pop()?.slot ?? -1) : -1;
  }

  /** @param {number} block @param {Page} page */
  #place(block, page) {
    const gl = this.#gl;
    const looks = new Uint32Array(page.words.length / POINT_WORDS);
    for (let point = 0; point < looks.length; point++) looks[point] = page.words[point * POINT_WORDS + 3];
    this.byBlock[block].push(page);
    this.#bySlot[page.slot] = page;
    gl.bufferSubData(gl.ARRAY_BUFFER, page.slot * this.about.page_points * POINT_WORDS * 4, page.words);
    gl.bindTexture(gl.TEXTURE_2D, this.looks);
    gl.texSubImage2D(
      gl.TEXTURE_2D,
      0,
      0,
      page.slot,
      looks.length,
      1,
      gl.RGBA,
      gl.UNSIGNED_BYTE,
      new Uint8Array(looks.buffer),
    );
  }

  /** @param {number} slot @param {Uint16Array} shades */
  #setShades(slot, shades) {
    const gl = this.#gl;
    gl.bindTexture(gl.TEXTURE_2D, this.shades);
    gl.texSubImage2D(gl.TEXTURE_2D, 0, 0, slot, shades.length, 1, gl.RED_INTEGER, gl.UNSIGNED_SHORT, shades);
  }
}
