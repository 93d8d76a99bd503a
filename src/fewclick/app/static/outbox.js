// Edits on their way to the disk. The browser keeps them through a reload, and they are sent until they arrive.

import { CallError, call, pause, uniqueWord } from "./server.js";

/** @typedef {{ ticket: string, edit: Edit, version?: number }} Letter `version` is that of the state which shows it. */

const REFUSED = [400, 422, 500];

export class Outbox {
  /** @type {Letter[]} */
  letters = [];
  /** Why the first letter could not be saved, while it is being tried again. */
  obstacle = "";
  #prefix;
  #changed;
  #refused;
  /** @type {Promise<void> | null} */
  #sending = null;

  /** @param {string} project @param {() => void} changed @param {(message: string) => void} refused */
  constructor(project, changed, refused) {
    this.#prefix = `fewclick ${project} `;
    this.#changed = changed;
    this.#refused = refused;
    withStorage((storage) => {
      const keys = Object.keys(storage).filter((key) => key.startsWith(this.#prefix));
      this.letters = keys.sort().map((key) => JSON.parse(storage[key]));
    });
  }

  get unsaved() {
    return this.letters.filter((letter) => !letter.version);
  }

  /** @param {Edit} edit */
  add(edit) {
    const letter = { ticket: `${Date.now()}-${1000 + this.letters.length}-${uniqueWord()}`, edit };
    this.letters.push(letter);
    withStorage((storage) => storage.setItem(this.#prefix + letter.ticket, JSON.stringify(letter)));
    this.#changed();
    return this.send();
  }

  /** Resolves when nothing is left to save. */
  send() {
    this.#sending ??= this.#sendAll().finally(() => {
      this.#sending = null;
    });
    return this.#sending;
  }

  /** Forgets the letters that a state of this version shows. @param {number} version */
  shownBy(version) {
    this.letters = this.letters.filter((letter) => !letter.version || letter.version > version);
  }

  async #sendAll() {
    for (let letter = this.unsaved[0]; letter; letter = this.unsaved[0]) {
      const { ticket, edit } = letter;
      try {
        letter.version = await call("edit", { edit, ticket });
      } catch (error) {
        if (!(error instanceof CallError)) throw error;
        if (!REFUSED.includes(error.status)) {
          this.obstacle = error.message;
          this.#changed();
          await pause(1000);
          continue;
        }
        this.letters = this.letters.filter((other) => other !== letter);
        this.#refused(error.message);
      }
      this.obstacle = "";
      withStorage((storage) => storage.removeItem(this.#prefix + ticket));
      this.#changed();
    }
  }
}

/** @param {(storage: Storage) => void} use */
function withStorage(use) {
  try {
    use(localStorage);
  } catch {
    // Storage is switched off or full; the letters are still in memory.
  }
}
