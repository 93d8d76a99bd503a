// The list of classes, and adding to it.

import { byId, counted, fill, iconButton, keyOfClass, make, setIcon, setText, typed } from "./dom.js";

const OUTDOORS = ["ground", "vegetation", "building", "water", "car", "power line", "other"];
const INDOORS = ["floor", "wall", "ceiling", "door", "window", "table", "chair", "other"];

/** @typedef {import("../session.js").Session} Session */

class Row {
  #session;
  #key = make("kbd");
  #name = make("span", { className: "name" });
  #count = make("span", { className: "count" });
  #remove = make("button", { className: "danger" });
  #inputs = {
    colour: make("input", { type: "color", title: "Colour" }),
    name: make("input", { maxLength: 100 }),
    code: make("input", { inputMode: "numeric", title: "The number that exported files hold for this class" }),
  };
  #editor = make(
    "div",
    { className: "editor", hidden: true },
    make("label", {}, "Name", this.#inputs.name),
    make("label", {}, "Code", this.#inputs.code),
    this.#remove,
  );
  #hide;
  #isolate;
  #edit;

  /** @param {Session} session @param {number} code */
  constructor(session, code) {
    this.#session = session;
    this.#hide = iconButton("eye", "Hide (H)", () => session.toggleHidden(code));
    this.#isolate = iconButton("isolate", "Show only this (I)", () => session.isolate(code));
    this.#edit = iconButton("edit", "Rename or remove", () => this.#setEditing(this.#editor.hidden === true));
    this.#remove.onclick = () => {
      session.tell(`Removed ${this.#name.textContent}. Undo brings it back.`);
      session.edit({ kind: "remove_class", code });
    };
    for (const part of /** @type {const} */ (["colour", "name", "code"])) {
      const input = this.#inputs[part];
      input.onchange = () => session.edit({ kind: "change_class", code, part, value: input.value });
      input.onkeydown = (event) => {
        if (event.key === "Escape") input.value = String(session.classOf(code)?.[part]);
        if (event.key === "Enter" || event.key === "Escape") this.#setEditing(false);
      };
    }
    const choose = make(
      "button",
      { className: "choose", onclick: () => session.choose(code) },
      this.#name,
      this.#count,
    );
    choose.ondblclick = () => session.asking || this.#setEditing(true);
    const parts = [this.#key, this.#inputs.colour, choose, this.#isolate, this.#hide, this.#edit];
    this.element = make("li", { className: "class" }, make("div", { className: "line" }, ...parts), this.#editor);
  }

  /** @param {Class} own @param {number} place */
  show(own, place) {
    const session = this.#session;
    const report = session.state.preview?.classes.find(({ code }) => code === own.code);
    const hidden = session.hidden.has(own.code);
    this.element.style.setProperty("--colour", own.colour);
    this.element.ariaCurrent = String(session.code === own.code);
    this.element.dataset.hidden = this.#hide.ariaPressed = String(hidden);
    this.#isolate.ariaPressed = String(session.isIsolated(own.code));
    this.#count.dataset.weak = String(Boolean(report?.weak || (session.canLearn && !own.clicks)));
    const share = report ? `, about ${(100 * report.share).toPrecision(2)}% of the points` : "";
    this.#name.title = `${own.name}: code ${own.code}${share}`;
    this.#count.title = `${counted(own.clicks, "click")}${report?.weak ? ". More would help." : ""}`;
    setIcon(this.#hide, hidden ? "hidden" : "eye");
    setText(this.#key, keyOfClass(place));
    setText(this.#name, own.name);
    setText(this.#count, String(own.clicks));
    setText(this.#remove, own.clicks ? `Remove, with its ${counted(own.clicks, "click")}` : "Remove");
    for (const [part, input] of Object.entries(this.#inputs)) {
      const settled = input !== document.activeElement && !session.outbox.letters.length;
      if (settled) input.value = String(own[/** @type {keyof Class} */ (part)]);
    }
  }

  /** @param {boolean} editing */
  #setEditing(editing) {
    for (const input of Object.values(this.#inputs)) input.blur();
    this.#editor.hidden = !editing;
    this.#edit.ariaPressed = String(editing);
    if (editing) {
      this.#inputs.name.value = this.#name.textContent;
      this.#inputs.name.focus();
      this.#inputs.name.select();
    }
  }
}

/** @param {Session} session @param {import("../stage.js").Stage} stage */
export function classesPanel(session, stage) {
  /** @type {Map<number, Row>} */
  const rows = new Map();
  const input = typed("new-class", HTMLInputElement);
  input.onkeydown = (event) => {
    if (event.isComposing) return;
    if (event.key === "Escape" || (event.key === "Enter" && !input.value)) input.blur();
    if (event.key === "Enter") session.addClasses(input.value);
    if (event.key === "Enter" || event.key === "Escape") input.value = "";
  };
  for (const kind of /** @type {const} */ (["undo", "redo"])) byId(kind).onclick = () => session.travel(kind);

  session.listen(() => {
    const { classes } = session.state;
    const shown = classes.map((own, place) => {
      const row = rows.get(own.code) ?? new Row(session, own.code);
      rows.set(own.code, row);
      row.show(own, place);
      return row.element;
    });
    fill(
      byId("class-rows"),
      classes.map((own) => own.code),
      () => shown,
    );
    byId("no-classes").hidden = classes.length > 0;
    for (const kind of /** @type {const} */ (["undo", "redo"])) {
      const title = `${kind === "undo" ? "Undo" : "Redo"} ${session.state[kind]}`.trim();
      Object.assign(byId(kind), { disabled: !session.state[kind], title });
    }
    const usual = stage.about && session.isBeginning ? usualClasses(stage.about) : [];
    const names = usual.filter((name) => !classes.some((own) => own.name.toLowerCase() === name));
    fill(byId("suggestions"), names, () =>
      names.map((name) => make("button", { onclick: () => session.addClasses(name) }, `+ ${name}`)),
    );
  });
}

/** @param {About} about */
function usualClasses({ low, high, ceiling }) {
  const isSmall = high[2] - low[2] < 5 && Math.hypot(high[0] - low[0], high[1] - low[1]) < 25;
  return ceiling !== null || isSmall ? INDOORS : OUTDOORS;
}
