"""Labels from the classes that scans already have."""

import logging
from collections.abc import Collection, Mapping
from pathlib import Path

import numpy as np

from fewclick.api.sources import Scans, gather, scan_names
from fewclick.core.arrays import Array
from fewclick.core.classes import ASPRS_NAMES, MOST_CODE, NOISE_CODES, Classes, as_code
from fewclick.core.cloud import Cloud
from fewclick.core.errors import InputError
from fewclick.core.labels import Labels
from fewclick.core.progress import Progress, tracked, unwatched
from fewclick.geometry.scene import usable_points
from fewclick.io.spill import as_records
from fewclick.io.streams import open_stream

_log = logging.getLogger("fewclick")
_STANDARD = Classes(tuple(ASPRS_NAMES), tuple(ASPRS_NAMES.values()))
_UNLABELLED_IN_LAS = 1


def standard_code(word: str) -> int | None:
    """Of a number, or of a standard LAS name."""
    index = _STANDARD.find(word)
    code = as_code(word) if index is None else _STANDARD.codes[index]
    return code if code is not None and 0 <= code <= MOST_CODE else None


def labels_in(
    scans: Scans,
    classes: Classes | None = None,
    *,
    merge: Mapping[int, int] | None = None,
    ignore: Collection[int] = (),
    per_class: int = 2000,
    seed: int = 0,
    progress: Progress = unwatched,
) -> Labels:
    """A random sample of each class in the scans' own class field, which may be partly or fully filled.

    `merge` turns codes into others. Codes in `ignore` are no labels, and nor are those outside `classes`. With no
    `classes`, that goes for 0, for noise, and in LAS for 1 (unclassified), unless `merge` names them.
    """
    sources, rng, merge = gather(scans), np.random.default_rng(seed), merge or {}
    if wrong := [code for code in (*merge, *merge.values(), *ignore) if not 0 <= code <= MOST_CODE]:
        raise InputError(f"there is no class code {wrong[0]}; codes run from 0 to {MOST_CODE}")
    chosen, counts = None, np.zeros(MOST_CODE + 1, np.int64)
    for at, source in enumerate(tracked(sources, "Sampling classes", progress)):
        for chunk, _ in open_stream(source).chunks():
            if "classification" not in chunk.fields:
                continue
            becomes = _meanings(chunk, classes, merge, ignore)
            own = chunk.fields["classification"]
            codes = np.where((own >= 0) & (own <= MOST_CODE), becomes[np.clip(own, 0, MOST_CODE).astype(np.int64)], -1)
            rows = np.flatnonzero((codes >= 0) & usable_points(chunk, classes or _STANDARD))
            found = np.bincount(codes[rows], minlength=len(counts))
            counts += found
            tickets = rng.random(len(rows))
            lucky = tickets * counts[codes[rows]] < 2 * per_class + 50  # no others can be among the lowest
            rows, scan = rows[lucky], np.full(np.count_nonzero(lucky), at)
            drawn = as_records({"code": codes[rows], "ticket": tickets[lucky], "scan": scan, "xyz": chunk.xyz[rows]})
            chosen = _lowest_tickets(drawn if chosen is None else np.concatenate([chosen, drawn]), per_class)
    if chosen is None or not len(chosen):
        raise InputError("the scans have no classified point to learn from; give clicks with --labels")
    chosen = chosen[np.sort(np.unique(chosen["xyz"], axis=0, return_index=True)[1])]  # copies may disagree
    used = ", ".join(f"{code} ({counts[code]:,})" for code in np.flatnonzero(counts))
    _log.info("Learning from %s of the points that have classes %s.", f"{len(chosen):,}", used)
    names = scan_names(sources)
    return Labels(
        chosen["xyz"],
        [classes.names[classes.codes.index(code)] if classes else code for code in chosen["code"].tolist()],
        scans=[names[at] for at in chosen["scan"].tolist()],
        classes=classes,
        source="the scans' classes",
    )


def _meanings(chunk: Cloud, classes: Classes | None, merge: Mapping[int, int], ignore: Collection[int]) -> Array:
    """The code that each one is learned as, or −1."""
    becomes = np.arange(MOST_CODE + 1)
    if classes is None:
        is_las = Path(chunk.name).suffix.lower() in (".las", ".laz")
        unlabelled = {0, *NOISE_CODES, _UNLABELLED_IN_LAS * is_las}
        becomes[list(unlabelled - set(merge.values()))] = -1
    becomes[list(merge)] = list(merge.values())
    becomes[list(ignore)] = -1
    return becomes if classes is None else np.where(np.isin(becomes, classes.codes), becomes, -1)


def _lowest_tickets(drawn: Array, per_class: int) -> Array:
    drawn = drawn[np.lexsort((drawn["ticket"], drawn["code"]))]
    kept: Array = drawn[np.arange(len(drawn)) - np.searchsorted(drawn["code"], drawn["code"]) < per_class]
    return kept
