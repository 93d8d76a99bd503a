"""Draws points as a viewer does: round splats, a depth buffer and eye-dome lighting."""

from itertools import product

import numpy as np
from scipy.ndimage import distance_transform_edt

from fewclick.core.arrays import Array, Floats, Ints, Mask, finite_rows
from fewclick.report.framing import ceiling_cut, facing_turn, sample, without_strays

_ELEVATION_RAD = np.radians(47)
_OVERSAMPLING = 2
_MOST_RADIUS_PX = 7.0
_GAP_RADIUS_PX = 14
_EMPTY = np.iinfo(np.int64).max


class View:
    """An oblique parallel view of N × 3 points in metres, at least one of them finite. Drawn once, painted often."""

    def __init__(self, xyz_m: Floats, width_px: int, most_height_px: int) -> None:
        shown = _in_frame(xyz_m)
        self._origin = xyz_m[shown[0]]
        local = xyz_m[shown] - self._origin
        self._axes = _camera_axes(facing_turn(local))
        camera = self._axes @ local.T
        low, high = camera.min(axis=1), camera.max(axis=1)
        span, margin_px = np.maximum(high - low, 1e-6), 2 * _MOST_RADIUS_PX
        self._px_per_m = min((width_px - margin_px) / span[0], (most_height_px - margin_px) / span[1])
        self.width_px, self.height_px = width_px, round(span[1] * self._px_per_m + margin_px)
        self._shift_px = (self.width_px / 2, self.height_px / 2, 0) - (low + high) / 2 * self._px_per_m
        x, y, depth = (camera * self._px_per_m + self._shift_px[:, None]) * _OVERSAMPLING
        nearest = _splat(x, y, depth, (self.height_px * _OVERSAMPLING, self.width_px * _OVERSAMPLING))
        nearest, gap_light = _close_gaps(nearest)
        self._covered = nearest >= 0
        self._light = (gap_light * _eye_dome(depth[nearest], self._covered))[self._covered]
        self.points: Ints = shown[nearest[self._covered]]
        """The point that each covered sample shows. Only these need a colour."""

    def project(self, xyz_m: Floats) -> Floats:
        """N × 2 pixels, right and down."""
        return np.asarray((xyz_m - self._origin) @ self._axes.T * self._px_per_m + self._shift_px)[:, :2]

    def paint(self, rgb: Floats) -> Array:
        """A height × width × 3 image of bytes on white, from a colour of 0 to 1 for each of `points`."""
        image = np.ones((*self._covered.shape, 3), np.float32)
        image[self._covered] = np.minimum(rgb * self._light[:, None], 1)
        image = np.mean([image[y::_OVERSAMPLING, x::_OVERSAMPLING] for y, x in np.ndindex(2 * (_OVERSAMPLING,))], 0)
        # The eye misses the lowest bits in so grainy an image, and they compress badly.
        return np.asarray(np.round(image * 32) * (255 / 32), np.uint8)


def _in_frame(xyz_m: Floats) -> Ints:
    """The points that have a position, and are neither strays nor a room's lid."""
    inside = finite_rows(xyz_m)
    for values, low, high in zip(xyz_m.T, *without_strays(xyz_m[sample(np.flatnonzero(inside))]), strict=True):
        inside &= (values >= low) & (values <= high)
    return np.flatnonzero(inside & (xyz_m[:, 2] < ceiling_cut(xyz_m[sample(np.flatnonzero(inside))])))


def _camera_axes(turn: float) -> Floats:
    """Rows: right, down and away."""
    ahead, up = np.array([-np.sin(turn), np.cos(turn), 0]), np.array([0, 0, 1])
    away = ahead * np.cos(_ELEVATION_RAD) - up * np.sin(_ELEVATION_RAD)
    right = np.cross(ahead, up)
    return np.array([right, np.cross(away, right), away])


def _splat(x: Floats, y: Floats, depth: Floats, shape: tuple[int, int]) -> Ints:
    """The nearest point at each pixel, or −1. Splats are just wide enough to close the gaps between points."""
    # With depth above the point number in one integer, a minimum is a depth test.
    keys = ((depth - depth.min()) * 256).astype(np.int64) << 32 | np.arange(len(x))
    centres = np.full(shape, _EMPTY)
    np.minimum.at(centres.ravel(), y.astype(np.int64) * shape[1] + x.astype(np.int64), keys)
    rows, columns = np.nonzero(centres != _EMPTY)
    area_px = 16**2 * np.count_nonzero(np.bincount(rows // 16 * shape[1] + columns // 16))
    radius_px = float(np.clip(0.95 * np.sqrt(area_px / len(rows)), 1.5, _MOST_RADIUS_PX))
    nearest, reach = centres.copy(), range(-int(radius_px), int(radius_px) + 1)
    for offset in product(reach, reach):
        if np.hypot(*offset) <= radius_px:
            np.minimum(nearest, np.roll(centres, offset, (0, 1)), out=nearest)
    return np.where(nearest == _EMPTY, -1, nearest & 0xFFFFFFFF)


def _close_gaps(nearest: Ints) -> tuple[Ints, Floats]:
    """Fills the gaps in sparse walls from the closest splat, in shade, where the page would otherwise glare through."""
    distance, source = distance_transform_edt(
        np.pad(nearest < 0, _GAP_RADIUS_PX, constant_values=True), return_indices=True
    )
    crop = np.s_[..., _GAP_RADIUS_PX:-_GAP_RADIUS_PX, _GAP_RADIUS_PX:-_GAP_RADIUS_PX]
    enclosed = distance_transform_edt(distance <= _GAP_RADIUS_PX)[crop] > _GAP_RADIUS_PX
    filled = np.where(enclosed, nearest[tuple(source[crop] - _GAP_RADIUS_PX)], nearest)
    return filled, np.maximum(1 - 0.07 * distance[crop], 0.68)


def _eye_dome(depth_px: Floats, covered: Mask) -> Floats:
    """Darkens each pixel by how far it lies behind its neighbours, which shows shape without normals."""
    depth = np.where(covered, depth_px, depth_px.max()).astype(np.float32)
    shade = np.zeros_like(depth)
    for step, axis in product((1, 3, 7), (0, 1)):
        # Opposite neighbours cancel on a plane, so that level ground keeps its colour.
        rise = sum(np.clip(depth - np.roll(depth, way, axis), -2 * step, 12 * step) for way in (step, -step))
        shade += np.maximum(rise, 0) / step
    # A little light from the left tells one slope of a roof from the next.
    facing_left = np.clip((np.roll(depth, 3, 1) - np.roll(depth, -3, 1)) / 6, -0.8, 0.8)
    return np.asarray((0.4 + 0.6 * np.exp(-0.03 * shade)) * (1 + 0.2 * facing_left))
