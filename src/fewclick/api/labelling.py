"""A model applied to a mosaic, tile by tile."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np

from fewclick.api.class_field import standard_code
from fewclick.api.model import Model
from fewclick.api.result import Result
from fewclick.core.arrays import Array, Floats, Ints, Mask
from fewclick.core.backend import Backend, check_backend
from fewclick.core.classes import Classes
from fewclick.core.cloud import Cloud
from fewclick.core.errors import InputError
from fewclick.core.overlap import overlapped
from fewclick.core.prediction import Prediction
from fewclick.core.progress import Progress, tracked, unwatched
from fewclick.field.changes import Change
from fewclick.inference.boxes import Box
from fewclick.inference.inputs import Units
from fewclick.inference.mosaic import TILES_AT_ONCE, Mosaic
from fewclick.inference.relay import Leg, Relay
from fewclick.inference.windows import Window, find_rows
from fewclick.io.bundle import digest
from fewclick.io.spill import Scratch, Slot
from fewclick.io.streams import open_stream
from fewclick.quick.model import QuickModel
from fewclick.quick.propagation import Seeds, even_out, horizons, path_costs, weigh

if TYPE_CHECKING:
    from fewclick.api.correction import Correction

_Result = TypeVar("_Result")


class _Opinion(NamedTuple):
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
        clicks, tiles, quick = self._clicks(mosaic), mosaic.tiles(), self.model.quick
        if quick and clicks and tiles:
            opinions = self._with_clicks_carried(quick, mosaic, tiles, clicks, progress)
        else:
            opinions = _over_tiles(lambda tile: self._opine(mosaic.window(tile)), tiles, progress)
        for tile, opinion in zip(tiles, opinions, strict=True):
            yield self._conclude(mosaic, tile, opinion, clicks)

    def _clicks(self, mosaic: Mosaic) -> Seeds:
        """With rows of the mosaic in the place of patches, in order."""
        parts: list[tuple[Array, ...]] = [(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, np.float32))]
        for member in mosaic.members:
            if own := self.model.clicks.get(member.fingerprint):
                parts.append((member.first_row + own.points, own.classes, own.trust))
        return Seeds(*map(np.concatenate, zip(*parts, strict=True)))

    def _opine(self, window: Window) -> _Opinion:
        """Probabilities, by looks alone."""
        quick, units = self.model.quick, Units.of(window.scene, self.model.reads_patches)
        probabilities, steps = self._learned(units)
        if quick and units.patches:
            probabilities = quick.probabilities(units.patches, quick.votes(units.patches), None, probabilities, steps)
        assert probabilities is not None
        return _Opinion(window.rows, window.own, units.of_point, probabilities)

    def _with_clicks_carried(
        self, quick: QuickModel, mosaic: Mosaic, tiles: list[Box], clicks: Seeds, progress: Progress
    ) -> Iterator[_Opinion]:
        """Every tile's evidence is put aside until the paths from the clicks have crossed all the borders."""
        waiting = list(_over_tiles(partial(self._gather_evidence, quick, mosaic, clicks), tiles, progress))
        relay = Relay(mosaic.scratch, [leg for leg, _ in waiting], len(self.model.classes))
        far = horizons(quick.commonness, clicks.classes)

        def opine(at: int) -> _Opinion:
            opinion = _Opinion(*map(mosaic.scratch.get, waiting[at][1]))
            scores = weigh(opinion.values, relay.distances(at), far)
            return opinion._replace(values=quick.calibrated(scores, clicked=True))

        return overlapped(opine, range(len(tiles)), TILES_AT_ONCE)

    def _gather_evidence(self, quick: QuickModel, mosaic: Mosaic, clicks: Seeds, tile: Box) -> tuple[Leg, list[Slot]]:
        """The tile's part in the relay, and an opinion whose values are evidence."""
        window = mosaic.window(tile)
        units = Units.of(window.scene, with_patches=True)
        assert units.patches is not None
        evened = even_out(units.patches, quick.evidence(quick.votes(units.patches), *self._learned(units)))
        points, found = window.find(clicks.patches)
        seeds = Seeds(units.of_point[points], clicks.classes[found], clicks.trust[found])
        leg = Leg.of(window, units.patches, path_costs(units.patches, evened), seeds, mosaic.scratch)
        return leg, [*map(mosaic.scratch.put, _Opinion(window.rows, window.own, units.of_point, evened))]

    def _learned(self, units: Units) -> tuple[Floats | None, int]:
        if (network := self.model.network) is None:
            return None, 0
        return network.probabilities(units.inputs, self._backend), network.steps_trained

    def _conclude(self, mosaic: Mosaic, tile: Box, opinion: _Opinion, clicks: Seeds) -> Labelled:
        """Clicked points get their own classes, the prior corrects the rest, and the margin is dropped."""
        (rows, own, units, probabilities), classes = opinion, self.model.classes
        clicked, found = find_rows(rows, clicks.patches)
        units[clicked] = len(probabilities) + clicks.classes[found]
        table = np.vstack([probabilities, np.eye(len(classes), dtype=np.float32)])
        prediction, changes = Prediction(classes, table, units, np.zeros(1, np.uint8)), list[tuple[int, Change]]()
        if self._correction:
            fixed = units >= len(probabilities)
            prediction, changes = self._correction.apply(mosaic.positions_m(tile), prediction, rows, fixed, own)
        return Labelled(rows[own], replace(prediction, voxel_of_point=prediction.voxel_of_point[own]), changes)


def _over_tiles(work: Callable[[Box], _Result], tiles: list[Box], progress: Progress) -> Iterator[_Result]:
    results = overlapped(work, tiles, TILES_AT_ONCE)
    return (next(results) for _ in tracked(tiles, "Labelling", progress))


def _code_to_keep(word: str, classes: Classes) -> int:
    if (index := classes.find(word)) is not None:
        return classes.codes[index]
    if (code := standard_code(word)) is None:
        raise InputError(
            f"cannot keep '{word}': give a class code, a standard LAS name, or one of {', '.join(classes.names)}"
        )
    return code
