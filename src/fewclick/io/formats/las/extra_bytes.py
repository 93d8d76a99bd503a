"""The fields that follow the standard part of each point, and the record that describes them."""

import struct
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from fewclick.core.arrays import Array
from fewclick.core.errors import InputError
from fewclick.io.formats.las.container import Container
from fewclick.io.formats.las.points import LAYOUTS

_KEY = (b"LASF_Spec", 4)
_DESCRIPTOR = struct.Struct("<2xBB32s76x3d3d32x")  # type, options, name, scales, offsets
# Types 1 to 10; 11 to 30 are pairs and triples of them. Type 0 is as many plain bytes as `options` says.
_TYPES = ("u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f4", "f8")
_HAS_SCALE, _HAS_OFFSET = 8, 16
_MOST_NAME_BYTES = 32
_MOST_PLAIN_BYTES = _HAS_SCALE - 1  # laspy takes a longer length for the flags that it stands in place of


@dataclass(frozen=True)
class _Extra:
    descriptor: bytes

    @classmethod
    def named(cls, name: str, kind: int, options: int = 0) -> "_Extra":
        return cls(_DESCRIPTOR.pack(kind, options, name.encode(), *[0] * 6))

    @property
    def name(self) -> str:
        name: bytes = _DESCRIPTOR.unpack(self.descriptor)[2]
        return name.partition(b"\0")[0].decode(errors="replace")

    @property
    def dtype(self) -> np.dtype[Any]:
        kind, options = self.descriptor[2:4]
        base, length = (_TYPES[(kind - 1) % 10], (kind + 9) // 10) if kind else ("u1", options)
        return np.dtype((f"<{base}", (length,)))

    def values(self, raw: Array) -> Array:
        kind, options, _, *numbers = _DESCRIPTOR.unpack(self.descriptor)
        values = raw.view(self.dtype.base)
        length = values.shape[1]
        if kind and options & _HAS_SCALE:
            values = values * np.array(numbers[:length])
        if kind and options & _HAS_OFFSET:
            values = values + np.array(numbers[3 : 3 + length])
        return values[:, 0] if length == 1 else values


def read_extras(container: Container, points: Array, taken: Collection[str]) -> dict[str, Array]:
    """The extra fields by name. A name that is `taken`, or used twice, gets `extra_` before it."""
    fields: dict[str, Array] = {}
    for extra, raw in _split(container, points):
        name = extra.name
        while not name or name in taken or name in fields:
            name = f"extra_{name}"
        fields[name] = extra.values(raw)
    return fields


def change_extras(
    container: Container, points: Array, dropped: Collection[str], added: dict[str, Array]
) -> tuple[Container, Array]:
    """New points without the `dropped` fields, and with the `added` ones at the end."""
    if not dropped and not added:
        return container, points.copy()
    extras = [(extra, raw) for extra, raw in _split(container, points) if extra.name not in dropped]
    extras += [_encode(name, values) for name, values in added.items()]
    points = np.hstack([points[:, : LAYOUTS[container.point_format].itemsize], *(raw for _, raw in extras)])
    # One record describes them all, since most programs read no second one.
    descriptors = b"".join(extra.descriptor for extra, _ in extras)
    container = container.with_record(_KEY, descriptors, b"Extra bytes") if extras else container.without(_KEY)
    if points.shape[1] > np.iinfo(np.uint16).max:
        raise InputError(f"a point would need {points.shape[1]:,} bytes, more than LAS allows")
    return container.with_header(point_size=points.shape[1]), points


def _split(container: Container, points: Array) -> list[tuple[_Extra, Array]]:
    """Every byte after the standard ones, under its descriptor; bytes that have none are given a plain one."""
    described: list[_Extra] = []
    for data in container.find(_KEY):
        earlier = {extra.name for extra in described}  # a second record either continues the first or repeats it
        starts = range(0, len(data) - _DESCRIPTOR.size + 1, _DESCRIPTOR.size)
        described += [e for at in starts if (e := _Extra(data[at : at + _DESCRIPTOR.size])).name not in earlier]
    extras, rest = [], points[:, LAYOUTS[container.point_format].itemsize :]
    for extra in described:
        size = extra.dtype.itemsize
        if extra.descriptor[2] > 3 * len(_TYPES) or size > rest.shape[1]:  # programs drop fields, and not the record
            break
        extras.append((extra, rest[:, :size]))
        rest = rest[:, size:]
    for number, at in enumerate(range(0, rest.shape[1], _MOST_PLAIN_BYTES)):
        raw = rest[:, at : at + _MOST_PLAIN_BYTES]
        extras.append((_Extra.named(f"ExtraBytes{number or ''}", 0, raw.shape[1]), raw))
    return extras


def _encode(name: str, values: Array) -> tuple[_Extra, Array]:
    base = {"b1": "u1", "f2": "f4"}.get(values.dtype.str[1:], values.dtype.str[1:])
    if base not in _TYPES or values.shape[1:] not in [(), (1,), (2,), (3,)]:
        raise InputError(f"field '{name}' is {values.dtype} {values.shape}; LAS holds one to three numbers a point")
    if len(name.encode()) > _MOST_NAME_BYTES:
        raise InputError(f"the name of field '{name}' is longer than the {_MOST_NAME_BYTES} bytes that LAS allows")
    columns = np.ascontiguousarray(values if values.ndim == 2 else values[:, None], f"<{base}")
    return _Extra.named(name, _TYPES.index(base) + 1 + 10 * (columns.shape[1] - 1)), columns.view(np.uint8)
