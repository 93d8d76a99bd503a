"""The few labelled points, as the user gave them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from fewclick.core.arrays import Floats, Ints
from fewclick.core.classes import MOST_CODE, Classes, as_code
from fewclick.core.errors import InputError

_MOST_SPELLINGS = 8 * (MOST_CODE + 1)


class Labels:
    """Clicks by position: `Labels(xyz, ["ground", "building", ...])`.

    `names` holds a class name or code for each click. `scans` says which scan each is in: a file name with as
    many parent folders as tell it from the others, which a single scan does not need. `source` and
    `rows` say where each was read, for messages, with `files` if they are from several. Labels that are not
    `clicked` one by one are a sample of a labelled cloud, which may reach past the scans.
    """

    def __init__(
        self,
        xyz: ArrayLike,
        names: Sequence[str | int],
        *,
        scans: Sequence[str] | None = None,
        classes: Classes | None = None,
        source: str = "labels",
        rows: Sequence[int] | None = None,
        files: Sequence[str] | None = None,
        clicked: bool = True,
    ) -> None:
        words = [str(name) for name in names]
        self.xyz: Floats = np.asarray(xyz, dtype=np.float64)
        self.scans = [""] * len(words) if scans is None else list(scans)
        self.source, self.files, self.clicked = source, files, clicked
        self.rows = list(range(1, len(words) + 1) if rows is None else rows)
        if not words:
            raise InputError(f"{source}: there are no labelled points")
        if self.xyz.shape != (len(words), 3) or len(self.scans) != len(words):
            raise InputError(f"{source}: each click needs x, y, z and a class; got {self.xyz.shape} and {len(words)}")
        if not (finite := np.isfinite(self.xyz).all(axis=1)).all():
            raise InputError(f"{self.where(int(finite.argmin()))}: the position is not a finite number")
        if len(spellings := set(words)) > _MOST_SPELLINGS:
            raise InputError(
                f"{source}: there are {len(spellings):,} different classes, and at most {MOST_CODE + 1} fit"
            )
        for word in dict.fromkeys(words) if classes is None else ():
            if not 0 <= (as_code(word) or 0) <= MOST_CODE:
                raise InputError(f"{self.where(words.index(word))}: class is {word}; codes run from 0 to {MOST_CODE}")
        self.words, self.classes_given = words, classes is not None
        try:
            self.classes = classes or Classes.infer(dict.fromkeys(words))
        except InputError as error:
            raise InputError(f"{source}: {error}") from None
        found = {word: self.classes.find(word) for word in dict.fromkeys(words)}
        for word, index in found.items():
            if index is None:
                known = ", ".join(self.classes.names)
                raise InputError(f"{self.where(words.index(word))}: unknown class '{word}'; the classes are {known}")
        self.indices: Ints = np.array([found[word] for word in words], dtype=np.int64)

    def __len__(self) -> int:
        return len(self.xyz)

    def where(self, click: int) -> str:
        source = self.files[click] if self.files else self.source
        return f"{source}, {'row' if self.clicked else 'point'} {self.rows[click]}"

    def beside(self, known: Classes) -> "Labels":
        """These clicks, with classes that include those `known` to a model. Codes that the user gave are kept."""
        words = dict.fromkeys(self.words)
        try:
            classes = self.classes.joined(known) if self.classes_given else Classes.infer(words, known)
        except InputError as error:
            raise InputError(f"{self.source}: with the model's classes, {error}; name them as the model does") from None
        return Labels(
            self.xyz,
            self.words,
            scans=self.scans,
            classes=classes,
            source=self.source,
            rows=self.rows,
            files=self.files,
            clicked=self.clicked,
        )


@dataclass(frozen=True)
class Question:
    """A point worth clicking, in its scan's own coordinates, with the class that the model would give it."""

    scan: str
    xyz: tuple[float, float, float]
    guess: str
