"""The prior: raw counts of objects, of their neighbours and of their sizes."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from fewclick.core.arrays import Array, Floats, Ints
from fewclick.core.classes import Classes
from fewclick.core.errors import InputError
from fewclick.field.graph import adjacent_pairs
from fewclick.field.objects import Objects

UNTYPED = ""
SIZE_BINS = 32
"""Half an octave each. The first ends at 2 cm, and the last starts at 724 m."""

_SYNONYMS = {"couch": "sofa", "fridge": "refrigerator", "refridgerator": "refrigerator", "bookcase": "bookshelf"}


@dataclass(frozen=True, eq=False)
class Counts:
    """`adjacencies[a, b]` is how often an object of class `a` had a neighbour of class `b`."""

    scans: int
    objects: Ints
    adjacencies: Ints

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(self.scans + other.scans, self.objects + other.objects, self.adjacencies + other.adjacencies)

    @property
    def existence(self) -> Floats:
        """Each class's share of the objects."""
        return shares(self.objects)

    @property
    def adjacency(self) -> Floats:
        """Row `a` is each class's share of the neighbours of class `a`, or zeros if it had none."""
        return shares(self.adjacencies)


@dataclass(frozen=True, eq=False, repr=False)
class Prior:
    """What stands near what, by scene type. `codes` are those of the scans that it came from, if they all agree.

    `sizes` counts each class's objects by width and by height: classes × 2 × `SIZE_BINS`.
    """

    names: tuple[str, ...]
    codes: tuple[int, ...] | None
    by_scene_type: dict[str, Counts]
    sizes: Ints
    radius_m: float
    reach_m: float
    least_points: int
    source: str = ""

    def __repr__(self) -> str:
        return f"<Prior: {', '.join(self.names)}; {self.counts().objects.sum():,} objects>"

    @property
    def scene_types(self) -> list[str]:
        return [name for name in self.by_scene_type if name != UNTYPED]

    def counts(self, scene_type: str | None = None) -> Counts:
        """Of one scene type, or of all scans."""
        if scene_type is not None:
            return self.by_scene_type[self.find_scene_type(scene_type)]
        first, *others = self.by_scene_type.values()
        return sum(others, first)

    def find_scene_type(self, word: str) -> str:
        """The scene type of this name, in any case. `hotel` finds `Bedroom / Hotel`."""
        whole = [name for name in self.scene_types if name_key(name) == name_key(word)]
        found = whole or [name for name in self.scene_types if name_key(word) in map(name_key, name.split("/"))]
        if len(found) != 1:
            known = f"its scene types are {', '.join(self.scene_types)}" if self.scene_types else "it has none"
            raise InputError(f"the prior has no scene type '{word}'; {known}")
        return found[0]

    def indices_of(self, classes: Classes) -> Ints:
        """Where each of `classes` is in the prior, by name; −1 if the prior has seen no such object."""
        seen = [(name_key(self.names[at]), at) for at in np.flatnonzero(self.counts().objects)]
        places = {_SYNONYMS.get(key, key): at for key, at in seen} | dict(seen)
        keys = [name_key(name) for name in classes.names]
        indices = np.array([places.get(key, places.get(_SYNONYMS.get(key, key), -1)) for key in keys], np.int64)
        if (indices < 0).all():
            raise InputError(
                f"the prior shares no class with the scan: it knows {', '.join(self.names[at] for _, at in seen)}, "
                f"and the scan has {', '.join(classes.names)}"
            )
        return indices


def count_prior(
    scenes: Sequence[Objects], scene_types: Sequence[str], radius_m: float, reach_m: float, least_points: int
) -> Prior:
    """The scenes must all have the same classes."""
    classes, spellings, by_type = scenes[0].classes, _first_spellings(scene_types), dict[str, Counts]()
    size, bins = len(classes), [np.empty(0, np.int64)]
    for objects, scene_type in zip(scenes, scene_types, strict=True):
        a, b = objects.labels[adjacent_pairs(objects.centres, reach_m)].T
        once = np.bincount(a * size + b, minlength=size**2).reshape(size, size)
        counts = Counts(1, np.bincount(objects.labels, minlength=size), once + once.T)
        name = spellings[name_key(scene_type)]
        by_type[name] = by_type[name] + counts if name in by_type else counts
        if objects.boxes is not None:
            bins.append(np.ravel((2 * objects.labels[:, None] + [0, 1]) * SIZE_BINS + size_bins(objects.boxes)))
    sizes = np.bincount(np.concatenate(bins), minlength=size * 2 * SIZE_BINS).reshape(size, 2, SIZE_BINS)
    return Prior(classes.names, classes.codes, by_type, sizes, float(radius_m), float(reach_m), least_points)


def size_bins(boxes: Floats) -> Ints:
    """Objects × 2: the bin of each box's diagonal in plan, and of its height."""
    x, y, z = (boxes[:, 1] - boxes[:, 0]).T
    half_octaves = 2 * np.log2(64 * np.stack([np.hypot(x, y), z], axis=1).clip(1 / 64))
    return np.asarray(half_octaves.clip(0, SIZE_BINS - 1), np.int64)


def merge_priors(priors: Sequence[Prior]) -> Prior:
    """The prior that all their scans together would have given. Classes and scene types are matched by name."""
    if not priors:
        raise InputError("no prior was given")
    if len(reaches := sorted({prior.reach_m for prior in priors})) > 1:
        listed = " and ".join(f"{reach:g} m" for reach in reaches)
        raise InputError(f"priors with reaches of {listed} count different things; learn them with the same --reach")
    names = _first_spellings(name for prior in priors for name in prior.names)
    types = _first_spellings(name for prior in priors for name in prior.by_scene_type)
    places, size = {key: at for at, key in enumerate(names)}, len(names)
    merged = {name: Counts(0, np.zeros(size, np.int64), np.zeros((size, size), np.int64)) for name in types.values()}
    sizes, codes = np.zeros((size, 2, SIZE_BINS), np.int64), set[tuple[int, int]]()
    for prior in priors:
        own = [places[name_key(name)] for name in prior.names]
        spread = np.eye(size, dtype=np.int64)[own]
        np.add.at(sizes, own, prior.sizes)
        codes |= set(zip(own, prior.codes or (), strict=False))
        for name, counts in prior.by_scene_type.items():
            spread_out = counts.objects @ spread, spread.T @ counts.adjacencies @ spread
            merged[types[name_key(name)]] += Counts(counts.scans, *spread_out)
    agreed = all(prior.codes for prior in priors) and len(codes) == len({code for _, code in codes}) == size
    return Prior(
        tuple(names.values()),
        tuple(code for _, code in sorted(codes)) if agreed else None,
        merged,
        sizes,
        max(prior.radius_m for prior in priors),
        reaches[0],
        max(prior.least_points for prior in priors),
        " ".join(dict.fromkeys(prior.source for prior in priors if prior.source)),
    )


def shares(counts: Array) -> Floats:
    """Along the last axis; zeros stay zeros."""
    totals = counts.sum(axis=-1, keepdims=True)
    return np.asarray(counts / np.where(totals > 0, totals, 1))


def name_key(name: str) -> str:
    """`Shower curtain`, `shower_curtain` and `showercurtain` are one name."""
    return re.sub(r"[\s_]|(?<=[^\W\d])-(?=[^\W\d])", "", unicodedata.normalize("NFKC", name)).casefold()


def _first_spellings(names: Iterable[str]) -> dict[str, str]:
    spellings: dict[str, str] = {}
    for name in names:
        spellings.setdefault(name_key(name), name)
    return spellings
