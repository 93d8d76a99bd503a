"""Shortest paths from clicks across the borders of tiles, with one tile in memory at a time.

The sites along a border are ports, which both tiles know by the row of a point. A tile's paths start from its own
clicks and from the best distances that have reached its ports, until those stop improving.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewclick.core.arrays import Floats, Ints
from fewclick.geometry.graph import Graph
from fewclick.geometry.patches import Patches
from fewclick.geometry.voxels import lowest_in_groups
from fewclick.inference.windows import Window
from fewclick.io.spill import Scratch, Slot
from fewclick.quick.propagation import UNREACHED, Seeds

_PORT_VOXELS = 4
_WORTH_A_VISIT = 0.95  # scores take the logarithm of a distance, so a twentieth of it hardly shows


@dataclass(frozen=True)
class Leg:
    """One tile's graph, put aside, with its clicks and its ports."""

    starts: Slot
    ends: Slot
    costs: Slot
    seeds: Seeds
    port_rows: Ints
    port_patches: Ints

    @classmethod
    def of(cls, window: Window, patches: Patches, costs: Floats, seeds: Seeds, scratch: Scratch) -> "Leg":
        scene, box = window.scene, window.box
        on_border = box.grown(_PORT_VOXELS).holds(scene.xyz) & ~box.grown(-_PORT_VOXELS).holds(scene.xyz)
        points = np.flatnonzero(on_border[scene.site_of_point])
        sites, groups = np.unique(scene.site_of_point[points], return_inverse=True)
        rows = window.rows[points[lowest_in_groups(window.rows[points].astype(np.float64), groups, len(sites))]]
        starts, ends, stored_costs = map(scratch.put, (patches.graph.starts, patches.graph.ends, costs))
        return cls(starts, ends, stored_costs, seeds, rows, patches.patch_of_site[sites])


class Relay:
    """Settles the distances between the `legs` of all the tiles. Then any thread may ask for each one's `distances`."""

    def __init__(self, scratch: Scratch, legs: Sequence[Leg], class_count: int) -> None:
        self._scratch, self._legs, self._class_count = scratch, legs, class_count
        rows, numbers = np.unique(np.concatenate([leg.port_rows for leg in legs]), return_inverse=True)
        self._ports = np.split(numbers, np.cumsum([len(leg.port_rows) for leg in legs])[:-1])
        self._best = np.full((len(rows), class_count), UNREACHED, np.float32)
        if len(rows):
            self._settle()

    def _settle(self) -> None:
        # For each tile and class, the least distance that it has not passed on yet.
        news = np.full((len(self._legs), self._class_count), np.inf)
        for at, leg in enumerate(self._legs):
            news[at, leg.seeds.classes] = 0
        while np.isfinite(news).any():
            at = int(news.min(axis=1).argmin())
            classes, ports = np.flatnonzero(np.isfinite(news[at])), self._ports[at]
            reached = self.distances(at, classes)[self._legs[at].port_patches]
            better = np.where(reached < _WORTH_A_VISIT * self._best[ports] - 1, reached, np.inf)
            self._best[ports] = np.minimum(self._best[ports], reached)
            places = np.full(len(self._best), -1, np.int32)
            places[ports] = np.arange(len(ports))
            for other, own in enumerate(self._ports):
                shared = places[own]
                news[other] = np.minimum(news[other], better[shared[shared >= 0]].min(axis=0, initial=np.inf))
            news[at] = np.inf

    def distances(self, at: int, classes: Ints | None = None) -> Floats:
        """Patches × classes of tile number `at`. Given `classes`, the others are left unreached."""
        leg, wanted = self._legs[at], np.zeros(self._class_count, bool)
        wanted[slice(None) if classes is None else classes] = True
        best, clicks = self._best[self._ports[at]], wanted[leg.seeds.classes]
        ports, port_classes = np.nonzero((best < UNREACHED) & wanted)
        sources = np.append(leg.seeds.patches[clicks], leg.port_patches[ports])
        groups = np.append(leg.seeds.classes[clicks], port_classes)
        handicaps = np.append(leg.seeds.handicaps[clicks], best[ports, port_classes])
        starts, ends, costs = map(self._scratch.get, (leg.starts, leg.ends, leg.costs))
        graph = Graph(starts, ends)
        return graph.shortest_paths(costs, sources, groups, handicaps, self._class_count, UNREACHED)[0]
