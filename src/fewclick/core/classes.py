"""The one map between users' codes and names and the dense indices used inside."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache

from fewclick.core.errors import InputError

MOST_CODE = 255
NO_CLASS = MOST_CODE
"""What a negative or missing class is read as. Not 0, which many data sets give to a real class."""
NOISE_CODES = (7, 18)

ASPRS_NAMES = {
    0: "never classified",
    1: "unclassified",
    2: "ground",
    3: "low vegetation",
    4: "medium vegetation",
    5: "high vegetation",
    6: "building",
    7: "low noise",
    9: "water",
    10: "rail",
    11: "road surface",
    13: "wire guard",
    14: "wire conductor",
    15: "transmission tower",
    16: "wire connector",
    17: "bridge deck",
    18: "high noise",
    19: "overhead structure",
    20: "ignored ground",
    21: "snow",
    22: "temporal exclusion",
}
_STANDARD_CODES = {name: code for code, name in ASPRS_NAMES.items()}
_EVERYDAY_CODES = {"other": 1, "unassigned": 1, "vegetation": 5, "buildings": 6, "noise": 7, "road": 11, "bridge": 17}
# Codes with no standard meaning. Those below 32 come first, since LAS formats 0 to 5 hold no others.
_FREE_CODES = (*range(23, 32), *range(64, MOST_CODE + 1))


def _key(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).replace("_", " ").split()).casefold()


def as_code(word: str) -> int | None:
    """The code that `2`, or a spreadsheet's `2.0`, stands for."""
    match = re.fullmatch(r"(-?\d{1,18})([.,]0*)?", word.strip())
    return int(match[1]) if match else None


@dataclass(frozen=True)
class Classes:
    """Class `i` is called `names[i]` and is written as `codes[i]`. `colours[i]` is `#rrggbb`, or empty."""

    codes: tuple[int, ...]
    names: tuple[str, ...]
    colours: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "codes", tuple(map(int, self.codes)))
        object.__setattr__(self, "names", tuple(self.names))
        object.__setattr__(self, "colours", tuple(self.colours) or ("",) * len(self.codes))
        if not len(self.codes) == len(self.names) == len(self.colours):
            raise InputError("classes need one name, and at most one colour, for each code")
        keys = [_key(name) for name in self.names]
        for at, (code, name) in enumerate(zip(self.codes, self.names, strict=True)):
            if not 0 <= code <= MOST_CODE:
                raise InputError(f"class '{name}' has code {code}; codes run from 0 to {MOST_CODE}")
            if code in self.codes[:at]:
                raise InputError(f"code {code} is given to both '{self.names[self.codes.index(code)]}' and '{name}'")
            if keys[at] in keys[:at]:
                raise InputError(f"class '{name}' has two codes, {self.codes[keys.index(keys[at])]} and {code}")

    def __len__(self) -> int:
        return len(self.codes)

    @classmethod
    def infer(cls, words: Iterable[str], known: "Classes | None" = None) -> "Classes":
        """Those `known`, and classes for the other `words`: ASPRS codes for standard names, free codes for the rest."""
        known = known or cls((), ())
        spelling: dict[str, str] = {}
        named: dict[int, str] = {}
        numbered: dict[int, str] = {}
        for word in words:
            if known.find(word) is not None:
                continue
            if (code := as_code(word)) is None:
                spelling.setdefault(_key(word), word.strip())
            else:
                numbered[code] = ASPRS_NAMES.get(code, str(code))
        for key in sorted(spelling, key=lambda key: (key not in _STANDARD_CODES, key)):
            code = _STANDARD_CODES.get(key)
            if code is None or code in known.codes:
                free = (c for c in (_EVERYDAY_CODES.get(key), *_FREE_CODES) if c and c not in (*named, *known.codes))
                code = next(free, None)
            if code is None:
                raise InputError(f"{len(spelling)} different class names are more than LAS has free codes for")
            if code in numbered and code in _FREE_CODES:
                raise InputError(f"is class {code} the same as '{spelling[key]}'? Use the name, or give a classes file")
            named[code] = spelling[key]
        named = numbered | named
        return known.joined(cls(tuple(sorted(named)), tuple(named[code] for code in sorted(named))))

    def joined(self, other: "Classes") -> "Classes":
        """These classes, then those of `other` that have another name."""
        new = other.select(at for at, name in enumerate(other.names) if self.find(name) is None)
        return Classes(self.codes + new.codes, self.names + new.names, self.colours + new.colours)

    def indices_of(self, other: "Classes") -> list[int]:
        """Where each class of `other` is among these, by name; −1 if it is not."""
        return [-1 if (index := self.find(name)) is None else index for name in other.names]

    def find(self, word: str) -> int | None:
        """The index of the class with this name, in any case, or else with this code."""
        keys, code = [_key(name) for name in self.names], as_code(word)
        if _key(word) in keys:
            return keys.index(_key(word))
        return self.codes.index(code) if code in self.codes else None

    def select(self, indices: Iterable[int]) -> "Classes":
        kept = list(indices)
        return Classes(
            tuple(self.codes[i] for i in kept), tuple(self.names[i] for i in kept), tuple(self.colours[i] for i in kept)
        )


@cache
def every_class() -> Classes:
    """What codes mean with no classes file: all but 0 and `NO_CLASS`, under their standard names or their numbers."""
    return Classes.infer(map(str, range(1, NO_CLASS)))


def check_codes(codes: Iterable[int]) -> None:
    if wrong := [code for code in codes if not 0 <= code <= MOST_CODE]:
        raise InputError(f"there is no class code {wrong[0]}; codes run from 0 to {MOST_CODE}")


def code_after_merging(merge: Mapping[int, int]) -> list[int]:
    """What each code from 0 up counts as, when those in `merge` are turned into others."""
    check_codes([*merge, *merge.values()])
    return [merge.get(code, code) for code in range(MOST_CODE + 1)]
