// Making and finding elements. Text only ever goes in as text, since names come from users' files.

const ICONS = {
  close: "M5 5l10 10M15 5L5 15",
  cube: "M10 2.5l6.5 3.7v7.6L10 17.5l-6.5-3.7V6.2zM3.5 6.2L10 10l6.5-3.8M10 10v7.5",
  edit: "M3.5 16.5l.8-3.6 9.2-9.2 2.8 2.8-9.2 9.2zM11.5 5.7l2.8 2.8",
  eye: "M2 10q8-11 16 0-8 11-16 0zM8 10a2 2 0 1 0 4 0 2 2 0 1 0-4 0",
  graph:
    "M2.5 14a2 2 0 1 0 4 0 2 2 0 1 0-4 0M7.5 5a2 2 0 1 0 4 0 2 2 0 1 0-4 0M13.5 15a2 2 0 1 0 4 0 2 2 0 1 0-4 0M5.5 12.2l3-5.4M10.6 6.8l3.9 6.4M6.5 14.2l7 .6",
  help: "M2.5 10a7.5 7.5 0 1 0 15 0 7.5 7.5 0 1 0-15 0M7.8 8a2.2 2.2 0 1 1 3.2 2q-1 .5-1 1.4M10 14v.1",
  hidden: "M2 10q8-11 16 0-8 11-16 0zM4 17L16 3",
  isolate: "M3 7V3h4M13 3h4v4M17 13v4h-4M7 17H3v-4M8 10a2 2 0 1 0 4 0 2 2 0 1 0-4 0",
  left: "M12 5l-5 5 5 5",
  redo: "M13 4l4 4-4 4M17 8H7.5a4 4 0 0 0 0 8H11",
  right: "M8 5l5 5-5 5",
  side: "M2 16.5h16M4.5 16.5V9L10 4l5.5 5v7.5M8.5 16.5v-4h3v4",
  slice: "M10 3l7.5 4L10 11 2.5 7zM2.5 12l7.5 4 7.5-4",
  sliders: "M3 6h7M14 6h3M3 14h3M10 14h7M10 6a2 2 0 1 0 4 0 2 2 0 1 0-4 0M6 14a2 2 0 1 0 4 0 2 2 0 1 0-4 0",
  top: "M3.5 3.5h13v13h-13zM3.5 9h6v7.5M9.5 12.5h7M12.5 3.5v3",
  undo: "M7 4L3 8l4 4M3 8h9.5a4 4 0 0 1 0 8H9",
};

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @template {HTMLElement} T @param {string} id @param {new () => T} kind */
export function typed(id, kind) {
  const element = byId(id);
  if (!(element instanceof kind)) throw new Error(`#${id} is not a ${kind.name}`);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {Partial<HTMLElementTagNameMap[Tag]>} properties @param {(Node | string)[]} children
 */
export function make(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  Object.assign(element, properties);
  element.append(...children);
  return element;
}

/** @param {HTMLElement} element @param {string} name */
export function setIcon(element, name) {
  if (element.dataset.icon === name && element.firstChild) return;
  const [svg, path] = ["svg", "path"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  svg.setAttribute("viewBox", "0 0 20 20");
  path.setAttribute("d", ICONS[/** @type {keyof typeof ICONS} */ (name)]);
  svg.append(path);
  element.dataset.icon = name;
  element.replaceChildren(svg);
}

/** @param {string} icon @param {string} title @param {() => void} onclick */
export function iconButton(icon, title, onclick) {
  const button = make("button", { title, onclick });
  setIcon(button, icon);
  return button;
}

/** @param {string} colour */
export function colourDot(colour) {
  const dot = make("span", { className: "dot" });
  dot.style.setProperty("--colour", colour);
  return dot;
}

/** Leaves the same text alone, so that it stays selected and is not read out again. @param {HTMLElement} element @param {string} text */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** Rebuilds the children only if `facts` differ from last time, since a new button loses a press. @param {HTMLElement} element @param {unknown} facts @param {() => (Node | string)[]} build */
export function fill(element, facts, build) {
  const key = JSON.stringify(facts);
  if (filledFrom.get(element) !== key) element.replaceChildren(...build());
  filledFrom.set(element, key);
}

/** @type {WeakMap<HTMLElement, string>} */
const filledFrom = new WeakMap();

/** @param {number} count @param {string} noun */
export function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/** The number key of the class in this place of the list. @param {number} place */
export function keyOfClass(place) {
  return "1234567890"[place] ?? "";
}
