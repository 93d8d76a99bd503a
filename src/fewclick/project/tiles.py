"""A scan described for the quick model, a tile at a time."""

import pickle
import threading
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fewclick.api.survey import look_at
from fewclick.core.arrays import Floats, Ints
from fewclick.core.classes import Classes
from fewclick.core.errors import InputError
from fewclick.geometry.patches import Patches, build_patches
from fewclick.geometry.scale import two_digits
from fewclick.geometry.scene import Sampling
from fewclick.geometry.signals import shared_signals
from fewclick.geometry.snap import click_reach_m
from fewclick.inference.boxes import Box
from fewclick.inference.mosaic import Mosaic
from fewclick.io.spill import Scratch, Slot
from fewclick.io.streams import Stream
from fewclick.project.contents import Position

_WHOLE_VOXELS, _TILE_VOXELS = 1_300_000, 700_000
_TILES_IN_MEMORY = 3


@dataclass(frozen=True)
class Tile:
    """The `patches` cover a margin too. The rest is of the tile's own points: `offsets_m` is 3 × N, from `corner_m`."""

    patches: Patches
    rows: Ints
    patch_of_point: Ints
    corner_m: Floats
    offsets_m: Floats

    def positions_m(self, points: Ints | slice = slice(None)) -> Floats:
        return np.add(self.offsets_m[:, points].T, self.corner_m, order="C")

    def nearest(self, xyz_m: Floats, within_m: float) -> int | None:
        offset = (xyz_m - self.corner_m).astype(np.float32)
        near = np.flatnonzero(np.abs(self.offsets_m[0] - offset[0]) <= within_m)
        squared = ((self.offsets_m[:, near].T - offset) ** 2).sum(axis=1)
        return int(near[squared.argmin()]) if (squared <= within_m**2).any() else None

    def middle(self, patch: int) -> int:
        """The point nearest to the centre of a patch."""
        points = np.flatnonzero(self.patch_of_point == patch)
        offsets = self.offsets_m[:, points]
        return int(points[((offsets - offsets.mean(axis=1, keepdims=True)) ** 2).sum(axis=0).argmin()])


@dataclass(frozen=True)
class Place:
    """Where a click is, and what its patch looks like."""

    tile: int
    point: int
    patch: int
    features: Floats


class TiledScan:
    """One thread may `build` while another reads. Of many tiles, only the last few that were used stay in memory."""

    def __init__(self, stream: Stream, sampling: Sampling, classes: Classes, near: Path) -> None:
        self.points, self.sampling = stream.points, sampling
        self._mosaic = Mosaic(sampling, classes, stream.points, Scratch(near))
        self._mosaic.add(stream)
        is_small = self._mosaic.voxels_in(Box()) <= _WHOLE_VOXELS
        self._boxes, self._frame = self._mosaic.tiles(_WHOLE_VOXELS if is_small else _TILE_VOXELS), stream.frame
        self.patch_counts: dict[int, int] = {}
        """Of the tiles that are built."""
        self.learned: dict[tuple[int, str], Floats] = {}
        """A network's probabilities, by tile and the digest of its model."""
        self._slots: dict[int, Slot] = {}
        self._held: dict[int, Tile] = {}
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._boxes)

    def in_metres(self, xyz: Position) -> Floats:
        metres: Floats = self._frame.in_metres(np.array([xyz]))[0]
        return metres

    def nearest_first(self, xyz_m: Floats | None) -> list[int]:
        """The tiles, starting with the one that holds this position."""
        if xyz_m is None or len(self) < 2:
            return list(range(len(self)))
        plan = self._mosaic.in_voxels(xyz_m[None])
        away = [
            np.linalg.norm(plan[0, :2] - plan[0, :2].clip(box.low, box.high)) - box.holds(plan)[0]
            for box in self._boxes
        ]
        return list(map(int, np.argsort(away)))

    def locate(self, xyz_m: Floats, at: int) -> Place | None:
        tile = self.tile(at)
        if (point := tile.nearest(xyz_m, click_reach_m(self.sampling.voxel_size_m))) is None:
            return None
        patch = int(tile.patch_of_point[point])
        return Place(at, point, patch, tile.patches.features[patch].copy())

    def build(self, at: int) -> None:
        window = self._mosaic.window(self._boxes[at])
        patches = build_patches(window.scene)
        xyz_m = self._mosaic.positions_m(self._boxes[at]).compress(window.own, axis=0)
        corner_m = np.median(xyz_m[:: len(xyz_m) // 1000 + 1], axis=0)
        units = patches.patch_of_site[window.scene.site_of_point[window.own]]
        offsets_m = np.ascontiguousarray((xyz_m - corner_m).T, np.float32)
        tile = Tile(patches, window.rows[window.own].astype(np.int32), units, corner_m, offsets_m)
        if len(self) > _TILES_IN_MEMORY:
            self._slots[at] = self._mosaic.scratch.put(np.frombuffer(pickle.dumps(tile, 5), np.uint8))
        self._hold(at, tile)
        self.patch_counts = self.patch_counts | {at: len(patches)}

    def tile(self, at: int) -> Tile:
        # Unpickled only from this process's own nameless file.
        return self._hold(at, self._held.get(at) or pickle.loads(self._mosaic.scratch.get(self._slots[at]).data))

    def _hold(self, at: int, tile: Tile) -> Tile:
        with self._lock:
            others = [pair for pair in self._held.items() if pair[0] != at]
            self._held = dict([*others, (at, tile)][-_TILES_IN_MEMORY:])
        return tile


def suitable_sampling(stream: Stream, classes: Classes) -> Sampling:
    """What training on this scan alone would choose."""
    scan = look_at(stream, classes)
    if scan.voxel_m is None:
        raise InputError(f"{stream.name}: has too few points to learn from")
    return Sampling(two_digits(scan.voxel_m), shared_signals([scan.signals]))
