// Puts the page together.

import { classesPanel } from "./panels/classes.js";
import { displayPanel } from "./panels/display.js";
import { setIcon, typed } from "./panels/dom.js";
import { learningPanel } from "./panels/learning.js";
import { messagesPanel, showCurtain } from "./panels/messages.js";
import { promptPanel } from "./panels/prompt.js";
import { scansPanel } from "./panels/scans.js";
import { shortcutsPanel } from "./panels/shortcuts.js";
import { slicePanel } from "./panels/slice.js";
import { Session } from "./session.js";
import { Stage } from "./stage.js";

const PANELS = [
  classesPanel,
  displayPanel,
  learningPanel,
  messagesPanel,
  promptPanel,
  scansPanel,
  shortcutsPanel,
  slicePanel,
];

async function start() {
  for (const element of document.querySelectorAll("[data-icon]")) {
    if (element instanceof HTMLElement) setIcon(element, element.dataset.icon ?? "");
  }
  for (const button of document.querySelectorAll(".closes")) {
    button.addEventListener("click", () => button.closest("dialog")?.close());
  }
  const session = await Session.begin();
  const stage = new Stage(session, typed("points", HTMLCanvasElement), typed("surface", HTMLCanvasElement));
  for (const panel of PANELS) panel(session, stage);
  session.changed();
  Object.assign(window, { fewclick: { session, stage } }); // for the console, the tests and the benchmark
}

start().catch((error) => showCurtain("The page cannot start", error.message));
