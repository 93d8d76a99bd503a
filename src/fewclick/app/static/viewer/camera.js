// A camera that keeps z up. It never changes: every move gives a new one. Pixels are CSS pixels, right and down.

import { between, clamp, dot, minus, plus } from "./vectors.js";

const FOCAL_HEIGHTS = 1.4;
const LEAST_DISTANCE = 0.02;

/**
 * `turn` is from north, anticlockwise, and `pitch` is down from level. A `parallel` view is as wide as the other
 * would be at the `target`.
 * @typedef {{ target: Vec, distance: number, turn: number, pitch: number, parallel: boolean,
 *   width: number, height: number }} Pose
 */

export class Camera {
  /** @param {Pose} pose */
  constructor(pose) {
    this.pose = pose;
    const [sin, cos, down, level] = [
      Math.sin(pose.turn),
      Math.cos(pose.turn),
      Math.sin(pose.pitch),
      Math.cos(pose.pitch),
    ];
    /** @type {Vec} */
    this.right = [cos, sin, 0];
    /** @type {Vec} */
    this.up = [-sin * down, cos * down, level];
    /** @type {Vec} */
    this.ahead = [-sin * level, cos * level, -down];
    this.focal = FOCAL_HEIGHTS * pose.height;
    this.eye = plus(pose.target, this.ahead, -pose.distance);
  }

  /** @param {Partial<Pose>} changes */
  with(changes) {
    return new Camera({ ...this.pose, ...changes });
  }

  /** Right of, above and beyond the target. @param {Vec} point @returns {Vec} */
  view(point) {
    const offset = minus(point, this.pose.target);
    return [dot(offset, this.right), dot(offset, this.up), dot(offset, this.ahead)];
  }

  /** The inverse of `view`. @param {Vec} view */
  world([right, up, beyond]) {
    return plus(plus(plus(this.pose.target, this.right, right), this.up, up), this.ahead, beyond);
  }

  /** Metres to a pixel, this far beyond the target. Not positive behind the eye. @param {number} beyond */
  pixelSize(beyond) {
    return (this.pose.distance + (this.pose.parallel ? 0 : beyond)) / this.focal;
  }

  /** @param {Vec} point */
  project(point) {
    const [right, up, beyond] = this.view(point);
    const { width, height } = this.pose;
    const size = this.pixelSize(beyond);
    return size > 0 ? { x: width / 2 + right / size, y: height / 2 - up / size, beyond } : null;
  }

  /** The point of this pixel that is as far away as the target. @param {number} x @param {number} y */
  unproject(x, y) {
    const size = this.pixelSize(0);
    return this.world([(x - this.pose.width / 2) * size, (this.pose.height / 2 - y) * size, 0]);
  }

  /** The same picture, with the target as far away as `point`. @param {Vec} point */
  focusedOn(point) {
    const beyond = this.view(point)[2];
    const distance = this.pixelSize(beyond) * this.focal;
    return distance > 0 ? this.with({ target: this.world([0, 0, beyond]), distance }) : this;
  }

  /** `pivot` stays where it is on the screen. @param {Vec} pivot @param {number} turn @param {number} pitch */
  orbited(pivot, turn, pitch) {
    const limited = clamp(this.pose.pitch + pitch, -Math.PI / 2, Math.PI / 2);
    const turned = this.with({ turn: this.pose.turn + turn, pitch: limited });
    return turned.with({ target: plus(this.pose.target, minus(pivot, turned.world(this.view(pivot)))) });
  }

  /** @param {number} x @param {number} y */
  panned(x, y) {
    const size = this.pixelSize(0);
    return this.with({ target: this.world([-x * size, y * size, 0]) });
  }

  /** `pivot` stays where it is on the screen. @param {Vec} pivot @param {number} factor @param {number} farthest */
  zoomed(pivot, factor, farthest) {
    const { target, distance } = this.pose;
    const allowed = clamp(factor, Math.min(1, LEAST_DISTANCE / distance), Math.max(1, farthest / distance));
    return this.with({ target: between(pivot, target, allowed), distance: distance * allowed });
  }

  /** Looking the same way, with all the points in sight. @param {Vec[]} points @returns {Camera} */
  fitted(points) {
    const views = points.map((point) => this.view(point));
    const along = (/** @type {number} */ axis) => views.map((view) => view[axis]);
    const middle = (/** @type {number} */ axis) => (Math.min(...along(axis)) + Math.max(...along(axis))) / 2;
    const centre = /** @type {Vec} */ ([0, 1, 2].map(middle));
    const { width, height, parallel } = this.pose;
    const needed = views.map((view) => {
      const [right, up, beyond] = minus(view, centre);
      return (
        this.focal * Math.max(Math.abs(right) / (0.45 * width), Math.abs(up) / (0.42 * height)) -
        (parallel ? 0 : beyond)
      );
    });
    const distance = Math.max(...needed);
    const camera = this.with({ target: this.world(centre), distance: distance > LEAST_DISTANCE ? distance : 1 });
    const rows = points.map((point) => camera.project(point)?.y ?? height / 2);
    return camera.panned(0, (height - Math.min(...rows) - Math.max(...rows)) / 2);
  }

  /** Part of the way to `goal`, rising on a long way so that the user sees where it leads. @param {Camera} goal @param {number} share */
  towards(goal, share) {
    const [from, to] = [this.pose, goal.pose];
    const turn = to.turn - from.turn - 2 * Math.PI * Math.round((to.turn - from.turn) / (2 * Math.PI));
    const rise = Math.max(0, Math.hypot(...minus(to.target, from.target)) - Math.max(from.distance, to.distance) / 2);
    return goal.with({
      target: between(from.target, to.target, share),
      distance: from.distance * (to.distance / from.distance) ** share + 2 * rise * share * (1 - share),
      turn: from.turn + turn * share,
      pitch: from.pitch + (to.pitch - from.pitch) * share,
    });
  }
}
