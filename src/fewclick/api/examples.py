"""The clicks of a training run: the new ones, and those that an earlier model remembers."""

from dataclasses import dataclass, replace

import numpy as np

from fewclick.api.model import Model, Remembered
from fewclick.api.survey import Survey
from fewclick.core.arrays import Ints
from fewclick.core.classes import Classes
from fewclick.core.errors import InputError


@dataclass(frozen=True)
class Clicks:
    """Sorted by scan and point. `label_rows` says where each was read, and is −1 for one that a model remembered."""

    scans: Ints
    points: Ints
    classes: Ints
    label_rows: Ints


def remembered_clicks(earlier: Model | None, classes: Classes) -> dict[str, Remembered]:
    """The clicks of the `earlier` model, with their indices in `classes`."""
    if earlier is None:
        return {}
    places = np.array(classes.indices_of(earlier.classes))
    return {scan: replace(own, classes=places[own.classes]) for scan, own in earlier.clicks.items()}


def distinct_scans(survey: Survey) -> list[int]:
    """Clicks are remembered by fingerprint, so of scans with the same points only the clicked one is kept."""
    kept: dict[str, int] = {}
    clicked = set(survey.hits.scans.tolist())
    for at, scan in enumerate(survey.scans):
        first = kept.setdefault(scan.fingerprint, at) if scan.usable else at
        if first != at and at in clicked:
            if first in clicked:
                raise InputError(
                    f"{scan.name}: has the same points as {survey.scans[first].name}; click only one of them"
                )
            kept[scan.fingerprint] = at
    return sorted(kept.values())


def merge_clicks(survey: Survey, scans: list[int], remembered: dict[str, Remembered]) -> Clicks:
    """Those of these scans, numbered by their place in the list. Remembered ones stay, unless clicked again."""
    hits, labels = survey.hits, survey.labels
    classes = np.array(survey.classes.indices_of(labels.classes))[labels.indices[hits.clicks]]
    parts = [
        np.column_stack([np.searchsorted(scans, hits.scans), hits.points, classes, np.array(labels.rows)[hits.clicks]])
    ]
    for at, scan in enumerate(scans):
        if old := remembered.get(survey.scans[scan].fingerprint):
            parts.append(np.column_stack(np.broadcast_arrays(at, old.points, old.classes, -1)))
    table = np.vstack(parts).astype(np.int64)
    return Clicks(*table[np.unique(table[:, :2], axis=0, return_index=True)[1]].T)
