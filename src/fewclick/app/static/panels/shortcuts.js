// The keys, and the list that explains them.

import { COLOURINGS } from "../viewer/shaders.js";
import { clamp } from "../viewer/vectors.js";
import { centreOf, lookFromSide, lookFromTop, togglePerspective } from "./display.js";
import { byId, make, typed } from "./dom.js";

const COMMAND = /Mac|iP/.test(navigator.platform) ? "⌘" : "Ctrl";
const PAN_PX = 60;

/** What it does, the keys as they are shown, and the actions by `event.key`. @typedef {[string, string[], Record<string, () => void>?]} Shortcut */

/** @param {import("../session.js").Session} session @param {import("../stage.js").Stage} stage @returns {Record<string, Shortcut[]>} */
function shortcuts(session, stage) {
  const { viewer } = stage;
  const remove = () => session.changeClick(session.selectedMarker, null);
  const redo = () => session.travel("redo");
  const pan = (/** @type {number} */ x, /** @type {number} */ y) => () =>
    viewer.move(viewer.goal.panned(x * PAN_PX, y * PAN_PX));
  const resize = (/** @type {number} */ by) => () =>
    session.set({ pointSize: clamp(session.pointSize * 2 ** by, 0.25, 4) });
  const zoom = (/** @type {number} */ factor) => () => {
    const pivot = centreOf(viewer);
    viewer.move(viewer.goal.focusedOn(pivot).zoomed(pivot, factor, viewer.farthest));
  };

  function accept() {
    const code = session.question?.guess ?? session.selectedMarker?.likely;
    if (code !== undefined) session.choose(code);
  }

  function leave() {
    session.selected = null;
    session.stopAsking();
  }

  function nextColouring() {
    const offered = COLOURINGS.filter((own) => stage.offers(own));
    session.set({ colouring: offered[(offered.indexOf(stage.colouring) + 1) % offered.length] });
  }

  return {
    Label: [
      ["Choose a class, or answer with it", ["1 … 9", "0"]],
      ["Label a point, or choose a click", ["Click"]],
      ["Move a click", ["Drag it"]],
      ["Delete a click", ["Right-click", "Del"], { delete: remove, backspace: remove }],
      ["Undo", [`${COMMAND} Z`], { "command z": () => session.travel("undo") }],
      ["Redo", [`${COMMAND} Shift Z`], { "command shift z": redo, "command y": redo }],
    ],
    Improve: [
      ["Next question, or skip this one", ["N"], { n: () => session.ask() }],
      ["Accept the guess", ["Enter"], { enter: accept }],
      ["Stop asking, or let go of a click", ["Esc"], { escape: leave }],
      ["Next click to check", ["D"], { d: () => stage.nextDoubt() }],
      [
        "Previous or next scan",
        ["Page Up", "Page Down"],
        { pageup: () => session.open(session.scan - 1), pagedown: () => session.open(session.scan + 1) },
      ],
      ["This list", ["?"], { "?": () => byId("help").click() }],
    ],
    Move: [
      ["Turn about the point under the cursor", ["Drag"]],
      [
        "Pan",
        ["Right-drag", "Shift-drag", "Arrows"],
        { arrowleft: pan(1, 0), arrowright: pan(-1, 0), arrowup: pan(0, 1), arrowdown: pan(0, -1) },
      ],
      ["Zoom", ["Scroll", "+", "−"], { "+": zoom(0.8), "=": zoom(0.8), "-": zoom(1.25) }],
      [
        "Overview, top, side",
        ["F", "T", "S"],
        { f: () => viewer.fly(viewer.overview()), t: () => lookFromTop(viewer), s: () => lookFromSide(viewer) },
      ],
      ["Perspective or parallel", ["P"], { p: () => togglePerspective(viewer) }],
    ],
    Show: [
      ["The scan's own colours", ["Hold Space"], { " ": () => session.peeking || session.set({ peeking: true }) }],
      ["Next colouring", ["C"], { c: nextColouring }],
      [
        "Hide the class, or show only it",
        ["H", "I"],
        { h: () => session.toggleHidden(session.code), i: () => session.isolate(session.code) },
      ],
      ["Objects, and the prior's corrections", ["O"], { o: () => byId("objects").click() }],
      ["Smaller or larger points", ["[", "]"], { "[": resize(-0.25), "]": resize(0.25) }],
    ],
  };
}

