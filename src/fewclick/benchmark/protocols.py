"""What is trained on and what is scored, for each data set."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fewclick.benchmark.ablations import SIX_FOLD, TEST, VALIDATION
from fewclick.core.axes import Axes, Up
from fewclick.core.classes import Classes
from fewclick.core.errors import InputError
from fewclick.core.scannet import SCANNET_CLASSES
from fewclick.datasets.collection import Entry, Part, some_of
from fewclick.datasets.folder import find_labelled
from fewclick.datasets.s3dis import AREAS, S3DIS_CLASSES, find_s3dis
from fewclick.datasets.scannet import find_scannet

_log = logging.getLogger("fewclick")
_PUBLISHED_VOXEL_M = 0.02
# The paper gives its batches, and starts the second view after 100 epochs, which our schedule makes a fifth.
_SCANNET_SIZE = {"crops": 8, "crop_points": 250_000, "steps": 75_000}
_S3DIS_SIZE = {"crops": 150, "crop_points": 4096, "steps": 60_000}


@dataclass(frozen=True)
class Fold:
    name: str
    clicked: Sequence[Entry]
    held_out: Sequence[Entry]


@dataclass(frozen=True)
class Protocol:
    """The counts of all `folds` are summed. With no `classes`, they are the codes that occur.

    `full_size` holds the paper recipe's settings for this data, and `official` says that the scans are exactly those
    of the published results.
    """

    name: str
    folds: Sequence[Fold]
    classes: Classes | None = None
    voxel_size_m: float | None = None
    full_size: Mapping[str, Any] = field(default_factory=dict)
    official: bool = False
    scores_clicked: bool = False

    @property
    def has_truth(self) -> bool:
        return self.name != TEST


def scannet(root: Path | str, split: str = "val", *, partial: bool = False) -> Protocol:
    """Trains on `train`. `split` is `val`, or `test`, which has no labels and only makes a submission."""
    if split not in ("val", "test"):
        raise InputError(f"ScanNet has no split '{split}' to score; choose val or test")
    parts = find_scannet(Path(root))
    folds, used = [Fold(split, parts["train"].entries, parts[split].entries)], [parts["train"], parts[split]]
    size = _SCANNET_SIZE if _is_full_size(Path(root), used, used, partial) else {}
    name = TEST if split == "test" else VALIDATION
    return Protocol(name, folds, SCANNET_CLASSES, _PUBLISHED_VOXEL_M, size, all(part.is_official for part in used))


def s3dis(root: Path | str, split: str = "area5", *, partial: bool = False) -> Protocol:
    """`split` is the area to hold out, `area1` to `area6`, or `6-fold` for each in turn."""
    choices = {area.lower().replace("_", ""): [area] for area in AREAS} | {"6fold": list(AREAS)}
    if not (areas := choices.get("".join(filter(str.isalnum, split.lower())))):
        raise InputError(f"S3DIS has no split '{split}'; choose area5, another of area1 to area6, or 6-fold")
    parts = find_s3dis(Path(root))
    folds = [
        Fold(area, [entry for other in AREAS if other != area for entry in parts[other].entries], parts[area].entries)
        for area in areas
    ]
    others = Part(f"the areas besides {areas[0]}", folds[0].clicked)
    used = list(parts.values())
    size = _S3DIS_SIZE if _is_full_size(Path(root), used, [*(parts[area] for area in areas), others], partial) else {}
    name = SIX_FOLD if len(areas) > 1 else f"S3DIS {areas[0].replace('_', ' ')}"
    return Protocol(name, folds, S3DIS_CLASSES, _PUBLISHED_VOXEL_M, size, all(part.is_official for part in used))


def folder(
    root: Path | str,
    classes: Classes | None = None,
    merged: Mapping[int, int] | None = None,
    *,
    units: str | None = None,
    up: Up = "z",
) -> Protocol:
    """Any labelled scans. `merged` says which codes count as which others."""
    clicked, held_out = find_labelled(Path(root), merged or {}, Axes(units, up))
    return Protocol(str(root), [Fold("all", clicked.entries, held_out.entries)], classes, scores_clicked=True)


def _is_full_size(root: Path, used: list[Part], needed: list[Part], partial: bool) -> bool:
    """A few of the published scans are a trial. Most of them, or less than a list names, are a broken download."""
    for part in needed:
        if not part.entries:
            example = f", such as {part.missing[0]}" if part.missing else ""
            raise InputError(f"{root}: there is no scan of {part.name}; expected at least one{example}")
    found, official = sum(len(part.entries) for part in used), sum(len(part.official) for part in used)
    full_size = 2 * found > official
    for part in used:
        if part.missing and (full_size or part.listed) and not partial:
            expected = len(part.listed or part.official)
            raise InputError(
                f"{root}: {part.name} should have {expected:,} scans, but lacks {some_of(part.missing)}; "
                "fetch what is missing, or give --partial to go on without it"
            )
    if not all(part.is_official for part in used):
        lacking = sorted({name for part in used for name in {*part.official} - {own.name for own in part.entries}})
        _log.warning(
            f"{root}: these {found:,} scans are not the {official:,} of the official splits"
            + f"; they lack {some_of(lacking)}" * bool(lacking)
            + ". The result cannot be compared with published ones."
        )
    return full_size
