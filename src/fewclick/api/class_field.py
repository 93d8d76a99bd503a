"""Labels from the classes that scans already have."""

from collections.abc import Collection, Mapping

from fewclick.api.sources import Scans, gather, scan_names
from fewclick.core.classes import ASPRS_NAMES, MOST_CODE, Classes, as_code
from fewclick.core.labels import Labels
from fewclick.core.progress import Progress, tracked, unwatched
from fewclick.io.labels.clouds import sample_classes
from fewclick.io.streams import open_stream

_STANDARD = Classes(tuple(ASPRS_NAMES), tuple(ASPRS_NAMES.values()))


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
    progress: Progress = unwatched,
) -> Labels:
    """A sample of each class in the scans' own class field, which may be partly or fully filled.

    `merge` turns codes into others. Codes in `ignore` are no labels, and nor are those outside `classes`.
    """
    sources, merge = gather(scans), merge or {}
    clouds = (open_stream(source).chunks() for source in tracked(sources, "Sampling classes", progress))
    return sample_classes(clouds, classes, "the scans' own classes", merge, ignore, scan_names(sources))
