"""A generated village, scanned from the air, with the truth in its classification."""

from itertools import pairwise, product
from typing import Any

import numpy as np

from fewclick.core.arrays import Array
from fewclick.core.classes import Classes
from fewclick.core.cloud import Cloud
from fewclick.core.errors import InputError
from fewclick.datasets.survey import Material, Survey

# Wires have their ASPRS code. Cars have none, and take the first free code that every LAS format can hold.
_GROUND, _VEGETATION, _BUILDING, _POWER_LINE, _CAR = _CODES = (2, 5, 6, 14, 23)
VILLAGE_CLASSES = Classes(
    _CODES,
    ("ground", "vegetation", "building", "power line", "car"),
    ("#d9cba8", "#1f9e77", "#d9601c", "#4b2a85", "#3fa7f0"),
)

_ORIGIN_M = (1_352_400.0, 6_218_700.0, 142.0)
_PLOT_M, _STREETS_APART_M, _PLOTS_IN_BLOCK, _GARDEN_END_M = 15.0, 96.0, 7, 27.0
_ASPHALT, _PAVING, _GRASS = (128, 128, 132), (176, 170, 160), (112, 138, 78)
_CROPS = np.array([(196, 178, 118), (146, 118, 90), (126, 150, 80), (170, 168, 104)])
_ROOFS = np.array([_ASPHALT, (178, 106, 80), (102, 104, 112), (156, 98, 78), _PAVING])
_PAINTS = np.array([(232, 232, 232), _ASPHALT, (56, 58, 64), (168, 48, 44), (58, 88, 146)])


