// Whether all is saved; passing notes and lasting alerts; and what stands in for a scan that is not there.

import { byId, counted, setText } from "./dom.js";

/** @param {import("../session.js").Session} session @param {import("../stage.js").Stage} stage */
export function messagesPanel(session, stage) {
  let timer = 0;
  session.tell = (message, isError = false) => {
    const toast = Object.assign(byId("toast"), { hidden: false, textContent: message });
    toast.dataset.error = String(isError);
    clearTimeout(timer);
    timer = setTimeout(() => Object.assign(toast, { hidden: true }), isError ? 8000 : 2500);
  };

  session.listen(() => {
    const { connection, outbox, state } = session;
    const unsaved = outbox.unsaved.length;
    const waiting = unsaved ? ` The browser keeps your ${counted(unsaved, "unsaved change")} until then.` : "";
    const trouble = {
      lost: `fewclick cannot be reached. Is it still running? This page will carry on when it is back.${waiting}`,
      restarted: `fewclick has been started again. Open the new address that it printed.${waiting}`,
      open: outbox.obstacle ? `Not saved yet; trying again. ${outbox.obstacle}` : state.problem,
    }[connection];
    byId("alert").hidden = !trouble;
    setText(byId("alert"), trouble);
    byId("saved").dataset.mood = trouble ? "bad" : unsaved ? "busy" : "good";
    setText(byId("saved"), unsaved ? (trouble ? `${unsaved} not saved` : "Saving…") : "Saved");

    const { error, task, done } = state.scan === session.scan ? state.opening : {};
    const { name } = state.scans[session.scan];
    if (error) showCurtain(`${name} cannot be opened`, error);
    else if (stage.about) byId("curtain").hidden = true;
    else showCurtain(`Opening ${name}`, `${task ?? "Reading"} the points…`, done ?? 0);
  });
}

/** With no `done`, it tells of a failure. @param {string} title @param {string} text @param {number} [done] */
export function showCurtain(title, text, done) {
  byId("curtain").hidden = false;
  byId("curtain").dataset.failed = String(done === undefined);
  setText(byId("curtain-title"), title);
  setText(byId("curtain-text"), text);
  Object.assign(byId("curtain-progress"), { hidden: done === undefined, value: done ?? 0 });
}
