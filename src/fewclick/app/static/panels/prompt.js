// The card at the foot of the picture: the question, the chosen click, or the next thing to try.

import { byId, colourDot, counted, fill, keyOfClass, make } from "./dom.js";

/** @typedef {import("../session.js").Session} Session */

/** @param {Session} session @param {import("../stage.js").Stage} stage */
export function promptPanel(session, stage) {
  const card = byId("prompt");
  session.listen(() => {
    const { asking, question, code, showsObjects, graph, state } = session;
    const marker = session.selectedMarker;
    const found = graph && [graph.count, state.has_prior, graph.objects.filter((own) => own.correction).length];
    const facts = [asking, question, code, marker, showsObjects, found, state.classes, Boolean(state.preview?.version)];
    fill(card, facts, () => {
      if (asking) return questionCard(session);
      return marker ? clickCard(session, marker) : showsObjects ? objectsCard(session) : hint(session);
    });
    card.hidden = !card.firstChild || !stage.about;
  });
}

/** @param {string} text @param {string} key @param {() => void} onclick */
function keyButton(text, key, onclick, className = "quiet") {
  return make("button", { className, onclick }, make("span", {}, text), make("kbd", {}, key));
}

/** @param {Class | undefined} own */
function named(own) {
  return own ? [colourDot(own.colour), make("strong", {}, own.name)] : [];
}

/** @param {Session} session */
function questionCard(session) {
  const { question, state } = session;
  const answers = state.classes.map((own, place) => {
    const guessed = own.code === question?.guess;
    const keys = [keyOfClass(place), guessed ? "Enter" : ""].filter(Boolean).map((key) => make("kbd", {}, key));
    const properties = {
      className: guessed ? "guess" : "",
      disabled: !question,
      onclick: () => session.choose(own.code),
    };
    return make("button", properties, colourDot(own.colour), make("span", {}, own.name), ...keys);
  });
  const title = make("strong", {}, question ? "What is this point?" : "Finding the next question…");
  const exits = [keyButton("Skip", "N", () => session.ask()), keyButton("Stop", "Esc", () => session.stopAsking())];
  return [make("div", { className: "heading" }, title, ...exits), make("div", { className: "answers" }, ...answers)];
}

/** @param {Session} session @param {Marker} marker */
function clickCard(session, marker) {
  const likely = session.classOf(marker.likely);
  /** @type {(Node | string)[]} */
  let remark = [". Choose another class to change it, or drag it."];
  if (marker.missed) remark = [", but hits no point."];
  else if (likely) remark = [", but looks like ", ...named(likely), "."];
  return [
    make("p", {}, "This click is ", ...named(session.classOf(marker.code)), ...remark),
    ...(likely ? [keyButton("Change it", "Enter", () => session.changeClick(marker, likely.code), "")] : []),
    keyButton("Delete", "Del", () => session.changeClick(marker, null), ""),
    keyButton("Keep", "Esc", () => session.set({ selected: null })),
  ];
}

/** @param {Session} session */
function objectsCard({ graph, state }) {
  if (!graph) return [state.preview?.version ? "Finding objects…" : "Objects are found once there is a preview."];
  const corrections = graph.objects.filter((own) => own.correction).length;
  const prior = state.has_prior
    ? `The prior would correct ${corrections.toLocaleString("en")}.`
    : "Put a prior.json in the project to see its corrections.";
  return [`${counted(graph.count, "object")}, joined to their neighbours. ${prior}`];
}

/** @param {Session} session */
function hint(session) {
  const { classes } = session.state;
  const own = session.classOf(session.code);
  const line = (/** @type {(Node | string)[]} */ ...parts) => [make("p", {}, ...parts)];
  const next = classes.findIndex((other) => !other.clicks);
  if (!own) return line("Start by naming your classes, on the left. Drag to turn, right-drag to pan, scroll to zoom.");
  if (!own.clicks) return line("Click a point that is ", ...named(own), ".");
  if (classes.length < 2) return line("Now add a second class, on the left.");
  if (!session.isBeginning) return [];
  if (keyOfClass(next))
    return line("Press ", make("kbd", {}, keyOfClass(next)), " for ", ...named(classes[next]), ", and click some.");
  return line("Click where the colours are wrong, or press ", make("kbd", {}, "N"), " to be asked.");
}
