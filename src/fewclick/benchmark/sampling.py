"""The wall between truth and training: only the drawn points' classes pass it."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fewclick.benchmark.protocols import Protocol
from fewclick.core.arrays import Array, Floats, Ints
from fewclick.core.classes import Classes, every_class
from fewclick.core.cloud import Cloud
from fewclick.core.errors import InputError
from fewclick.core.labels import Labels
from fewclick.core.progress import Progress, tracked
from fewclick.datasets.clicks import Budget
from fewclick.datasets.collection import SENSED, Entry, some_of
from fewclick.datasets.listed_points import read_listed_points
from fewclick.io.bundle import digest
from fewclick.io.streams import Lazy


@dataclass(frozen=True)
class Listed:
    """A budget that names its points, by scan."""

    path: Path
    points: Mapping[str, Ints]

    def __str__(self) -> str:
        return f"{max(map(len, self.points.values()))}/scan"

    @classmethod
    def read(cls, path: Path, scans: Sequence[Entry]) -> "Listed":
        points = read_listed_points(path)
        if lacking := [entry.name for entry in scans if entry.name not in points]:
            raise InputError(f"{path}: expected points for every training scan, but has none for {some_of(lacking)}")
        return cls(path, points)

    def of(self, name: str, cloud: Cloud, codes: Sequence[int]) -> Ints:
        """Those that have a class."""
        points = self.points[name]
        if (beyond := points[(points < 0) | (points >= len(cloud))]).size:
            raise InputError(f"{self.path}: lists vertex {beyond[0]:,} of {name}, which has {len(cloud):,} vertices")
        return points[np.isin(cloud.fields["classification"][points], codes) & cloud.present()[points]]


@dataclass(frozen=True)
class Checked:
    """One scan after a full reading: digests, the codes that it has, and its clicks by budget and seed."""

    fingerprint: str
    content: str
    codes: list[int]
    clicks: dict[tuple[str, int], tuple[Floats, Ints]]


@dataclass(frozen=True)
class Sample:
    classes: Classes
    scans: dict[str, Checked]

    def labels(self, entries: Sequence[Entry], budget: str, seed: int) -> Labels:
        xyz, codes = zip(*(self.scans[entry.name].clicks[budget, seed] for entry in entries), strict=True)
        scans = [str(_path_of(entry)) for entry, own in zip(entries, codes, strict=True) for _ in range(len(own))]
        name_of = dict(zip(self.classes.codes, self.classes.names, strict=True))
        names = [name_of[code] for code in np.concatenate(codes).tolist()]
        return Labels(np.vstack(xyz), names, scans=scans, classes=self.classes, source=f"the clicks drawn at {budget}")

    def digest(self, entries: Sequence[Entry]) -> str:
        return digest([[entry.name, self.scans[entry.name].content] for entry in entries], {})


def blinded(entry: Entry, cloud: Cloud) -> Cloud:
    """Positions and what the sensor measured, with no class, instance or other field, and no way back to the file."""
    blind = Cloud(cloud.xyz, path=_path_of(entry), units_m=cloud.units_m, up=cloud.up)
    blind.fields.update(_sensed(cloud))
    return blind


def blind_source(entry: Entry) -> Lazy:
    return Lazy(_path_of(entry), lambda: blinded(entry, entry.load()))


def draw_sample(
    protocol: Protocol, budgets: Sequence[Budget | Listed], seeds: Sequence[int], progress: Progress
) -> Sample:
    """Reads every scan once, so that a bad one is refused before hours of training and not after."""
    clicked = {entry.name: entry for fold in protocol.folds for entry in fold.clicked}
    entries = clicked | {entry.name: entry for fold in protocol.folds for entry in fold.held_out}
    scans = {
        name: _check(entry, protocol.classes, budgets if name in clicked else (), seeds)
        for name, entry in tracked(list(entries.items()), "Reading scans", progress)
    }
    for fold in protocol.folds:
        trained = {scans[entry.name].fingerprint: entry.name for entry in fold.clicked}
        for entry in fold.held_out:
            if twin := trained.get(scans[entry.name].fingerprint):
                raise InputError(f"{entry.name}: is held out, but has the same points as {twin}, which is trained on")
        for part in filter(None, (fold.clicked, fold.held_out if protocol.has_truth else ())):
            if not any(scans[entry.name].codes for entry in part):
                wanted = some_of([*map(str, protocol.classes.codes)]) if protocol.classes else "other than 0"
                raise InputError(f"{some_of([own.name for own in part])}: no labels; expected class codes {wanted}")
    found = sorted({code for scan in scans.values() for code in scan.codes})
    classes = protocol.classes or Classes.infer(map(str, found))
    return Sample(classes, scans)


def _path_of(entry: Entry) -> Path:
    return Path("scans", entry.name)


def _sensed(cloud: Cloud) -> dict[str, Array]:
    return {name: values for name, values in cloud.fields.items() if name in SENSED}


def _check(entry: Entry, classes: Classes | None, budgets: Sequence[Budget | Listed], seeds: Sequence[int]) -> Checked:
    cloud = entry.load()
    truth = cloud.fields.get("classification", np.empty(0, np.uint8))
    wanted = (classes or every_class()).codes
    codes = [code for code in np.flatnonzero(np.bincount(truth)).tolist() if code in wanted]
    clicks = {}
    for budget in budgets:
        for seed in seeds:
            # Seeded by name, so that a scan's clicks do not depend on which other scans there are.
            rng = np.random.default_rng([seed, zlib.crc32(entry.name.encode(errors="replace"))])
            points = (
                budget.draw(cloud, codes, rng) if isinstance(budget, Budget) else budget.of(entry.name, cloud, codes)
            )
            # A point that is stored twice may have two classes, and a position can be clicked as only one.
            xyz, firsts = np.unique(cloud.xyz[points], axis=0, return_index=True)
            clicks[str(budget), seed] = xyz, truth[points[firsts]]
    content = digest([cloud.fingerprint, cloud.units_m, cloud.up], _sensed(cloud) | {"truth": truth})
    return Checked(cloud.fingerprint, content, codes, clicks)
