"""The quick model of a project's clicks at one moment, and what it says of any tile."""

import math
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from fewclick.api.model import Model
from fewclick.core.arrays import Floats, Ints
from fewclick.core.classes import Classes
from fewclick.project.contents import Click
from fewclick.project.library import Library, Wishes
from fewclick.project.tiles import Place, TiledScan
from fewclick.quick.assessment import assess
from fewclick.quick.curiosity import choose, shortlist
from fewclick.quick.holdout import Examples
from fewclick.quick.model import fit_quick
from fewclick.quick.propagation import Seeds

TileKey = tuple[int, int]
"""A scan, and one of its tiles."""

_MOST_FITTED_PATCHES = 150_000
_SURROUNDINGS_VOXELS = 40
_numbers = count()


@dataclass(frozen=True)
class Syllabus:
    """All that a lesson depends on. Clicks are held out only in the `fitted` tiles, so that every fit is quick."""

    library: Library
    clicks: tuple[Click, ...]
    codes: tuple[int, ...]
    fitted: tuple[TileKey, ...]

    @classmethod
    def of(cls, library: Library, scans: dict[int, TiledScan], wishes: Wishes) -> "Syllabus | None":
        """None until clicks of two classes have been located."""
        places = {c: place for c in wishes.contents.clicks if (place := library.places.get((c.scan, c.xyz)))}
        clicked, fitted, patches = {click.code for click in places}, list[TileKey](), 0
        latest = dict.fromkeys((click.scan, place.tile) for click, place in reversed(places.items()))
        for scan, at in sorted(latest, key=lambda key: key[0] not in wishes.views):
            if scan in scans and at in scans[scan].patch_counts:
                patches += scans[scan].patch_counts[at]
                if not fitted or patches <= _MOST_FITTED_PATCHES:
                    fitted.append((scan, at))
        codes = tuple(code for code in wishes.contents.classes.codes if code in clicked)
        return cls(library, tuple(places), codes, tuple(fitted)) if fitted and len(codes) > 1 else None

    def place(self, click: Click) -> Place:
        place = self.library.places[click.scan, click.xyz]
        assert place is not None
        return place


@dataclass(frozen=True)
class Question:
    """`turn` is the way to face it, in radians anticlockwise from north, if one is better than the others."""

    scan: int
    row: int
    xyz_m: Floats
    guess: int
    voxel_m: float
    turn: float | None


class Lesson:
    """`doubts` gives the likelier code of each doubted click. Outside the fitted tiles, `earlier` verdicts stand."""

    def __init__(self, syllabus: Syllabus, scans: dict[int, TiledScan], earlier: "Lesson | None") -> None:
        self.syllabus, self.classes = syllabus, Classes(syllabus.codes, tuple(map(str, syllabus.codes)))
        self.number = next(_numbers)
        self._by_tile: dict[TileKey, list[Click]] = {}
        for click in syllabus.clicks:
            self._by_tile.setdefault((click.scan, syllabus.place(click).tile), []).append(click)
        judged = [click for key in syllabus.fitted for click in self._by_tile[key]]
        self._trust: dict[Click, float] = (earlier._trust if earlier else {}) | dict.fromkeys(judged, 1.0)
        elsewhere = [
            Examples(np.array([syllabus.place(click).features for click in trusted]), self._indices(trusted))
            for key, clicks in self._by_tile.items()
            if key not in syllabus.fitted and (trusted := [own for own in clicks if self._trust.get(own, 1) >= 0.5])
        ]
        patches = [scans[scan].tile(at).patches for scan, at in syllabus.fitted]
        seeds, files = [self._seeds(key) for key in syllabus.fitted], np.array([click.scan for click in judged])
        self._fit = fit_quick(patches, seeds, len(self.classes), 0, elsewhere, files)
        self._trust |= zip(judged, self._fit.held_out.trust.tolist(), strict=True)
        self.assessment = assess(self._fit, self.classes.names, [*range(len(judged))])
        self.doubts: dict[Click, int] = dict(earlier.doubts) if earlier else {}
        for click in judged:
            self.doubts.pop(click, None)
        self.doubts |= {judged[own.row]: int(own.likely) for own in self.assessment.doubts if own.likely != own.given}

    def clicked_points(self, key: TileKey) -> list[int]:
        return [self.syllabus.place(click).point for click in self._by_tile.get(key, [])]

    def opinions(self, key: TileKey, scan: TiledScan, trained: Model | None = None) -> tuple[Floats, Floats]:
        """Patches × classes: by their looks alone, and with the clicks and the `trained` network."""
        quick, patches = self._fit.model, scan.tile(key[1]).patches
        at = self.syllabus.fitted.index(key) if key in self.syllabus.fitted else None
        votes = quick.votes(patches) if at is None else self._fit.votes[at]
        if trained and trained.network and (learned := scan.learned.get((key[1], trained.digest))) is not None:
            steps = int(trained.network.weights["steps_trained"])
            return votes, quick.probabilities(patches, votes, self._seeds(key), learned, steps)
        return votes, quick.probabilities(patches, votes, self._seeds(key)) if at is None else self._fit.probabilities[
            at
        ]

    def question(self, tiles: dict[TileKey, TiledScan], rng: np.random.Generator) -> Question | None:
        """The point of these tiles that is most worth clicking."""
        shortlists, guesses, counts = [], [], self._fit.click_counts
        for key, scan in tiles.items():
            tile, (votes, beliefs) = scan.tile(key[1]), self.opinions(key, scan)
            own = replace(tile.patches, point_counts=np.bincount(tile.patch_of_point, minlength=len(tile.patches)))
            shortlists.append(shortlist(own, votes, beliefs, self._seeds(key), counts, 1, rng))
            shortlists[-1].keys[own.point_counts[shortlists[-1].patches] == 0] = -np.inf
            guesses.append(beliefs.argmax(axis=1))
        for chosen, patch in choose(shortlists, counts, 1, rng) if tiles else ():
            key = list(tiles)[chosen]
            tile = tiles[key].tile(key[1])
            point, guess = tile.middle(patch), self.classes.codes[guesses[chosen][patch]]
            xyz_m = tile.positions_m(np.array([point]))[0]
            voxel_m, turn = tiles[key].sampling.voxel_size_m, _open_side(tile.patches.xyz, patch)
            return Question(key[0], int(tile.rows[point]), xyz_m, guess, voxel_m, turn)
        return None

    def _indices(self, clicks: list[Click]) -> Ints:
        return np.array([self.classes.codes.index(click.code) for click in clicks], np.int64)

    def _seeds(self, key: TileKey) -> Seeds:
        clicks = self._by_tile.get(key, [])
        patches = np.array([self.syllabus.place(click).patch for click in clicks], np.int32)
        return Seeds(patches, self._indices(clicks), np.array([self._trust.get(c, 1) for c in clicks], np.float32))


def _open_side(xyz: Floats, patch: int) -> float | None:
    """A wall was scanned from the side that has a floor, so it is faced from where the lower points are."""
    offsets = (xyz - xyz[patch]) / _SURROUNDINGS_VOXELS
    plan = offsets[offsets[:, 2] < 0.05, :2]
    x, y = plan[np.hypot(*plan.T) < 1].mean(axis=0).tolist()
    return math.atan2(x, -y) if math.hypot(x, y) > 0.15 else None
