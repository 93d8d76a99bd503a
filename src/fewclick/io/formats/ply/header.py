"""The header of a PLY file."""

import re
from codecs import BOM_UTF8
from dataclasses import dataclass, field
from typing import Any, BinaryIO

import numpy as np

from fewclick.core.errors import InputError
from fewclick.io.formats.fields import distinct
from fewclick.io.formats.records import Types
from fewclick.io.limits import MOST_HEADER_BYTES

_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
_NAMES = {"i1": "char", "u1": "uchar", "i2": "short", "u2": "ushort", "i4": "int", "u4": "uint", "f4": "float"}
_NAMES |= {"f8": "double", "i8": "int64", "u8": "uint64", "f2": "float16"}
_CODES = {name: code for code, own in _NAMES.items() for name in (own, np.dtype(code).name)}
_LINE = re.compile(rb"([^\r\n]*)(\r*\n|\r|\Z)")


@dataclass(frozen=True)
class Property:
    """Declared on header line `line`. A list has the type of its `length`."""

    name: str
    dtype: np.dtype[Any]
    length: np.dtype[Any] | None
    line: int


@dataclass(frozen=True)
class Element:
    name: str
    count: int
    properties: list[Property] = field(default_factory=list)

    @property
    def scalars(self) -> dict[str, Property]:
        scalars = [own for own in self.properties if own.length is None]
        return dict(zip(distinct(own.name for own in scalars), scalars, strict=True))

    @property
    def types(self) -> dict[str, np.dtype[Any]]:
        return {name: own.dtype for name, own in self.scalars.items()}

    @property
    def has_lists(self) -> bool:
        return any(own.length is not None for own in self.properties)

    @property
    def least_row_bytes(self) -> int:
        return sum((own.dtype if own.length is None else own.length).itemsize for own in self.properties)


@dataclass(frozen=True)
class Header:
    """`lines` are as in the file, with their endings."""

    lines: list[bytes]
    encoding: str
    elements: list[Element]
    vertices: Element

    @property
    def size(self) -> int:
        return sum(map(len, self.lines))

    def storable(self, types: Types) -> dict[str, np.dtype[Any]]:
        """In this file's byte order. Few programs read 64-bit whole numbers, so new ones become doubles."""
        had = self.vertices.types
        return {
            name: own if had.get(name) == own else standard(own).newbyteorder(_ORDERS[self.encoding])  # type: ignore[arg-type]
            for name, own in types.items()
        }

    def with_vertex_types(self, types: Types) -> bytes:
        lines, scalars = list(self.lines), self.vertices.scalars
        last = max(own.line for own in scalars.values())
        ending = lines[last][len(lines[last].rstrip(b"\r\n")) :]
        for name, own in scalars.items():
            if name not in types or types[name] != own.dtype:
                lines[own.line] = _declaration(name, types[name]) + ending if name in types else b""
        lines[last] += b"".join(_declaration(name, own) + ending for name, own in types.items() if name not in scalars)
        return b"".join(lines)


def standard(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return np.dtype({"i8": "f8", "u8": "f8", "f2": "f4", "b1": "u1"}.get(dtype.str[1:], dtype.str[1:]))


def new_header(count: int, types: Types) -> bytes:
    start = [b"ply", b"format binary_little_endian 1.0", b"element vertex %d" % count]
    return b"\n".join([*start, *(_declaration(name, own) for name, own in types.items()), b"end_header\n"])


def read_header(file: BinaryIO) -> Header:
    lines, encoding, elements = _header_lines(file.read(MOST_HEADER_BYTES)), "", list[Element]()
    for at, line in enumerate(lines[1:-1], 1):
        try:
            match line.decode(errors="replace").split():
                case ["format", own, *_] if own in _ORDERS and not elements:
                    encoding = own
                case ["element", name, count] if int(count) >= 0:
                    elements.append(Element(name, int(count)))
                case ["property", "list", length, kind, name, *rest] if _CODES[length][0] != "f":
                    types = (np.dtype(_ORDERS[encoding] + _CODES[own]) for own in (kind, length))
                    elements[-1].properties.append(Property(" ".join([name, *rest]), next(types), next(types), at))
                case ["property", kind, name, *rest]:
                    dtype = np.dtype(_ORDERS[encoding] + _CODES[kind])
                    elements[-1].properties.append(Property(" ".join([name, *rest]), dtype, None, at))
                case ["format" | "element" | "property", *_]:
                    raise ValueError
        except (ValueError, KeyError, IndexError):
            shown = line.strip()[:80].decode(errors="replace")
            raise InputError(f"row {at + 1}: the header is damaged, or is not standard PLY: {shown!r}") from None
    vertices = next((own for own in elements if own.name.lower() in ("vertex", "vertices")), None)
    if vertices is None:
        raise InputError("the header declares no vertices")
    listed = [own.length is not None for own in vertices.properties]
    if listed != sorted(listed):
        raise InputError("its vertices have a list before a plain property; save it again without the list")
    return Header(lines, encoding, elements, vertices)


def _header_lines(start: bytes) -> list[bytes]:
    if not start.removeprefix(BOM_UTF8).lstrip().lower().startswith(b"ply"):
        raise InputError("this is not a PLY file: it does not begin with 'ply'")
    lines: list[bytes] = []
    for line in _LINE.finditer(start):
        if line[1].strip() == b"end_header":
            # Where lines end in a bare CR, an LF after the last one is the first byte of the data.
            return [*lines, line[1] + b"\r" if lines[-1].endswith(b"\r") and b"\r" in line[2] else line[0]]
        lines.append(line[0])
    if len(start) == MOST_HEADER_BYTES:
        raise InputError(f"there is no end_header in the first {MOST_HEADER_BYTES:,} bytes, the most that are searched")
    raise InputError("the file is cut short inside its header")


def _declaration(name: str, dtype: np.dtype[Any]) -> bytes:
    return f"property {_NAMES[dtype.str[1:]]} {name}".encode()
