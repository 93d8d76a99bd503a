// What this tab knows and what its user has chosen, with everything that the user can do to the project.

import { Outbox } from "./outbox.js";
import { CallError, call, pause, uniqueWord } from "./server.js";

const CLICKS_OF_A_BEGINNER = 15;

/** @param {Vec | null} [a] @param {Vec | null} [b] */
export function samePlace(a, b) {
  return Boolean(a && b && a.every((value, axis) => value === b[axis]));
}

export class Session {
  /** @type {"open" | "lost" | "restarted"} */
  connection = "open";
  /** The class that a click gives. @type {number | null} */
  code = null;
  /** @type {Set<number>} */
  hidden = new Set();
  /** @type {Colouring} */
  colouring = "classes";
  peeking = false;
  pointSize = 1;
  lighting = 1;
  /** @type {[number, number] | null} */
  slice = null;
  /** The chosen click. @type {Vec | null} */
  selected = null;
  /** Questions follow each other for as long as this is true. */
  asking = false;
  /** @type {Question | null} */
  question = null;
  showsObjects = false;
  /** @type {Graph | null} */
  graph = null;
  /** @type {(message: string, isError?: boolean) => void} */
  tell = () => {};
  /** @type {(() => void)[]} */
  #listeners = [];
  #poll = new AbortController();
  #tab;
  #questions = 0;
  /** The name of a class that is being added, and is to be chosen when it arrives. */
  #awaited = "";

  static async begin() {
    const tab = uniqueWord();
    const wanted = /^#scan=(\d+)$/.exec(location.hash)?.[1];
    const first = wanted ? await call("state", { tab, scan: Number(wanted) }).catch(() => null) : null;
    return new Session(tab, first ?? (await call("state", { tab })));
  }

  /** @param {string} tab @param {State} state */
  constructor(tab, state) {
    this.#tab = tab;
    this.state = state;
    /** The scan that is wanted, which the state follows. */
    this.scan = state.scan;
    this.outbox = new Outbox(
      state.id,
      () => this.changed(),
      (message) => this.tell(message, true),
    );
    this.outbox.send();
    this.#follow();
  }

  /** @param {() => void} listener */
  listen(listener) {
    this.#listeners.push(listener);
  }

