"""Labels from clouds: one with a class field, or a folder with one for each class. A large class is sampled."""

import logging
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from fewclick.core.arrays import Array, Mask
from fewclick.core.classes import MOST_CODE, NO_CLASS, Classes, check_codes, code_after_merging
from fewclick.core.cloud import Cloud
from fewclick.core.errors import InputError
from fewclick.core.labels import Labels
from fewclick.io.atomic import naming_os_errors
from fewclick.io.formats import kitti
from fewclick.io.formats.fields import CLASS_KEYS, as_codes, key
from fewclick.io.formats.las import scan as las
from fewclick.io.formats.registry import FORMATS, Format, opened
from fewclick.io.formats.text import scan as text
from fewclick.io.formats.text.layout import is_number
from fewclick.io.streams import open_stream
from fewclick.io.telling import SCAN_KEYS, lists_clicks, scans_among

_log = logging.getLogger("fewclick")
MOST_POINTS_A_CLASS = 2000
_MOST_CLICKS_BYTES = 2**17
_NUMBERED = re.compile(r"(?<=\D)[ _-]\d+$")
Chunks = Iterable[tuple[Cloud, int]]


@dataclass
class _Sample:
    """The points with the lowest random draws: an even sample of all that were `seen`, however they came in chunks."""

    seen: int = 0
    kept: Array = field(default_factory=lambda: np.empty((0, 6)))  # draw, file, row, x, y, z

    def offer(self, chunk: Cloud, chosen: Mask, draws: Array, file: int, first: int) -> None:
        self.seen += int(np.count_nonzero(chosen))
        rows = np.flatnonzero(chosen & (draws < (self.kept[-1, 0] if len(self.kept) == MOST_POINTS_A_CLASS else 1)))
        if len(rows) > MOST_POINTS_A_CLASS:
            rows = rows[np.argpartition(draws[rows], MOST_POINTS_A_CLASS)[:MOST_POINTS_A_CLASS]]
        new = np.column_stack([draws[rows], np.full(len(rows), file), first + rows + 1, chunk.xyz[rows]])
        both = np.vstack([self.kept, new])
        self.kept = both[np.argsort(both[:, 0])[:MOST_POINTS_A_CLASS]]


def is_labelled_cloud(path: Path, *, however_small: bool = False) -> bool:
    """Text is one if it is long and its classes are codes. Otherwise it is a list of clicks, which are all kept."""
    if (scan_format := FORMATS.get(path.suffix.lower())) is not text:
        return scan_format is not None
    with suppress(InputError), opened(path) as file:
        layout = text.read_layout(file)
        if not (however_small or layout.has_counts or path.stat().st_size > _MOST_CLICKS_BYTES):
            return False
        if not layout.heading:
            return all(is_number(cell) for cells in layout.sample for cell in cells)
        keys = set(map(key, layout.heading.names))
        return not keys.isdisjoint(CLASS_KEYS) and keys.isdisjoint(SCAN_KEYS) and not lists_clicks(layout)
    return False


def read_labelled_cloud(path: Path, classes: Classes | None) -> Labels:
    return sample_classes([open_stream(path).chunks()], classes, str(path), {}, ())


def sample_classes(
    clouds: Iterable[Chunks],
    classes: Classes | None,
    source: str,
    merge: Mapping[int, int],
    ignore: Collection[int],
    scans: Sequence[str] | None = None,
) -> Labels:
    """From the clouds' class fields, where some codes may `merge` into others. `scans` are what labels call them."""
    check_codes(ignore)
    becomes, random = np.array(code_after_merging(merge)), np.random.default_rng(0)
    samples, files, scan_format = dict[int, _Sample](), dict[int, str](), None
    for at, cloud in enumerate(clouds):
        for chunk, usable, draws, first in _drawn(cloud, random):
            if "classification" in chunk.fields:
                if (codes := as_codes(chunk.fields["classification"])) is None:
                    raise InputError(f"{chunk.name}: classification must hold codes from 0 to {MOST_CODE}")
                files[at], scan_format = chunk.name, FORMATS.get(chunk.path.suffix.lower()) if chunk.path else None
                usable, codes = usable & ~np.isin(codes, list(ignore)), becomes[codes]
                for code in np.flatnonzero(np.bincount(codes[usable])).tolist():
                    samples.setdefault(code, _Sample()).offer(chunk, usable & (codes == code), draws, at, first)
    if not files:
        raise InputError(f"{source}: it has no field 'label' or 'classification' with codes from 0 to {MOST_CODE}")
    if classes:
        unwanted, reason = samples.keys() - set(classes.codes), "is not among the classes"
    else:
        unwanted = samples.keys() & _meaning_no_class(scan_format, samples) - set(merge.values())
        reason = "is taken to mean no class, unless a classes file lists it"
    for code in sorted(unwanted):
        _log.info(f"{source}: {samples.pop(code).seen:,} points are left out, since their code, {code}, {reason}")
    return _as_labels({str(code): samples[code] for code in sorted(samples)}, classes, source, files, scans)


