"""Points as rows of fixed size, as binary PLY, PCD and NumPy keep them."""

from collections.abc import Iterator, Mapping
from typing import Any, BinaryIO

import numpy as np
from numpy.lib.stride_tricks import as_strided

from fewclick.core.arrays import Array
from fewclick.io.formats.fields import Changes, Table, lies_after

Types = Mapping[str, np.dtype[Any]]
_BLOCK_BYTES = 2**20  # stays in the cache while it is filled column by column


def read_bytes(file: BinaryIO) -> Array:
    """The whole file. This is half as fast again as `file.read`, since NumPy asks for large pages."""
    file.seek(0)
    data = np.fromfile(file, np.uint8)
    data.flags.writeable = False
    return data


def columns_of(records: Array) -> dict[str, Array]:
    return {name: records[name] for name in records.dtype.names or ()}


def types_of(table: Table) -> dict[str, np.dtype[Any]]:
    return {name: np.dtype((v.dtype, v.shape[1:])) if v.ndim > 1 else v.dtype for name, v in table.items()}


def changed_types(types: Types, changes: Changes) -> dict[str, np.dtype[Any]]:
    """A column whose values are replaced keeps its type, if that holds them."""
    changed = {name: own for name, own in types.items() if name not in changes.dropped}
    for name, own in types_of(changes.values).items():
        if name not in changed or changed[name].shape or not np.can_cast(own, changed[name]):
            changed[name] = own
    return changed


def packed(table: Table, types: Types) -> Iterator[Array]:
    """Blocks of rows, each rows × bytes."""
    columns, count = _joined(table, types), len(next(iter(table.values())))
    layout = np.dtype([(f"f{at}", own) for at, (_, own) in enumerate(columns)])
    step = max(_BLOCK_BYTES // layout.itemsize, 1)
    for start in range(0, count, step):
        block = np.empty(min(step, count - start), layout)
        for at, (values, _) in enumerate(columns):
            block[f"f{at}"] = values[start : start + step]
        yield block.view(np.uint8).reshape(len(block), -1)


def _joined(table: Table, types: Types) -> list[tuple[Array, np.dtype[Any]]]:
    """Columns that lie side by side in rows of the same array become one, which is copied in one pass."""
    columns: list[tuple[Array, np.dtype[Any]]] = []
    for name, own in types.items():
        values = table[name]
        last, last_type = columns[-1] if columns else (values, None)
        unconverted = last_type is not None and (last.dtype, values.dtype) == (last_type, own)
        if unconverted and lies_after(values, last):
            size = last.itemsize + own.itemsize
            raw = as_strided(last[:, None].view(np.uint8), (len(last), size), (last.strides[0], 1))
            columns[-1] = (raw.view(f"V{size}")[:, 0], np.dtype(f"V{size}"))
        else:
            columns.append((values, own))
    return columns