  changed() {
    const { classes, version } = this.state;
    this.outbox.shownBy(version);
    const arrived = classes.find((own) => own.name === this.#awaited);
    if (arrived) [this.code, this.#awaited] = [arrived.code, ""];
    if (!this.classOf(this.code)) this.code = classes[0]?.code ?? null;
    for (const code of this.hidden) if (!this.classOf(code)) this.hidden.delete(code);
    for (const listener of this.#listeners) listener();
  }

  /** @param {Partial<Session>} choices */
  set(choices) {
    Object.assign(this, choices);
    this.changed();
  }

  /** @param {number | null | undefined} code */
  classOf(code) {
    return this.state.classes.find((own) => own.code === code);
  }

  get canLearn() {
    return this.state.classes.filter((own) => own.clicks).length > 1;
  }

  /** Whether hints and suggested classes are still of use. */
  get isBeginning() {
    return !this.canLearn || this.state.classes.reduce((total, own) => total + own.clicks, 0) < CLICKS_OF_A_BEGINNER;
  }

  /** This scan's clicks, as they will be once every edit is saved. @returns {Marker[]} */
  get markers() {
    const { clicks, preview, scan } = this.state;
    const doubts = new Map(preview?.doubts.map((doubt) => [String(doubt.xyz), doubt.likely]));
    const misses = new Set(preview?.misses.map(String));
    /** @type {Marker[]} */
    let markers = clicks.map((c) => ({ ...c, likely: doubts.get(String(c.xyz)), missed: misses.has(String(c.xyz)) }));
    for (const { edit, version } of this.outbox.letters) {
      if (edit.kind === "label" && edit.scan === scan) {
        markers = markers.filter((own) => !samePlace(own.xyz, edit.moved_from));
        markers.push({ at: edit.at, code: edit.code, unsaved: !version });
      } else if (edit.kind === "change_click" && edit.scan === scan) {
        const { xyz, code } = edit;
        const changed = (/** @type {Marker} */ { at }) => (code === null ? [] : [{ at, xyz, code, unsaved: !version }]);
        markers = markers.flatMap((own) => (samePlace(own.xyz, xyz) ? changed(own) : [own]));
      }
    }
    return markers;
  }

  get selectedMarker() {
    return this.selected ? this.markers.find((own) => samePlace(own.xyz, this.selected)) : undefined;
  }

  /** @param {number} scan */
  open(scan) {
    if (scan === this.scan || !this.state.scans[scan]) return;
    if (this.question?.scan !== scan) this.stopAsking();
    history.replaceState(null, "", `#scan=${scan}`);
    this.#poll.abort();
    this.set({ scan, selected: null, graph: null });
  }

  /** @param {Edit} edit */
  edit(edit) {
    return this.outbox.add(edit);
  }

  /** @param {Hit} hit @param {Marker} [moved] */
  label(hit, moved) {
    const code = moved?.code ?? this.code;
    if (code === null) return this.tell("First name a class, on the left.");
    this.selected = null;
    this.edit({ kind: "label", scan: this.state.scan, row: hit.row, at: hit.at, code, moved_from: moved?.xyz });
  }

  /** @param {Marker | undefined} marker @param {number | null} code With none, the click is deleted. */
  changeClick(marker, code) {
    if (!marker?.xyz) return;
    this.selected = null;
    this.edit({ kind: "change_click", scan: this.state.scan, xyz: marker.xyz, code });
    this.tell(code === null ? "Deleted the click." : `Changed the click to ${this.classOf(code)?.name}.`);
  }

  /** Answers the question, or changes the chosen click, or else is the class of the next clicks. @param {number} code */
  choose(code) {
    this.#awaited = "";
    if (this.question) {
      const { scan, row, at } = this.question;
      this.edit({ kind: "label", scan, row, at, code });
      this.ask();
    } else if (this.selectedMarker && this.selectedMarker.code !== code) {
      this.changeClick(this.selectedMarker, code);
    }
    this.set({ code, selected: null });
  }

  /** @param {string} text Names, with commas between them. */
  async addClasses(text) {
    const names = text.split(",").filter((name) => name.trim());
    // Whoever has begun to click adds a class in order to click it next.
    if (names.length && this.classOf(this.code)?.clicks) this.#awaited = names[0].trim().replace(/\s+/g, " ");
    await Promise.all(names.map((name) => this.edit({ kind: "add_class", name })));
  }

  /** @param {"undo" | "redo"} kind */
  travel(kind) {
    const waiting = this.outbox.letters.length > 0;
    if (waiting || this.state[kind]) this.edit({ kind });
    if (waiting) return;
    const verb = kind === "undo" ? "Undid" : "Redid";
    this.tell(this.state[kind] ? `${verb} ${this.state[kind]}.` : `Nothing to ${kind}.`);
  }

  /** @param {number | null} code */
  toggleHidden(code) {
    if (code !== null && !this.hidden.delete(code)) this.hidden.add(code);
    this.changed();
  }

  /** @param {number | null} code */
  isIsolated(code) {
    return this.hidden.size > 0 && this.state.classes.every((own) => this.hidden.has(own.code) === (own.code !== code));
  }

  /** Shows only this class, or all again. @param {number | null} code */
  isolate(code) {
    const others = this.state.classes.map((own) => own.code).filter((other) => other !== code);
    this.set({ hidden: new Set(this.isIsolated(code) ? [] : others) });
  }

  async ask() {
    const number = ++this.#questions;
    this.set({ asking: true, question: null, selected: null });
    await this.outbox.send();
    const question = await this.request("question", { scan: this.scan });
    if (number !== this.#questions) return;
    this.set({ question, asking: Boolean(question) });
    if (question) this.open(question.scan);
  }

  stopAsking() {
    this.#questions++;
    this.set({ asking: false, question: null });
  }

  /** A call whose failure is told to the user, and gives null. @param {string} name @param {object} values */
  async request(name, values) {
    try {
      return await call(name, values);
    } catch (error) {
      if (!(error instanceof CallError)) throw error;
      this.tell(error.message, true);
      return null;
    }
  }

  /** Only while the tab is in sight, since a browser has just six connections for all of them. */
  async #follow() {
    while (this.connection !== "restarted") {
      if (document.hidden) {
        await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
      }
      const { scan, state, connection } = this;
      const after = state.scan === scan && connection === "open" ? state.version : 0;
      this.#poll = new AbortController();
      const news = await call("state", { tab: this.#tab, scan, after }, this.#poll.signal).catch((error) => error);
      if (this.#poll.signal.aborted) continue;
      if (news instanceof CallError) {
        this.set({ connection: news.status === 403 ? "restarted" : "lost" });
        await pause(1000);
      } else {
        this.set({ state: news, connection: "open" });
      }
    }
  }
}