def read_class_folder(folder: Path, classes: Classes | None) -> Labels:
    with naming_os_errors(folder, "cannot be read"):
        files = scans_among(folder.iterdir(), however_small=True)
    if not files:
        raise InputError(f"{folder}: no cloud in this folder; it needs one for each class, such as ground.laz")
    samples, random = dict[str, _Sample](), np.random.default_rng(0)
    for at, (file, name) in enumerate(zip(files, _class_names(files, classes), strict=True)):
        for chunk, usable, draws, first in _drawn(open_stream(file).chunks(), random):
            samples.setdefault(name, _Sample()).offer(chunk, usable, draws, at, first)
    return _as_labels(samples, classes, str(folder), dict(enumerate(map(str, files))))


def _drawn(chunks: Chunks, random: np.random.Generator) -> Iterator[tuple[Cloud, Mask, Array, int]]:
    """Each with the points that can be labels, a draw for each point, and the number of its first."""
    for chunk, first in chunks:
        yield chunk, chunk.present(), random.random(len(chunk)), first


def _meaning_no_class(scan_format: Format | None, samples: dict[int, _Sample]) -> set[int]:
    """What the format says is no class, and the code that points start with if most still have it."""
    always, at_first = {0, NO_CLASS} if scan_format in (las, kitti) else {NO_CLASS}, int(scan_format is las)
    counts = {code: sample.seen for code, sample in samples.items() if code not in always}
    return always | ({at_first} if 2 * counts.get(at_first, 0) > sum(counts.values()) and len(counts) > 2 else set())


def _class_names(files: list[Path], classes: Classes | None) -> list[str]:
    """`wall_1` and `wall_2` are both `wall`, unless that would leave one class or they are listed as they are."""
    stems = [file.stem.removesuffix(".copc") for file in files]
    bare = [_NUMBERED.sub("", stem) for stem in stems]
    if not classes:
        return bare if len({name.casefold() for name in bare}) > 1 else stems
    names = []
    for file, stem, own in zip(files, stems, bare, strict=True):
        if (at := classes.find(stem if classes.find(stem) is not None else own)) is None:
            raise InputError(f"{file}: unknown class '{stem}'; the classes are {', '.join(classes.names)}")
        names.append(classes.names[at])
    return names


def _as_labels(
    samples: dict[str, _Sample],
    classes: Classes | None,
    source: str,
    files: dict[int, str],
    scans: Sequence[str] | None = None,
) -> Labels:
    kept = np.vstack([_Sample().kept, *(sample.kept for sample in samples.values())])
    names = np.repeat(list(samples), [len(sample.kept) for sample in samples.values()]) if samples else np.array([])
    if (seen := sum(sample.seen for sample in samples.values())) > len(kept):
        _log.info(
            f"{source}: using {len(kept):,} of its {seen:,} labelled points, "
            f"a fixed random sample of at most {MOST_POINTS_A_CLASS:,} a class"
        )
    order = np.lexsort((kept[:, 2], kept[:, 1]))
    places, rows = kept[order, 1:3].astype(np.int64).T.tolist()
    return Labels(
        kept[order, 3:],
        names[order].tolist(),
        classes=classes,
        source=source,
        scans=None if scans is None else [scans[at] for at in places],
        rows=rows,
        files=[files[at] for at in places],
        clicked=False,
    )
