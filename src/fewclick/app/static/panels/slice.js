// The height slice: two handles, and the range between them. A handle at its end of the track cuts nothing.

import { clamp } from "../viewer/vectors.js";
import { heightText } from "./display.js";
import { byId, setText } from "./dom.js";

const THINNEST = 0.01;

/** @param {import("../session.js").Session} session @param {import("../stage.js").Stage} stage */
export function slicePanel(session, stage) {
  const [panel, track, range] = ["slice", "slice-track", "slice-range"].map(byId);
  const handles = ["slice-low", "slice-high"].map(byId);

  /** @param {number} share */
  function heightAt(share) {
    const [low, high] = [stage.about?.low[2] ?? 0, stage.about?.high[2] ?? 0];
    return low + share * Math.max(high - low, 0.01);
  }

  function shares() {
    return session.slice?.map((own) => clamp((own - heightAt(0)) / (heightAt(1) - heightAt(0)), 0, 1)) ?? [0, 1];
  }

  /** Moves one end, or with no `end` both. @param {number[]} from @param {number} end @param {number} by */
  function shift([low, high], end, by) {
    const step = clamp(by, end === 1 ? low + THINNEST - high : -low, end === 0 ? high - THINNEST - low : 1 - high);
    const [from, to] = [low + (end === 1 ? 0 : step), high + (end === 0 ? 0 : step)];
    /** @type {[number, number]} */
    const slice = [from > 1e-6 ? heightAt(from) : -Infinity, to < 1 - 1e-6 ? heightAt(to) : Infinity];
    session.set({ slice: slice.some(Number.isFinite) ? slice : null });
  }

  for (const part of [...handles, range]) {
    const end = handles.indexOf(part);
    part.onpointerdown = (down) => {
      const from = shares();
      part.setPointerCapture(down.pointerId);
      part.onpointermove = (event) => shift(from, end, (down.clientY - event.clientY) / track.clientHeight);
    };
    part.onlostpointercapture = () => {
      part.onpointermove = null;
      part.blur();
    };
    part.onkeydown = (event) => {
      if (event.key !== "ArrowUp" && event.key !== "ArrowDown") return;
      event.stopPropagation();
      shift(shares(), end, event.key === "ArrowUp" ? 0.02 : -0.02);
    };
  }
  panel.ondblclick = () => session.set({ slice: null });

  session.listen(() => {
    const [{ about }, ends] = [stage, shares()];
    panel.hidden = !about;
    panel.dataset.cut = String(Boolean(session.slice));
    Object.assign(range.style, { bottom: `${100 * ends[0]}%`, top: `${100 - 100 * ends[1]}%` });
    for (const [end, handle] of handles.entries()) {
      handle.style.bottom = `${100 * ends[end]}%`;
      handle.dataset.cut = String(ends[end] !== end);
      handle.ariaValueNow = String(Math.round(100 * ends[end]));
      handle.ariaValueText = about ? heightText(about, heightAt(ends[end])) : "";
      setText(/** @type {HTMLElement} */ (handle.firstElementChild), handle.ariaValueText);
    }
  });
}
