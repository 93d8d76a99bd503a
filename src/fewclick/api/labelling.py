"""A model applied to a mosaic, tile by tile."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from fewclick.api.class_field import standard_code
from fewclick.api.model import Model
from fewclick.api.result import Result
from fewclick.core.arrays import Array, Floats, Ints, Mask
from fewclick.core.backend import Backend, check_backend
from fewclick.core.classes import Classes
from fewclick.core.cloud import Cloud
from fewclick.core.errors import InputError
from fewclick.core.prediction import Prediction
from fewclick.core.progress import Progress, tracked, unwatched
from fewclick.field.changes import Change
from fewclick.geometry.patches import Patches, build_patches
from fewclick.inference.boxes import Box
from fewclick.inference.inputs import Inputs
from fewclick.inference.mosaic import Mosaic, Window
from fewclick.inference.relay import Relay
from fewclick.io.bundle import digest
from fewclick.io.spill import Scratch, Slot
from fewclick.io.streams import open_stream
from fewclick.quick.propagation import Seeds, even_out, horizons, path_costs, weigh

if TYPE_CHECKING:
    from fewclick.api.correction import Correction


@dataclass(frozen=True)
class _Opinion:
    """A window's points: their `rows` in the mosaic, and their `units`, patches or sites, which have `values`."""

    rows: Ints
    own: Mask
    units: Ints
    values: Floats


@dataclass(frozen=True)
class Labelled:
    """One tile's points: their `rows` in the mosaic, which rise from chunk to chunk, and what is said of them."""

    rows: Ints
    prediction: Prediction
    changes: list[tuple[int, Change]]
    """What a prior corrected, each with the row of the object's first point."""


class Labeller:
    def __init__(
        self, model: Model, backend: Backend, keep: Collection[str | int], correction: "Correction | None"
    ) -> None:
        check_backend(backend)
        self.model, self._backend, self._correction = model, backend, correction
        self._kept_codes = sorted({_code_to_keep(str(word), model.classes) for word in keep})

    @property
    def digest(self) -> str:
        """Equal for labellers that say the same."""
        return digest([self.model.digest, self._kept_codes, self._correction and self._correction.spelled_out()], {})

    def label_cloud(self, cloud: Cloud) -> Result:
        classes, units = self.model.classes, np.full(len(cloud), -1)
        tables = [np.empty((0, len(classes)), np.float32)]
        with Scratch() as scratch:
            mosaic = Mosaic(self.model.sampling, classes, len(cloud), scratch)
            mosaic.add(open_stream(cloud))
            for tile in self.label_mosaic(mosaic):
                units[tile.rows] = sum(map(len, tables)) + tile.prediction.voxel_of_point
                tables.append(tile.prediction.voxel_probabilities)
        units[self.kept(cloud)] = -1
        return Result(classes, np.vstack(tables), units, cloud.stated_codes(), cloud)

    def kept(self, cloud: Cloud) -> Mask:
        """The points whose class is to stay."""
        present = self._kept_codes if "classification" in cloud.fields else []
        return np.isin(cloud.stated_codes(), present)

    def label_mosaic(self, mosaic: Mosaic, progress: Progress = unwatched) -> Iterator[Labelled]:
        clicks, one_hot = self._clicks(mosaic), np.eye(len(self.model.classes), dtype=np.float32)
        for tile, opinion in self._probabilities(mosaic, clicks, progress):
            rows, own, units, clicked = opinion.rows, opinion.own, opinion.units, np.isin(opinion.rows, clicks.patches)
            units[clicked] = len(opinion.values) + clicks.classes[np.searchsorted(clicks.patches, rows[clicked])]
            table, changes = np.vstack([opinion.values, one_hot]), list[tuple[int, Change]]()
            prediction = Prediction(self.model.classes, table, units, np.zeros(1, np.uint8))
            if self._correction:
                prediction, changes = self._correction.apply(mosaic.positions_m(tile), prediction, rows, clicked, own)
            yield Labelled(rows[own], replace(prediction, voxel_of_point=prediction.voxel_of_point[own]), changes)

    def _clicks(self, mosaic: Mosaic) -> Seeds:
        """With rows of the mosaic in the place of patches, in order."""
        parts: list[tuple[Array, ...]] = [(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, np.float32))]
        for member in mosaic.members:
            if own := self.model.clicks.get(member.fingerprint):
                parts.append((member.first_row + own.points, own.classes, own.trust))
        return Seeds(*map(np.concatenate, zip(*parts, strict=True)))

    def _probabilities(self, mosaic: Mosaic, clicks: Seeds, progress: Progress) -> Iterator[tuple[Box, _Opinion]]:
        quick, tiles, scratch = self.model.quick, mosaic.tiles(), mosaic.scratch
        relay, waiting = Relay(scratch, len(self.model.classes)), list[list[Slot]]()
        for tile in tracked(tiles, "Labelling", progress):
            opinion = self._opine(mosaic.window(tile), clicks, relay)
            if quick and clicks:
                waiting.append([scratch.put(array) for array in vars(opinion).values()])
            else:
                yield tile, opinion
        if quick and waiting:
            relay.settle()
            far = horizons(quick.commonness, clicks.classes)
            for at, slots in enumerate(waiting):
                rows, own, units, evened = map(scratch.get, slots)
                yield (
                    tiles[at],
                    _Opinion(rows, own, units, quick.calibrated(weigh(evened, relay.distances(at), far), True)),
                )

    def _opine(self, window: Window, clicks: Seeds, relay: Relay) -> _Opinion:
        """Its values are probabilities, or, while `clicks` have yet to be carried by the `relay`, evidence."""
        quick, network, scene = self.model.quick, self.model.network, window.scene
        if network and not self.model.reads_patches:
            probabilities = network.probabilities(Inputs.of_sites(scene), self._backend)
            return _Opinion(window.rows, window.own, scene.site_of_point, probabilities)
        patches = build_patches(scene)
        units = patches.patch_of_site[scene.site_of_point]
        learned, steps = self._learned(patches)
        if quick is None:
            assert learned is not None
            return _Opinion(window.rows, window.own, units, learned)
        if not clicks:
            probabilities = quick.probabilities(patches, quick.votes(patches), None, learned, steps)
            return _Opinion(window.rows, window.own, units, probabilities)
        evened = even_out(patches, quick.evidence(quick.votes(patches), learned, steps))
        points, found = window.find(clicks.patches)
        seeds = Seeds(units[points], clicks.classes[found], clicks.trust[found])
        relay.add(window, patches, path_costs(patches, evened), seeds)
        return _Opinion(window.rows, window.own, units, evened)

    def _learned(self, patches: Patches) -> tuple[Floats | None, int]:
        if (network := self.model.network) is None:
            return None, 0
        return network.probabilities(Inputs.of_patches(patches), self._backend), int(network.weights["steps_trained"])


def _code_to_keep(word: str, classes: Classes) -> int:
    if (index := classes.find(word)) is not None:
        return classes.codes[index]
    if (code := standard_code(word)) is None:
        raise InputError(
            f"cannot keep '{word}': give a class code, a standard LAS name, or one of {', '.join(classes.names)}"
        )
    return code