/** @param {import("../session.js").Session} session @param {import("../stage.js").Stage} stage */
export function shortcutsPanel(session, stage) {
  /** @type {Record<string, () => void>} */
  const actions = {};
  for (const [title, own] of Object.entries(shortcuts(session, stage))) {
    const rows = own.flatMap(([text, keys]) => [
      make("dt", {}, text),
      make("dd", {}, ...keys.map((key) => make("kbd", {}, key))),
    ]);
    byId("shortcut-lists").append(make("section", {}, make("h3", {}, title), make("dl", {}, ...rows)));
    Object.assign(actions, ...own.map((shortcut) => shortcut[2]));
  }
  byId("help").onclick = () => typed("shortcuts", HTMLDialogElement).showModal();

  addEventListener("keydown", (event) => {
    if (isForAControl(event)) return;
    const key = keyOf(event);
    const own = session.state.classes[classPlaceOf(event)];
    const isTheBrowsers = event.altKey && /^(arrow|[a-z]$)/.test(key);
    const action = own ? () => session.choose(own.code) : !isTheBrowsers && actions[key];
    if (!action) return;
    event.preventDefault();
    if (!(event.repeat && (own || key === "enter" || key === "n"))) action();
  });
  addEventListener("keyup", (event) => event.key === " " && session.set({ peeking: false }));
  addEventListener("blur", () => session.set({ peeking: false }));
  // A button that was clicked, or that a closing box hands the focus back to, must not go on to take Enter and Space.
  for (const box of document.querySelectorAll("dialog, [popover]")) {
    box.addEventListener("toggle", () => box.matches("[open], :popover-open") || releaseButton());
  }
  addEventListener("click", (event) => event.detail && !document.querySelector("dialog[open]") && releaseButton());
}

/** AltGr, which some keyboards need for brackets, arrives as Ctrl and Alt. @param {KeyboardEvent} event */
function holdsCommand(event) {
  return (event.ctrlKey && !event.altKey) || event.metaKey;
}

/** As the table of shortcuts names it. @param {KeyboardEvent} event */
function keyOf(event) {
  const key = event.key.toLowerCase();
  return holdsCommand(event) ? `command ${event.shiftKey ? "shift " : ""}${key}` : key;
}

/** The place in the list of classes that a number key stands for, or −1. @param {KeyboardEvent} event */
function classPlaceOf(event) {
  if (holdsCommand(event) || event.altKey) return -1;
  // By place too, for keyboards whose top row needs Shift to give digits.
  const byPlace = event.shiftKey ? null : /^Digit(\d)$/.exec(event.code);
  const digit = (/^(\d)$/.exec(event.key) ?? byPlace)?.[1];
  return digit ? (Number(digit) + 9) % 10 : -1;
}

function releaseButton() {
  if (document.activeElement instanceof HTMLButtonElement) document.activeElement.blur();
}

/** @param {KeyboardEvent} event */
function isForAControl({ target, key }) {
  if (document.querySelector("dialog[open]") || (key === "Escape" && document.querySelector(":popover-open")))
    return true;
  if (!(target instanceof HTMLElement) || target.closest("[popover]:not(:popover-open)")) return false;
  if (target.matches("select, input:not([type]), [type=search]")) return true;
  return (
    (target.matches("button, input") && /^(Enter| )$/.test(key)) ||
    (target.matches("[type=range]") && key.startsWith("Arrow"))
  );
}
