"""How much a click on each patch would teach, and choosing a varied set of them over many scans."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewclick.core.arrays import Floats, Ints
from fewclick.geometry.patches import Patches
from fewclick.quick.propagation import EVIDENCE_WEIGHT, Seeds, as_evidence, click_distances, even_out, softmax

_ANSWERED_WITHIN = 100.0  # the cost of a path along which a click has mostly settled the matter
_MARGIN_FOCUS = 15
_APART_VOXELS = 12
_SPARES = 3
_MARGIN_SHARE = 0.7


@dataclass(frozen=True)
class Shortlist:
    """One scan's best patches for each purpose (rows): each class, then the borders between classes.

    Taking `keys` from the highest, over all scans, draws patches in proportion to their worth.
    """

    patches: Ints
    keys: Floats
    xyz: Floats


def shortlist(
    patches: Patches, votes: Floats, beliefs: Floats, seeds: Seeds, clicks: Ints, count: int, rng: np.random.Generator
) -> Shortlist:
    """`votes` come from appearance alone, and `beliefs` from clicks too. `clicks` counts each class's in all scans."""
    evidence = even_out(patches, as_evidence(votes))
    second, first = np.sort(softmax(evidence), axis=1)[:, -2:].T
    looks = softmax(EVIDENCE_WEIGHT * evidence - 2 * np.log1p(clicks, dtype=np.float32))
    worth = np.vstack([(looks**4 * (1 - beliefs)).T, np.exp(_MARGIN_FOCUS * (second - first))])
    as_one_class = Seeds(seeds.patches, np.zeros_like(seeds.classes), np.ones_like(seeds.trust))
    distance = click_distances(patches, patches.crossing_cost, as_one_class, 1)[0][:, 0]
    worth *= patches.point_counts * distance / (distance + _ANSWERED_WITHIN)
    keys = np.log(np.maximum(worth, 1e-30)) - np.log(rng.standard_exponential(worth.shape, np.float32) + 1e-30)
    keys[:, seeds.patches] = -np.inf
    kept = min(_SPARES * count, len(patches))
    best = np.argpartition(-keys, kept - 1, axis=1)[:, :kept]
    return Shortlist(best, np.take_along_axis(keys, best, axis=1), patches.xyz[best])


def choose(
    shortlists: Sequence[Shortlist], clicks: Ints, count: int, rng: np.random.Generator
) -> list[tuple[int, int]]:
    """Up to `count` pairs of scan and patch. Most are on borders; the rest seek the least clicked classes."""
    scans = np.repeat(np.arange(len(shortlists)), [own.keys.shape[1] for own in shortlists])
    patches, keys, xyz = (np.hstack([vars(own)[part] for own in shortlists]) for part in ("patches", "keys", "xyz"))
    asked, chosen = clicks.astype(np.float64), list[tuple[int, int]]()
    while len(chosen) < count and np.isfinite(keys).any():
        purpose = len(clicks) if rng.random() < _MARGIN_SHARE else int(np.argmin(asked * rng.uniform(1, 2, len(asked))))
        if purpose < len(clicks):
            asked[purpose] += 1
        if not np.isfinite(keys[purpose]).any():
            purpose = int(keys.max(axis=1).argmax())
        best = keys[purpose].argmax()
        chosen.append((int(scans[best]), int(patches[purpose, best])))
        same_scan = np.flatnonzero(scans == scans[best])
        squared = ((xyz[:, same_scan] - xyz[purpose, best]) ** 2).sum(axis=2)
        keys[:, same_scan] -= np.where(squared == 0, np.inf, 0.2 + 10 * (squared < _APART_VOXELS**2))
    return chosen
