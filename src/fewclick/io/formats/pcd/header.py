"""The header of a PCD file."""

import re
from codecs import BOM_UTF8
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np

from fewclick.core.errors import InputError
from fewclick.io.formats.fields import distinct
from fewclick.io.formats.records import Types
from fewclick.io.limits import MOST_HEADER_BYTES, check_size

_ENCODINGS = ("ascii", "binary", "binary_compressed")
_KINDS = {f"{kind}{size}" for kind in "IU" for size in "1248"} | {"F2", "F4", "F8"}
_LINE = re.compile(rb"[^\n]*\n|[^\n]+")
_NEW = """# .PCD v0.7 - Point Cloud Data file format
VERSION 0.7
FIELDS
WIDTH {0}
HEIGHT 1
VIEWPOINT 0 0 0 1 0 0 0
POINTS {0}
DATA binary
"""


@dataclass(frozen=True)
class Header:
    """`lines` are as in the file. `spelling` gives each of `types` its name there, where `_` may occur many times."""

    lines: list[bytes]
    encoding: str
    count: int
    height: int
    types: dict[str, np.dtype[Any]]
    spelling: dict[str, bytes]

    @classmethod
    def new(cls, count: int) -> "Header":
        return cls(_NEW.format(count).encode().splitlines(keepends=True), "binary", count, 1, {}, {})

    @property
    def size(self) -> int:
        return sum(map(len, self.lines))

    @property
    def cells(self) -> list[str]:
        """The field that each value of a point belongs to."""
        return [name for name, own in self.types.items() for _ in range(_count(own))]

    def with_types(self, types: Types) -> bytes:
        if list(types.items()) == list(self.types.items()):
            return b"".join(self.lines)
        names = [self.spelling.get(name, name.encode()) for name in types]
        declared = {
            b"SIZE": [b"%d" % own.base.itemsize for own in types.values()],
            b"TYPE": [own.base.kind.upper().encode() for own in types.values()],
            b"COUNT": [b"%d" % _count(own) for own in types.values()],
        }
        lines = []
        for line in self.lines:  # the oldest files state no sizes or types, so all three follow the names
            word, ending = b"".join(line.split()[:1]), line[len(line.rstrip(b"\r\n")) :]
            if word.upper().removeprefix(BOM_UTF8) in (b"FIELDS", b"COLUMNS"):
                lines += [b" ".join([own, *values]) + ending for own, values in {word: names, **declared}.items()]
            elif word.upper() not in declared:
                lines.append(line)
        return b"".join(lines)


def read_header(file: BinaryIO) -> Header:
    lines, entries = list[bytes](), dict[bytes, list[bytes]]()
    for line in _LINE.finditer(file.read(MOST_HEADER_BYTES)):
        lines.append(line[0])
        word, *values = line[0].removeprefix(BOM_UTF8).split() or [b""]
        entries[word.upper()] = values
        if b"DATA" in entries:
            break
    names = entries.get(b"FIELDS") or entries.get(b"COLUMNS")
    if not names:
        raise InputError("this is not a PCD file: it has no FIELDS line")
    if b"DATA" not in entries:
        raise InputError(f"the header is cut short, or is longer than {MOST_HEADER_BYTES:,} bytes: it has no DATA line")
    encoding = b" ".join(entries[b"DATA"]).decode(errors="replace").lower()
    if encoding not in _ENCODINGS:
        raise InputError(f"DATA is {encoding[:40]!r}, and not {' or '.join(_ENCODINGS)}")

    def numbers(word: str, default: list[int]) -> list[int]:
        values = entries.get(word.encode())
        if values is not None and (len(values) != len(default) or not all(v.isdigit() and len(v) < 20 for v in values)):
            raise InputError(f"the header is damaged: {word} must be {len(default)} whole numbers")
        return default if values is None else list(map(int, values))

    [width], [height], counts = numbers("WIDTH", [0]), numbers("HEIGHT", [1]), numbers("COUNT", [1] * len(names))
    [count] = numbers("POINTS", [width * height])
    check_size(count, max(sum(counts), len(names)))
    letters, sizes = entries.get(b"TYPE", [b"F"] * len(names)), numbers("SIZE", [4] * len(names))
    kinds = [f"{letter.decode(errors='replace').upper()}{size}" for letter, size in zip(letters, sizes, strict=False)]
    if len(letters) != len(names) or not set(kinds) <= _KINDS or 0 in counts:
        raise InputError("the header is damaged: TYPE, SIZE and COUNT must give each field a known type")
    spelling = dict(zip(distinct(name.decode(errors="replace") for name in names), names, strict=True))
    types = [np.dtype((f"<{kind.lower()}", (own,) if own > 1 else ())) for kind, own in zip(kinds, counts, strict=True)]
    return Header(lines, encoding, count, height, dict(zip(spelling, types, strict=True)), spelling)


def _count(dtype: np.dtype[Any]) -> int:
    return dtype.itemsize // dtype.base.itemsize
