// How the preview is doing; questions, doubts, Train and Export.

import { byId, counted, fill, make, setText, typed } from "./dom.js";

/** @typedef {import("../session.js").Session} Session */

const TITLES = {
  train: { running: "Training", done: "Trained", failed: "Training failed", cancelled: "Training cancelled" },
  export: { running: "Exporting", done: "Exported", failed: "Export failed", cancelled: "Export cancelled" },
};

/** @param {Session} session @param {import("../stage.js").Stage} stage */
export function learningPanel(session, stage) {
  const dialog = typed("export-dialog", HTMLDialogElement);
  const cards = [jobCard(session, "train"), jobCard(session, "export")];

  /** @param {object} values */
  async function start(values) {
    await session.outbox.send();
    await session.request("start", values);
  }

  byId("ask").onclick = () => session.ask();
  byId("doubts").onclick = () => stage.nextDoubt();
  byId("train").onclick = () => start({ name: "train" });
  byId("export").onclick = () => dialog.showModal();
  byId("export-start").onclick = () => {
    const [confidence, corrected] = ["export-confidence", "export-corrected"].map(
      (id) => typed(id, HTMLInputElement).checked,
    );
    start({ name: "export", confidence, corrected });
  };

  session.listen(() => {
    const { jobs, preview } = session.state;
    const [mood, text] = progressOf(session);
    byId("progress").dataset.mood = mood;
    setText(byId("progress"), text);
    const doubts = (preview?.doubts.length ?? 0) + (preview?.misses.length ?? 0);
    byId("doubts").hidden = !doubts;
    fill(byId("doubts"), doubts, () => [`${counted(doubts, "click")} to check`, make("kbd", {}, "D")]);
    typed("ask", HTMLButtonElement).disabled = !preview?.version;
    for (const name of /** @type {const} */ (["train", "export"])) {
      typed(name, HTMLButtonElement).disabled = !session.canLearn || jobs[name]?.state === "running";
    }
    for (const show of cards) show();
    describeExport(session.state);
  });
}

/** @param {State} state */
function describeExport({ scans, classes, trained, export_folder, has_prior }) {
  const what = scans.length > 1 ? `each of the ${counted(scans.length, "scan")}` : "the scan";
  const codes = classes.filter((own) => own.clicks).map((own) => `${own.code} for ${own.name}`);
  const model = trained?.fits
    ? `It uses the trained network${trained.current ? "" : ", with all the clicks that you have made since"}.`
    : `It uses the quick model of the preview. Train${trained ? " again" : ""} first for the best result.`;
  setText(byId("export-what"), `Writes a copy of ${what}, with every point's class and nothing else changed, to:`);
  setText(byId("export-folder"), export_folder);
  setText(byId("export-codes"), `The codes are ${codes.join(", ")}. The pencil beside a class changes its code.`);
  setText(byId("export-model"), model);
  byId("export-prior").hidden = !has_prior;
}

/** @param {Session} session @returns {["good" | "busy" | "bad" | "", string]} */
function progressOf({ state: { preview, trained, opening }, canLearn }) {
  if (opening.error) return ["", "There is no preview of this scan."];
  if (preview?.error) return ["bad", preview.error];
  if (preview?.compiling) return ["busy", "Compiling for this machine, this once. Go on clicking."];
  if (!preview?.described) return ["busy", "Studying the scan's shapes. You can click already."];
  if (preview.described < 1)
    return ["busy", `Studying the scan's shapes: ${Math.floor(100 * preview.described)}%. Go on clicking.`];
  if (!canLearn) return ["", "The preview begins once two classes have a click."];
  if (preview.unread_scans)
    return ["busy", `Learning from the clicks in ${counted(preview.unread_scans, "more scan")}.`];
  const model = preview.network ? "Trained preview" : "Quick preview";
  const [found, tested] = preview.held_out ?? [];
  const test = tested ? `${found} of ${tested} clicks are predicted rightly from the others.` : "Go on clicking.";
  const mood = preview.settled ? "good" : "busy";
  return [mood, `${model}. ${trained && !trained.fits ? "The classes or axes have changed: train again." : test}`];
}

/** Returns what brings it up to date. @param {Session} session @param {"train" | "export"} name */
function jobCard(session, name) {
  const [title, button, bar, text] = [make("strong"), make("button"), make("progress"), make("small")];
  const card = make("div", { className: "job", id: `${name}-job`, role: "status" }, title, button, bar, text);
  let dismissed = 0;
  byId("jobs").append(card);
  button.onclick = () => {
    const job = session.state.jobs[name];
    if (job?.state === "running") return session.request("cancel", { name });
    dismissed = job?.began ?? 0;
    session.changed();
  };
  return () => {
    const job = session.state.jobs[name];
    card.hidden = !job || job.began === dismissed;
    if (!job) return;
    const running = job.state === "running";
    const lines = running ? [job.task + timeLeft(job.seconds_left)] : [job.message, ...(job.notes ?? [])];
    card.dataset.state = job.state;
    Object.assign(bar, { hidden: !running, value: job.done });
    setText(title, TITLES[name][job.state]);
    setText(button, running ? "Cancel" : "Close");
    setText(text, lines.filter(Boolean).join("\n"));
  };
}

/** @param {number | null | undefined} seconds */
function timeLeft(seconds) {
  if (!seconds) return "…";
  return `: about ${seconds < 90 ? `${5 * Math.ceil(seconds / 5)} s` : `${Math.round(seconds / 60)} min`} left`;
}
