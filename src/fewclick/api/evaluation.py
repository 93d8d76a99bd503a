"""`fewclick.evaluate`: predicted scans against scans that hold the truth."""

from pathlib import Path

import numpy as np

from fewclick.api.sources import Scans, Source, gather, load
from fewclick.core.arrays import Ints
from fewclick.core.classes import Classes
from fewclick.core.cloud import Cloud
from fewclick.core.errors import InputError
from fewclick.core.metrics import Score, count_confusion, score_confusion
from fewclick.core.progress import Progress, tracked, unwatched
from fewclick.io.scans import mirror_in


def evaluate(
    predicted: Scans, truth: Path | str | Cloud, classes: Classes | None = None, progress: Progress = unwatched
) -> Score:
    """One confusion matrix over all scans. `truth` is a folder with scans of the same names, or the one scan."""
    sources = gather(predicted)
    pairs = list(zip(sources, _truths(sources, truth), strict=True))
    confusions = (_compare(load(ours), load(true)) for ours, true in tracked(pairs, "Scoring", progress))
    return score_confusion(sum(confusions, np.zeros((1, 1), np.int64)), classes)


def _truths(sources: list[Source], truth: Path | str | Cloud) -> list[Source]:
    if not isinstance(truth, Cloud) and Path(truth).is_dir():
        paths = [source if isinstance(source, Path) else source.path or Path("the scan") for source in sources]
        return gather(mirror_in(Path(truth), paths))
    truths = gather(truth)
    if len(truths) != 1 or len(sources) != 1:
        raise InputError(f"{truth}: for several scans, the truth must be a folder with files of the same names")
    return truths


def _compare(ours: Cloud, true: Cloud) -> Ints:
    if len(ours) != len(true):
        raise InputError(f"{ours.name}: has {len(ours):,} points, but its truth {true.name} has {len(true):,}")
    if not np.allclose(ours.xyz * ours.units_m, true.xyz * true.units_m, rtol=0, atol=0.02, equal_nan=True):
        raise InputError(f"{ours.name}: its points are not those of {true.name}, or not in the same order")
    for cloud in (ours, true):
        if "classification" not in cloud.fields:
            raise InputError(f"{cloud.name}: has no classification")
    return count_confusion(true.fields["classification"], ours.fields["classification"])
