"""Scans that lie side by side are trained on and labelled as one, as `train` and `predict` do with files.

Those read where a scan lies from its file's header. A blinded scan has no file, so here they are told.
"""

from collections.abc import Sequence

import numpy as np

from fewclick.api.labelling import Labeller
from fewclick.api.model import Model
from fewclick.api.scan_set import ScanSet
from fewclick.benchmark.sampling import blind_source, blinded
from fewclick.core.backend import Backend
from fewclick.core.prediction import Prediction
from fewclick.datasets.collection import Entry
from fewclick.inference.neighbours import Batch, doubtful
from fewclick.io.spill import Scratch
from fewclick.report.compared import Compared

_TYPICAL_VOXEL_M = 0.25  # the real size is not yet known, and only sets how thin an overlap is no overlap


def are_tiles(entries: Sequence[Entry]) -> bool:
    """Whether all state the same projected coordinate system, and none overlaps another."""
    footprints = [entry.footprint for entry in entries]
    systems = {own.system for own in footprints if own}
    return all(footprints) and len(systems) == 1 and not doubtful(footprints, _TYPICAL_VOXEL_M)


class Scoring:
    """A model's labels of some scans. It remembers one batch of them, so go through the scans in its `order`."""

    def __init__(self, model: Model, entries: Sequence[Entry], backend: Backend) -> None:
        self._model, self._entries, self._backend = model, entries, backend
        self._scans = ScanSet(list(map(blind_source, entries)), together=are_tiles(entries))
        self._batch_of = {at: own for own in self._scans.batches(model.sampling.voxel_size_m) for at in own.own}
        self._said: dict[int, Prediction] = {}
        self.order = list(self._batch_of)

    def compared(self, at: int) -> Compared:
        entry, batch = self._entries[at], self._batch_of[at]
        blind = blinded(entry, cloud := entry.load())
        if batch == Batch((at,)):
            said: Prediction = self._model.predict(blind, self._backend)
        else:
            self._said = self._said if at in self._said else self._label(batch)
            said = self._said[at]
        return Compared(entry.name, blind, cloud.fields["classification"], said.codes, said.confidence, said.entropy)

    def _label(self, batch: Batch) -> dict[int, Prediction]:
        classes = self._model.classes
        tables = [np.empty((0, len(classes)), np.float32)]
        with Scratch() as scratch:
            opened = self._scans.open(batch, self._model.sampling, classes, scratch)
            voxels = np.full(sum(member.points for member in opened.members.values()), -1)
            for tile in Labeller(self._model, self._backend, (), None).label_mosaic(opened.mosaic):
                voxels[tile.rows] = sum(map(len, tables)) + tile.prediction.voxel_of_point
                tables.append(tile.prediction.voxel_probabilities)
        table, said = np.vstack(tables), {}
        for at in batch.own:
            own = voxels[opened.members[at].first_row :][: opened.members[at].points]
            said[at] = Prediction(classes, table, own, np.zeros(len(own), np.uint8))
        return said
