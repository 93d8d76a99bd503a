// The mouse, pen and fingers on the picture: turning, panning and zooming, and what is not one of those.

const DRAG_PX = 4;
const RADIANS_PER_PX = 0.006;
const WHEEL_PAUSE_MS = 400;

/**
 * `grab` may claim a drag that starts at a pixel, by returning what to do as it goes and when it ends.
 * @typedef {{ x: number, y: number }} Pixel
 * @typedef {{ move: (to: Pixel) => void, end: (at: Pixel | null) => void }} Drag
 * @typedef {{ tap: (at: Pixel, button: number) => void, grab: (at: Pixel) => Drag | null,
 *   hover: (at: Pixel | null) => void, pivot: (at: Vec | null) => void }} Hands
 */

/** @param {HTMLElement} surface @param {import("./viewer.js").Viewer} viewer @param {Hands} hands */
export function followGestures(surface, viewer, hands) {
  /** @type {Map<number, Pixel>} */
  const pointers = new Map();
  /** @type {{ start: Pixel, button: number, pans: boolean, drag: Drag | null } | null} */
  let press = null;
  /** @type {{ at: Pixel, pivot: Vec, time: number } | null} */
  let wheel = null;

  /** @param {MouseEvent} event */
  function pixelOf(event) {
    const { left, top } = surface.getBoundingClientRect();
    return { x: event.clientX - left, y: event.clientY - top };
  }

  /** @param {Vec} pivot @param {number} factor */
  function zoom(pivot, factor) {
    viewer.move(viewer.camera.focusedOn(pivot).zoomed(pivot, factor, viewer.farthest));
  }

  /** @param {Pixel} start @param {boolean} pans @returns {Drag} */
  function navigate(start, pans) {
    const hit = viewer.pick(start.x, start.y, 40);
    const { width, height } = viewer.camera.pose;
    const pivot = hit?.at ?? viewer.pivot(width / 2, height / 2);
    let last = start;
    hands.pivot(pans ? null : pivot);
    return {
      move(to) {
        const [camera, x, y] = [viewer.camera.focusedOn(pivot), to.x - last.x, to.y - last.y];
        viewer.move(pans ? camera.panned(x, y) : camera.orbited(pivot, -x * RADIANS_PER_PX, y * RADIANS_PER_PX));
        last = to;
      },
      end: () => hands.pivot(null),
    };
  }

  /** @param {Pixel} from @param {Pixel} to @param {Pixel} other */
  function pinch(from, to, other) {
    viewer.move(viewer.camera.panned((to.x - from.x) / 2, (to.y - from.y) / 2));
    zoom(
      viewer.camera.unproject((to.x + other.x) / 2, (to.y + other.y) / 2),
      (apart(from, other) + 1) / (apart(to, other) + 1),
    );
  }

  /** @param {PointerEvent} event */
  function release(event) {
    const at = event.type === "pointerup" ? pixelOf(event) : null;
    if (press?.drag) press.drag.end(at);
    else if (press && at) hands.tap(press.start, press.button);
    pointers.delete(event.pointerId);
    press = null;
  }

  surface.addEventListener("pointerdown", (event) => {
    const start = pixelOf(event);
    surface.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, start);
    press?.drag?.end(null);
    const button = event.ctrlKey ? 2 : event.button;
    press = pointers.size > 1 ? null : { start, button, pans: button > 0 || event.shiftKey, drag: null };
  });
  surface.addEventListener("pointermove", (event) => {
    const [at, from] = [pixelOf(event), pointers.get(event.pointerId)];
    if (!from) return hands.hover(at);
    pointers.set(event.pointerId, at);
    const other = [...pointers.values()].find((own) => own !== at);
    if (other) return pinch(from, at, other);
    if (press && !press.drag && apart(at, press.start) > DRAG_PX) {
      hands.hover(null);
      press.drag = (!press.pans && hands.grab(press.start)) || navigate(press.start, press.pans);
    }
    press?.drag?.move(at);
  });
  surface.addEventListener("pointerup", release);
  surface.addEventListener("pointercancel", release);
  surface.addEventListener("pointerleave", () => hands.hover(null));
  surface.addEventListener("contextmenu", (event) => event.preventDefault());
  surface.addEventListener(
    "wheel",
    (event) => {
      event.preventDefault();
      const at = pixelOf(event);
      const same = wheel && apart(at, wheel.at) < DRAG_PX && event.timeStamp < wheel.time + WHEEL_PAUSE_MS;
      wheel = { ...(same && wheel ? wheel : { at, pivot: viewer.pivot(at.x, at.y) }), time: event.timeStamp };
      // A pinch on a touchpad comes as small turns of the wheel with Ctrl held.
      const pixels = event.deltaY * (event.deltaMode ? 35 : 1) * (event.ctrlKey ? 5 : 1);
      zoom(wheel.pivot, Math.exp(0.0018 * Math.max(-300, Math.min(pixels, 300))));
    },
    { passive: false },
  );
}

/** @param {Pixel} a @param {Pixel} b */
export function apart(a, b) {
  return Math.hypot(a.x - b.x, a.y - b.y);
}
