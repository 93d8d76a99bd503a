// Level of detail: how many of each block's points a view deserves.

import { corners } from "./vectors.js";

const WANTED_SPACING_PX = 0.8;
const LEAST_POINTS = 64;

/**
 * For each block, the number of points that would lie closely enough on the screen; 0 if it is out of sight.
 * @param {About} about @param {import("./camera.js").Camera} camera @param {[number, number] | null} slice
 */
export function appetites(about, camera, slice) {
  const { width, height } = camera.pose;
  return about.blocks.map(({ low, high, points, spacing }) => {
    if (slice && (low[2] > slice[1] || high[2] < slice[0])) return 0;
    const views = corners(low, high).map((corner) => camera.view(corner));
    const beside = (/** @type {number} */ axis, /** @type {number} */ pixels) =>
      [1, -1].some((side) => views.every((view) => side * view[axis] > (pixels / 2 + 20) * camera.pixelSize(view[2])));
    const depths = views.map((view) => view[2]);
    const [near, far] = [camera.pixelSize(Math.min(...depths)), camera.pixelSize(Math.max(...depths))];
    if (far <= 0 || beside(0, width) || beside(1, height)) return 0;
    const pixelSize = Math.max(0.75 * near + 0.25 * far, Math.min(far, camera.pixelSize(0)) / 4);
    return points * (spacing / pixelSize / WANTED_SPACING_PX) ** 2;
  });
}

/**
 * Counts in proportion to `wanted`, none above its `limits`, and at most about `budget` in all.
 * @param {number[]} wanted @param {number[]} limits @param {number} budget
 */
export function ration(wanted, limits, budget) {
  const counts = (/** @type {number} */ share) =>
    wanted.map((own, block) => (own ? Math.min(limits[block], Math.ceil(Math.max(own * share, LEAST_POINTS))) : 0));
  if (sum(counts(1)) <= budget) return counts(1);
  let [low, high] = [-40, 0];
  while (high - low > 0.02) {
    const middle = (low + high) / 2;
    if (sum(counts(2 ** middle)) > budget) high = middle;
    else low = middle;
  }
  return counts(2 ** low);
}

/** @param {number[]} numbers */
export function sum(numbers) {
  return numbers.reduce((total, number) => total + number, 0);
}
