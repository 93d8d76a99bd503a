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
        patches = [scans[scan].tile(at).patches for scan, at in syllabus.fitted]
        seeds, files = [self._seeds(key) for key in syllabus.fitted], np.array([click.scan for click in judged])
        self._fit = fit_quick(patches, seeds, len(self.classes), 0, self._examples_elsewhere(), files)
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
        learned = scan.learned.get((key[1], trained.digest)) if trained else None
        if key in self.syllabus.fitted:
            at = self.syllabus.fitted.index(key)
            votes = self._fit.votes[at]
            if learned is None:
                return votes, self._fit.probabilities[at]
        else:
            votes = quick.votes(patches)
        steps = trained.network.steps_trained if trained and trained.network else 0
        return votes, quick.probabilities(patches, votes, self._seeds(key), learned, steps)

    def question(self, tiles: dict[TileKey, TiledScan], rng: np.random.Generator) -> Question | None:
        """The point of these tiles that is most worth clicking."""
        shortlists, guesses, counts = [], [], self._fit.click_counts
        for key, scan in tiles.items():
            tile, (votes, beliefs) = scan.tile(key[1]), self.opinions(key, scan)
            own = replace(tile.patches, point_counts=np.bincount(tile.patch_of_point, minlength=len(tile.patches)))
            shortlists.append(shortlist(own, votes, beliefs, self._seeds(key), counts, 1, rng))
            shortlists[-1].keys[own.point_counts[shortlists[-1].patches] == 0] = -np.inf
            guesses.append(beliefs.argmax(axis=1))
        if not (tiles and (choices := choose(shortlists, counts, 1, rng))):
            return None
        chosen, patch = choices[0]
        (number, at), scan = list(tiles.items())[chosen]
        tile, guess = scan.tile(at), self.classes.codes[guesses[chosen][patch]]
        point, turn = tile.middle(patch), _open_side(tile.patches.xyz, patch)
        xyz_m = tile.positions_m(np.array([point]))[0]
        return Question(number, int(tile.rows[point]), xyz_m, guess, scan.sampling.voxel_size_m, turn)

    def _examples_elsewhere(self) -> list[Examples]:
        """The trusted clicks of each tile that is not fitted."""
        examples = []
        for key, clicks in self._by_tile.items():
            trusted = [click for click in clicks if self._trust.get(click, 1) >= 0.5]
            if trusted and key not in self.syllabus.fitted:
                features = np.array([self.syllabus.place(click).features for click in trusted])
                examples.append(Examples(features, self._indices(trusted)))
        return examples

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
