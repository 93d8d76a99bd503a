/** `a` + `factor` × `b`. @param {Vec} a @param {Vec} b @returns {Vec} */
export function plus(a, b, factor = 1) {
  return [a[0] + factor * b[0], a[1] + factor * b[1], a[2] + factor * b[2]];
}

/** @param {Vec} a @param {Vec} b */
export function minus(a, b) {
  return plus(a, b, -1);
}

/** @param {Vec} a @param {Vec} b */
export function dot(a, b) {
  return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

/** @param {Vec} a @param {Vec} b @param {number} share */
export function between(a, b, share) {
  return plus(a, minus(b, a), share);
}

/** @param {number} value @param {number} low @param {number} high */
export function clamp(value, low, high) {
  return Math.min(Math.max(value, low), high);
}

/** Corner `i` is high in x if `i & 1`, in y if `i & 2` and in z if `i & 4`. @param {Vec} low @param {Vec} high */
export function corners(low, high) {
  /** @type {(i: number) => Vec} */
  const corner = (i) => [(i & 1 ? high : low)[0], (i & 2 ? high : low)[1], (i & 4 ? high : low)[2]];
  return [0, 1, 2, 3, 4, 5, 6, 7].map(corner);
}
