"""A simulated airborne survey: laser pulses from above, coloured by an orthophoto."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import gaussian_filter

from fewclick.core.arrays import Array, Floats, Ints
from fewclick.core.cloud import Cloud

_MOST_RETURNS = 5
_NOISE_M = 0.025
_SUN_SLOPE = 1.0
_LONGEST_SHADOW_M = 14.0


class Material(NamedTuple):
    code: int
    rgb: ArrayLike  # 0 to 255
    reflectance: float | Floats  # 0 to 1


class Survey:
    """One pulse in each cell of a square centred on 0. Plan positions are complex, x + iy, so turning is a product.

    Objects `cover` pulses with a hard surface or add an `echo` on the way down; `cloud` keeps what the sensor sees.
    """

    def __init__(self, size_m: float, pulses_per_m2: float, rng: np.random.Generator) -> None:
        self.rng, self.size_m = rng, size_m
        self.side = max(2, round(size_m * pulses_per_m2**0.5))
        self.spacing_m = size_m / self.side
        count = self.side**2
        row, column = np.divmod(np.arange(count), self.side) + rng.random((2, count))
        self.xy: Array = (column + 1j * row) * self.spacing_m - size_m * (0.5 + 0.5j)
        self._z, self._reflectance = np.full(count, -np.inf), np.zeros(count)
        self._codes = np.zeros(count, np.uint8)
        self._photo, self._photo_z = np.zeros((count, 3)), self._z.copy()
        self._echoes: list[tuple[Array, ...]] = []

    def pulse_at(self, xy: Array) -> Ints:
        cell = np.clip((np.stack([xy.imag, xy.real]) + self.size_m / 2) // self.spacing_m, 0, self.side - 1)
        return np.asarray(cell[0] * self.side + cell[1], np.int64)

    def within(self, centre: complex, heading: complex, half_m: complex) -> tuple[Ints, Array]:
        """The pulses in a turned rectangle, and their positions in its frame."""
        corners = self.pulse_at(centre + abs(half_m) * np.array([-1 - 1j, 1 + 1j]))
        rows, columns = (np.arange(first, last + 1) for first, last in np.divmod(corners, self.side))
        pulses = (rows[:, None] * self.side + columns).ravel()
        local = (self.xy[pulses] - centre) / heading
        inside = (abs(local.real) < half_m.real) & (abs(local.imag) < half_m.imag)
        return pulses[inside], local[inside]

    def mottle(self, grain_m: float) -> Floats:
        """Smooth noise of unit spread, one value a pulse."""
        noise = gaussian_filter(self.rng.normal(size=(self.side, self.side)), grain_m / self.spacing_m)
        return np.ravel((noise - noise.mean()) / noise.std())

    def photograph(self, pulses: Ints, z: Floats, rgb: ArrayLike) -> None:
        seen = z >= self._photo_z[pulses]
        self._photo[pulses[seen]] = np.broadcast_to(rgb, (len(pulses), 3))[seen]
        self._photo_z[pulses[seen]] = z[seen]

    def cover(self, pulses: Ints, z: Floats, material: Material) -> None:
        higher = z >= self._z[pulses]
        hit = pulses[higher]
        self._z[hit], self._codes[hit] = z[higher], material.code
        self._reflectance[hit] = np.broadcast_to(material.reflectance, z.shape)[higher]
        self.photograph(pulses, z, material.rgb)

    def echo(self, xy: Array, z: Floats, material: Material, opacity: float, pulses: Ints | None = None) -> None:
        """Returns that each end their pulse with chance `opacity`. A slanted pulse is not the one above its return."""
        pulses = self.pulse_at(xy) if pulses is None else pulses
        ends = self.rng.random(len(z)) < opacity
        seen = (np.maximum(abs(xy.real), abs(xy.imag)) < self.size_m / 2) & (z > self._z[pulses])
        columns = np.broadcast_arrays(pulses, xy, z, np.uint8(material.code), material.reflectance, ends)
        self._echoes.append(tuple(column[seen] for column in columns))

    def cloud(self, origin: tuple[float, float, float]) -> Cloud:
        count = len(self.xy)
        surface = (np.arange(count), self.xy, self._z, self._codes, self._reflectance, np.ones(count, bool))
        pulse, xy, z, codes, reflectance, ends = map(np.concatenate, zip(surface, *self._echoes, strict=True))
        end_z = self._z.copy()
        np.maximum.at(end_z, pulse[ends], z[ends])
        order = np.lexsort((-z, pulse))
        order = order[(z >= end_z[pulse])[order]]
        number = np.arange(len(order)) - np.searchsorted(pulse[order], pulse[order]) + 1
        kept, number = order[number <= _MOST_RETURNS], number[number <= _MOST_RETURNS]
        returns = np.bincount(pulse[kept])[pulse[kept]]
        intensity = reflectance[kept] / returns**0.7 * self.rng.lognormal(0, 0.22, len(kept))
        xyz = np.column_stack([xy.real, xy.imag, z])[kept] + self.rng.normal(0, _NOISE_M, (len(kept), 3))
        return Cloud(
            np.round(xyz + origin, 3),
            rgb=self._orthophoto()[self.pulse_at(xy[kept])],
            intensity=np.clip(4000 * intensity, 1, 65535).astype(np.uint16),
            return_number=number.astype(np.uint8),
            number_of_returns=returns.astype(np.uint8),
            classification=codes[kept],
        )

    def _orthophoto(self) -> Array:
        """One 16-bit colour a pulse, lit from the south-west. Blur bleeds it across edges, as a real one's does."""
        height = self._photo_z.reshape(self.side, self.side)
        shaded_below, step_m = height.copy(), self.spacing_m * 2**0.5
        for step in range(1, min(self.side, round(_LONGEST_SHADOW_M / step_m))):
            behind = shaded_below[step:, step:]
            np.maximum(behind, height[:-step, :-step] - step * step_m * _SUN_SLOPE, out=behind)
        north, east = np.gradient(height, self.spacing_m)
        sun = np.clip(1 + 0.2 * (north + east), 0.75, 1.15)[..., None]
        light = np.where((shaded_below > height + 0.3)[..., None], (0.52, 0.56, 0.66), sun)
        photo = gaussian_filter(self._photo.reshape(light.shape) * light, (0.6, 0.6, 0)).reshape(-1, 3)
        return np.asarray(np.clip(photo * self.rng.normal(1, 0.025, (len(photo), 1)), 0, 255), np.uint16) * 257