def generate_village(seed: int = 0, size_m: float = 80.0, points_per_m2: float = 20.0) -> Cloud:
    """A square tile in map coordinates. `points_per_m2` counts first returns. From 30 m up it has every class."""
    if not (0 < size_m < np.inf and 0 < points_per_m2 < np.inf):
        raise InputError(f"a village needs a positive size and density, not {size_m} m and {points_per_m2} per m²")
    village = _Village(Survey(size_m, points_per_m2, np.random.default_rng(seed)))
    village.lay_ground()
    reach_m = 0.75 * size_m
    streets, plots = round(reach_m / _STREETS_APART_M), int(reach_m // _PLOT_M) + 1
    for street in range(-streets, streets + 1):
        north = 1j * street * _STREETS_APART_M
        for plot, side in product(range(-plots, plots + 1), (-1, 1)):
            if plot % _PLOTS_IN_BLOCK != 1:  # there the lane crosses
                village.build_plot(plot * _PLOT_M + north, side)
        village.hang_wires(np.arange(-plots - 2, plots + 2, 2) * _PLOT_M + 7 + north - 3.9j)
    return village.survey.cloud(_ORIGIN_M)


class _Village:
    """Places things by address: metres along the main street + i × metres across it."""

    def __init__(self, survey: Survey) -> None:
        self.survey, self.rng, self.between = survey, survey.rng, survey.rng.uniform
        self.turn = np.exp(1j * self.between(-0.35, 0.35))
        self.bend_m = self.between(4, 7) * self.rng.choice([-1, 1])
        self.waves, self.phases = np.exp(1j * self.between(0, 6.3, 3)) / (24, 15, 8), self.between(0, 6.3, 3)
        self.patches, self.clumps = survey.mottle(2.5), survey.mottle(0.45)

    def locate(self, address: Any) -> tuple[Any, Any]:
        """The plan position of an address, and the street's heading there."""
        phase = address.real / 30
        heading = np.exp(1j * np.arctan(self.bend_m / 30 * np.sin(phase)))
        return (address + 1j * self.bend_m * (1 - np.cos(phase))) * self.turn, heading * self.turn

    def terrain(self, xy: Any) -> Any:
        return np.sin(np.multiply.outer(xy, self.waves).real + self.phases) @ (1.6, 0.7, 0.15)

    def lay_ground(self) -> None:
        turned = self.survey.xy / self.turn
        along, across = turned.real, turned.imag - self.bend_m * (1 - np.cos(turned.real / 30))
        block_m = _PLOTS_IN_BLOCK * _PLOT_M
        to_street = abs(across - _STREETS_APART_M * np.round(across / _STREETS_APART_M))
        to_lane = abs(along - _PLOT_M - block_m * np.round((along - _PLOT_M) / block_m))
        road, paved = (to_street < 3) | (to_lane < 2.3), to_street < 4.4
        field = (to_street > _GARDEN_END_M) & (to_lane > 3.5)
        crop = ((along - _PLOT_M) // 35 + 2 * (across // _STREETS_APART_M) + self.rng.integers(4)).astype(int) % 4
        furrows = field * np.sin(4 * np.where(crop % 2, along, across))
        lawn = _GRASS + np.outer(self.patches, (8, 5, 3))
        rgb = np.select([road[:, None], paved[:, None], field[:, None]], [_ASPHALT, _PAVING, _CROPS[crop]], lawn)
        rgb[(to_street < 0.12) & (along % 6 < 3)] = 225
        rgb *= (1 + 0.04 * furrows + 0.02 * self.clumps + 0.015 * self.patches)[:, None]
        z = self.terrain(self.survey.xy) - 0.12 * road + 0.04 * furrows + 0.015 * self.clumps * ~(road | paved)
        reflectance = np.select([road, paved, field], [0.2, 0.35, 0.35 + 0.05 * crop], 0.5) + 0.02 * self.patches
        self.survey.cover(np.arange(len(z)), z, Material(_GROUND, rgb, reflectance))

    def build_plot(self, gate: complex, side: int) -> None:
        """A house, its drive and its garden. The central plots lack nothing, so that a small tile has every class."""

        def at(along_m: float, back_m: float) -> tuple[Any, Any]:
            return self.locate(gate + along_m + 1j * side * back_m)

        def has(chance: float) -> bool:
            return gate == 0 or self.rng.random() < chance

        if has(0.94):
            centre, heading = at(-1.6, self.between(12.5, 14.5))
            self.build_house(centre, heading * np.exp(1j * self.rng.normal(0, 0.08)))
            drive, _ = self.survey.within(*at(5.4, 9), 1.4 + 4.8j)
            self.survey.cover(drive, self.terrain(self.survey.xy[drive]) + 0.05, Material(_GROUND, _PAVING, 0.35))
            if has(0.5):
                centre, heading = at(5.4, self.between(7.5, 10))
                self.park_car(centre, 1j * heading)
            if has(0.3):
                self.build_roof(*at(5.4, 17), 1.7 + 2.8j, 2.5, 0, False, self.rng.choice(_ROOFS))
        else:
            self.grow_tree(at(self.between(-3, 3), 13)[0], self.between(3.5, 5.5))
        if has(0.45):
            self.park_car(*at(self.between(-4, 1), 2))
        if has(0.65):
            self.grow_hedge(*at(-1.8, 5.4), 5 + 0.55j)
        if has(0.5):
            self.grow_hedge(*at(0, _GARDEN_END_M), 7.5 + 0.8j)
        for along_m in (-4, 4):
            if has(0.65):
                self.grow_tree(at(along_m + self.between(-2, 2), self.between(22, 28))[0], self.between(2, 4.6))
        if has(0.5):
            self.grow_tree(at(-6.5, 7.5)[0], self.between(1.2, 2))
        if self.rng.random() < 0.3:
            self.grow_tree(at(self.between(-7, 7), self.between(32, 46))[0], self.between(3, 5.5))

    def build_house(self, centre: complex, heading: complex) -> None:
        half_m = complex(self.between(4.4, 5.6), self.between(3.2, 4.2))
        heading *= self.rng.choice([1, 1, -1, 1j, -1j])
        style, rgb = self.rng.choice(["gabled", "hipped", "flat"], p=[0.5, 0.32, 0.18]), self.rng.choice(_ROOFS)
        eaves_m, pitch = self.between(3, 6), 0 if style == "flat" else self.between(0.6, 1)
        self.build_roof(centre, heading, half_m, eaves_m, pitch, style == "hipped", rgb)
        if self.rng.random() < 0.5:
            wing = centre + heading * complex(half_m.real - 2.6, 2.8)
            self.build_roof(wing, 1j * heading, 2.9 + 2.3j, eaves_m, pitch, False, rgb)
        chimney, _ = self.survey.within(centre - heading * (1.5 + 0.7j), heading, 0.45 + 0.35j)
        top_z = self.terrain(centre) + eaves_m + pitch * half_m.imag + 0.8
        self.survey.cover(chimney, np.full(len(chimney), top_z), Material(_BUILDING, (120, 92, 80), 0.3))

    def build_roof(
        self, centre: complex, heading: complex, half_m: complex, eaves_m: float, pitch: float, hipped: bool, rgb: Array
    ) -> None:
        pulses, local = self.survey.within(centre, heading, half_m + (0.7 + 0.7j))
        to_end, to_side = half_m.real - abs(local.real), half_m.imag - abs(local.imag)
        to_edge, base_z = np.minimum(to_end, to_side), self.terrain(centre)
        rise_m = pitch * (to_edge if hipped else to_side).clip(0) if pitch else 0.3 * (to_edge < 0.35)
        roof, z = to_edge > 0, base_z + eaves_m + rise_m
        material = Material(_BUILDING, rgb * (1 + 0.025 * self.clumps[pulses[roof], None]), self.between(0.2, 0.5))
        self.survey.cover(pulses[roof], z[roof], material)
        # Some slanted pulses, bound for the ground beside the house, strike its walls instead.
        wall = ~roof & (self.rng.random(len(roof)) < 0.7)
        x, y = half_m.real - 0.25, half_m.imag - 0.25
        xy = centre + heading * (local.real.clip(-x, x) + 1j * local.imag.clip(-y, y))[wall]
        self.survey.echo(xy, self.between(base_z, z[wall]), material, 1, pulses[wall])

    def park_car(self, centre: complex, heading: complex) -> None:
        half_m = complex(self.between(2, 2.4), 0.9)
        pulses, local = self.survey.within(centre, heading * self.rng.choice([-1, 1]), half_m)
        height_m = np.interp(local.real / half_m.real, (-1, -0.85, -0.55, 0.15, 0.5, 1), (0.7, 1, 1.45, 1.45, 1, 0.7))
        z = self.terrain(centre) + height_m * self.between(0.95, 1.2) * (1 - 0.25 * (local.imag / half_m.imag) ** 6)
        rgb = np.where((abs(height_m - 1.22) < 0.2)[:, None], (48, 56, 66), self.rng.choice(_PAINTS))
        self.survey.cover(pulses, z, Material(_CAR, rgb, self.between(0.15, 0.5)))

    def grow_tree(self, centre: complex, radius_m: float) -> None:
        conifer = self.rng.random() < 0.3
        height_m, radius_m = radius_m * self.between(2.5, 3.2), radius_m * (0.7 if conifer else 1)
        pulses, local = self.survey.within(centre, 1, radius_m * (1.3 + 1.3j))
        lobes = np.sin(np.outer(np.angle(local), (2, 3, 5)) + self.between(0, 6.3, 3)) @ (0.08, 0.07, 0.06)
        out = abs(local) / (radius_m * (1 + lobes))
        pulses, out = pulses[out < 1], out[out < 1]
        dome = np.sqrt(1 - out**2)
        top, bottom = (1.15 - out, 0.13) if conifer else (0.58 + 0.42 * dome, 0.58 - 0.33 * dome)
        base_z, rgb = self.terrain(centre), (58, 88, 62) if conifer else (self.between(80, 122), 126, 66)
        rough_m = self.clumps[pulses] * radius_m * (0.04 if conifer else 0.09)
        self.grow_leaves(pulses, base_z + height_m * top + rough_m, base_z + height_m * bottom, rgb)
        trunk_z = base_z + self.between(0.3, height_m / 2, int(height_m / 8 / self.survey.spacing_m))
        self.survey.echo(np.full(len(trunk_z), centre), trunk_z, Material(_VEGETATION, rgb, 0.3), 1)

    def grow_hedge(self, centre: complex, heading: complex, half_m: complex) -> None:
        pulses, local = self.survey.within(centre, heading, half_m)
        base_z = self.terrain(self.survey.xy[pulses])
        height_m = self.between(1.2, 2.2) * (1 - 0.3 * (local.imag / half_m.imag) ** 4) + 0.1 * self.clumps[pulses]
        self.grow_leaves(pulses, base_z + height_m, base_z + 0.3, (84, 116, 66))

    def grow_leaves(self, pulses: Array, top_z: Array, bottom_z: Array, rgb: tuple[float, float, float]) -> None:
        self.survey.photograph(pulses, top_z, np.outer(1 + 0.07 * self.clumps[pulses], rgb))
        z = top_z - self.rng.exponential(0.15, len(pulses))
        for chance in (0.92, 0.7, 0.6, 0.5):
            hit = (z > bottom_z) & (self.rng.random(len(z)) < chance)
            self.survey.echo(self.survey.xy[pulses[hit]], z[hit], Material(_VEGETATION, rgb, 0.45), 0.35)
            z = z - 0.6 - self.rng.exponential(1.1, len(z))  # the sensor cannot part closer returns

    def hang_wires(self, addresses: Array) -> None:
        """Poles and wires are too thin for the orthophoto, so they take the colour of what is below them."""
        metal, per_m = Material(_POWER_LINE, _ASPHALT, 0.15), max(2.5, 0.7 / self.survey.spacing_m)
        poles, headings = self.locate(addresses)
        for pole, heading in zip(poles, headings, strict=True):
            up_m, arm_m = self.between(0.3, 9, round(9 * per_m)), self.between(-1, 1, round(3 * per_m))
            shaft = pole + 0.12 * np.exp(1j * self.between(0, 6.3, len(up_m)))
            self.survey.echo(shaft, self.terrain(pole) + up_m, metal, 0)
            self.survey.echo(pole + 1j * heading * arm_m, np.full(len(arm_m), self.terrain(pole) + 8.6), metal, 0.3)
        for offset_m in (-0.9, 0.9):
            for start, end in pairwise(poles + 1j * headings * offset_m):
                t = self.rng.random(round(abs(end - start) * per_m))
                z = (1 - t) * self.terrain(start) + t * self.terrain(end) + 8.7 - 4.4 * t * (1 - t)
                self.survey.echo(start + t * (end - start), z, metal, 0)
