// The bar over the picture, its settings, the legend and the position under the cursor.

import { RAMPS } from "../viewer/shaders.js";
import { dot } from "../viewer/vectors.js";
import { byId, make, setText, typed } from "./dom.js";

/** @typedef {import("../viewer/viewer.js").Viewer} Viewer */

/** @param {Viewer} viewer */
export function lookFromTop(viewer) {
  viewer.fly(viewer.goal.focusedOn(centreOf(viewer)).with({ turn: 0, pitch: Math.PI / 2, parallel: true }));
}

/** Along the nearest side of the scan; if it already does, along the next. @param {Viewer} viewer */
export function lookFromSide(viewer) {
  const { turn, pitch } = viewer.goal.pose;
  const quarter = Math.PI / 2;
  const squared = quarter * (Math.round(turn / quarter) + (pitch === 0 ? 1 : 0));
  viewer.fly(viewer.goal.focusedOn(centreOf(viewer)).with({ turn: squared, pitch: 0, parallel: true }));
}

/** @param {Viewer} viewer */
export function togglePerspective(viewer) {
  viewer.move(viewer.goal.focusedOn(centreOf(viewer)).with({ parallel: !viewer.goal.pose.parallel }));
}

/** @param {Viewer} viewer */
export function centreOf(viewer) {
  return viewer.pivot(viewer.camera.pose.width / 2, viewer.camera.pose.height / 2);
}

/** @param {import("../session.js").Session} session @param {import("../stage.js").Stage} stage */
export function displayPanel(session, stage) {
  const { viewer } = stage;
  const colourings = [...byId("colourings").querySelectorAll("button")];
  const [size, lighting, perspective] = ["point-size", "lighting", "perspective"].map((id) =>
    typed(id, HTMLInputElement),
  );
  const [up, units] = ["up", "units"].map((id) => typed(id, HTMLSelectElement));
  for (const button of colourings)
    button.onclick = () => session.set({ colouring: /** @type {Colouring} */ (button.value) });
  byId("overview").onclick = () => viewer.fly(viewer.overview());
  byId("top").onclick = () => lookFromTop(viewer);
  byId("side").onclick = () => lookFromSide(viewer);
  byId("objects").onclick = () => session.set({ showsObjects: !session.showsObjects });
  size.oninput = () => session.set({ pointSize: 2 ** Number(size.value) });
  lighting.oninput = () => session.set({ lighting: Number(lighting.value) });
  perspective.onchange = () => togglePerspective(viewer);
  up.onchange = units.onchange = () => {
    session.edit({ kind: "axes", up: up.value, units: units.value || null });
    session.stopAsking();
  };

  stage.onAim = () => {
    const { about, aim } = stage;
    perspective.checked = !viewer.goal.pose.parallel;
    const parts =
      about && aim
        ? about.to_scan.map((row, axis) => {
            const decimals = 2 - Math.min(0, Math.floor(Math.log10(Math.hypot(...row))));
            return `${"xyz"[axis]} ${(about.origin[axis] + dot(row, aim.at)).toFixed(decimals)}`;
          })
        : [];
    setText(byId("position"), parts.join("   "));
  };

  session.listen(() => {
    const { axes } = session.state;
    for (const button of colourings) {
      button.ariaPressed = String(button.value === stage.colouring);
      button.disabled = !stage.offers(/** @type {Colouring} */ (button.value));
    }
    byId("objects").ariaPressed = String(session.showsObjects);
    size.value = String(Math.log2(session.pointSize));
    lighting.value = String(session.lighting);
    if (axes.units && ![...units.options].some((option) => option.value === axes.units))
      units.add(make("option", {}, axes.units));
    if (!session.outbox.letters.length) [up.value, units.value] = [axes.up, axes.units ?? ""];
    showLegend(stage.colouring, stage.about);
  });
}

/** @param {Colouring} colouring @param {About | undefined} about */
function showLegend(colouring, about) {
  const legend = byId("legend");
  legend.hidden = true;
  if (!about || (colouring !== "height" && colouring !== "entropy")) return;
  const [low, bar, high] = /** @type {HTMLElement[]} */ ([...legend.children]);
  const ends = colouring === "entropy" ? ["sure", "unsure"] : about.heights.map((own) => heightText(about, own));
  legend.hidden = false;
  bar.style.background = `linear-gradient(90deg, ${RAMPS[colouring]})`;
  setText(low, ends[0]);
  setText(high, ends[1]);
}

/** @param {About} about @param {number} height As drawn. */
export function heightText(about, height) {
  return `${(about.origin_height + height).toFixed(about.high[2] - about.low[2] < 10 ? 2 : 1)} m`;
}
