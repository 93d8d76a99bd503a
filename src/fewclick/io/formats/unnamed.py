"""What columns with no names hold, where their values leave one answer."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import permutations
from pathlib import Path

import numpy as np

from fewclick.core.arrays import Array
from fewclick.core.classes import MOST_CODE
from fewclick.core.errors import InputError
from fewclick.io.formats.fields import LABEL, Changes, Table

_log = logging.getLogger("fewclick")
_INTENSITY, _COLOUR, _NORMAL = ("intensity",), ("red", "green", "blue"), ("nx", "ny", "nz")
_PTS_ORDERS = ((), _INTENSITY, _COLOUR, _INTENSITY + _COLOUR)
_MOST_CLASSES = 48
_LEAST_POINTS_A_CLASS = 4
_SAMPLE = 20_000


class UnclearColumnsError(InputError):
    """The message says what is unclear, and leaves the remedy to the format."""


def name_columns(columns: Sequence[Array], *, pts: bool = False) -> list[str]:
    """x, y and z; then intensity, colour and normals in any order; and last a label. `pts` has an order of its own."""
    sample = [column[:: len(column) // _SAMPLE + 1].astype(np.float64) for column in columns]
    rest = sample[3:]
    if rest and len(rest[0]) > 2 and all_whole(sample[0]) and (np.diff(sample[0]) > 0).all() and not all_whole(rest[0]):
        raise UnclearColumnsError("its first column may be x or a point number")
    labelled = bool(rest) and _few(rest[-1]) and _are_codes(columns[-1])
    if pts and (order := _pts_order(rest, bool(rest) and _are_codes(columns[-1]))):
        return ["x", "y", "z", *order]
    for white in (255, 65535):
        orders = [(*order, LABEL) for order in _orders(rest[:-1], white)] if labelled else []
        # Blue is no label, though with few colours it looks like one; but then so does green.
        if not orders or (len(rest) > 3 and _few(rest[-2])):
            orders += [order for order in _orders(rest, white) if not (labelled and order[-1:] == _INTENSITY)]
        if len(orders) == 1:
            return ["x", "y", "z", *orders[0]]
        if orders:
            readings = " or ".join(f"'x y z {' '.join(order)}'" for order in orders)
            raise UnclearColumnsError(f"its {len(columns)} columns have no names, and may be {readings}")
    raise UnclearColumnsError(f"its {len(columns):,} columns have no names, and their values do not show what they are")


def mention_replaced_label(path: Path, table: Table, changes: Changes) -> None:
    if LABEL in table and LABEL in changes.values:
        _log.info(f"{path}: the input's last column has no name, and is replaced since it looks like class codes")


def needs_names(table: Table, *, pts: bool = False) -> bool:
    """Whether these columns would be taken for anything else without their names."""
    with suppress(UnclearColumnsError):
        return any(values.ndim > 1 for values in table.values()) or name_columns([*table.values()], pts=pts) != [*table]
    return True


def _pts_order(rest: list[Array], may_be_labelled: bool) -> tuple[str, ...] | None:
    labelled = [(*order, LABEL) for order in _PTS_ORDERS if _INTENSITY[0] in order and may_be_labelled]
    order = next((order for order in (*_PTS_ORDERS, *labelled) if len(order) == len(rest)), None)
    return order if order and ("red" not in order or _is_colour(rest[order.index("red") :][:3], 65535)) else None


def _orders(columns: list[Array], white: int) -> Iterator[tuple[str, ...]]:
    for parts in (own for count in range(4) for own in permutations((_INTENSITY, _COLOUR, _NORMAL), count)):
        order = tuple(name for part in parts for name in part)
        if (
            len(order) == len(columns)
            and ("red" not in order or _is_colour(columns[order.index("red") :][:3], white))
            and ("nx" not in order or _is_normal(columns[order.index("nx") :][:3]))
        ):
            yield order


def all_whole(values: Array, least: float = 0, most: float = np.inf) -> bool:
    within = bool(((values >= least) & (values <= most)).all())
    return within and (values.dtype.kind != "f" or bool((values == values.round()).all()))


def _are_codes(values: Array) -> bool:
    """With −1 for a point that has no class."""
    return all_whole(values, -1, MOST_CODE)


def _few(values: Array) -> bool:
    return 2 <= len(np.unique(values)) <= min(_MOST_CLASSES, len(values) / _LEAST_POINTS_A_CLASS)


def _is_colour(channels: list[Array], white: int) -> bool:
    values = np.nan_to_num(channels)
    return not _is_normal(channels) and (all_whole(values, most=white) or bool(((values >= 0) & (values <= 1)).all()))


def _is_normal(axes: list[Array]) -> bool:
    lengths = np.linalg.norm(np.clip(axes, -2, 2), axis=0)
    lengths = lengths[lengths > 0]  # where none could be found, programs store zeros or NaN
    return bool(len(lengths) and np.mean(np.abs(lengths - 1) < 0.02) > 0.9)
