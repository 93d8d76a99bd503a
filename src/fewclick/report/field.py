"""Pictures of the field: a prior's scene types and tables, and a scan's graph of objects."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from fewclick.core.arrays import Array, Floats, finite_rows
from fewclick.core.errors import InputError
from fewclick.field.graph import adjacent_pairs
from fewclick.field.objects import Objects
from fewclick.field.prior import Prior
from fewclick.io.atomic import check_writable, replacing
from fewclick.report.colours import class_colours

_INK, _BAR, _FAINT = "#1c2430", "#3b7dbd", "#d5dae1"
_LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
_FORMATS = ("png", "svg", "pdf")
_MOST_BARS, _MOST_NUMBERED, _MOST_BACKGROUND = 40, 24, 150_000


def check_picture_target(path: Path) -> None:
    if path.suffix[1:].lower() not in _FORMATS:
        raise InputError(f"{path}: a picture's name must end in .png, .svg or .pdf")
    check_writable(path)


def save_prior_plot(path: Path, prior: Prior, scene_type: str | None = None) -> None:
    """The scans of each scene type, each class's existence, and the adjacency table. The commonest 40 of each."""
    counts = prior.counts(scene_type)
    shown = np.sort(np.argsort(-counts.objects, kind="stable")[:_MOST_BARS])
    names = [_short(prior.names[at]) for at in shown]
    types = sorted(prior.scene_types, key=lambda name: -prior.by_scene_type[name].scans)[:_MOST_BARS]
    side = max(4.0, 0.4 * min(len(names), _MOST_NUMBERED), 0.24 * max(len(names), len(types)))
    widths = [3] * bool(types) + [3, side]
    figure = Figure((sum(widths) + 1.6 * len(widths), side + 2), 100, layout="constrained")
    *first, existence, table = figure.subplots(1, len(widths), width_ratios=widths)
    title = "All scans" if scene_type is None else prior.find_scene_type(scene_type)
    figure.suptitle(f"{title}: neighbours within {prior.reach_m:g} m", size=15, weight="bold", **_LITERAL)
    for axes in first:
        scans = np.array([prior.by_scene_type[name].scans for name in types])
        _draw_bars(axes, [_short(name) for name in types], scans, "Scans of each scene type", "{:,.0f}")
    _draw_bars(existence, names, 100 * counts.existence[shown], "Existence: % of the objects", "{:.1f}")
    _draw_table(table, names, 100 * counts.adjacency[np.ix_(shown, shown)])
    _save(figure, path)


def save_graph_plot(path: Path, xyz_m: Floats, objects: Objects, reach_m: float, title: str) -> None:
    """From above: each object's points and centre, and a line between neighbours."""
    assert objects.members is not None
    figure = Figure((11, 8.5), 110, layout="constrained")
    present, places = np.unique(objects.labels, return_inverse=True)
    axes, colours = figure.subplots(), class_colours(objects.classes.select(present))[places]
    pairs, rows = adjacent_pairs(objects.centres, reach_m), np.flatnonzero(finite_rows(xyz_m))
    rows = rows[:: len(rows) // _MOST_BACKGROUND + 1]
    rows = rows[np.lexsort((xyz_m[rows, 2], objects.members.object_of_point[rows] >= 0))]
    tints = np.vstack([0.45 + 0.55 * colours, [0.93] * 3])[objects.members.object_of_point[rows]]
    dot = np.clip(2e5 / (len(rows) + 1), 1.5, 9)
    axes.scatter(xyz_m[rows, 0], xyz_m[rows, 1], dot, tints, linewidths=0, rasterized=True)
    axes.add_collection(LineCollection(list(objects.centres[pairs, :2]), colors=_INK, linewidths=0.7, alpha=0.6))
    area = np.clip(9000 / (len(objects) + 1), 8, 80)
    axes.scatter(objects.centres[:, 0], objects.centres[:, 1], area, colours, edgecolors=_INK, linewidths=0.7, zorder=3)
    if len(objects) and objects.boxes is not None:  # a stray point must not shrink the rest to a dot
        low, high = objects.boxes[:, 0, :2].min(axis=0) - reach_m, objects.boxes[:, 1, :2].max(axis=0) + reach_m
        axes.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]))
    axes.set(aspect="equal", xlabel="metres", ylabel="metres")
    axes.ticklabel_format(useOffset=False, style="plain")
    axes.spines[:].set_color(_FAINT)
    axes.set_title(f"{title}: {len(objects):,} objects, {len(pairs):,} pairs within {reach_m:g} m", **_LITERAL)
    labels, firsts, counts = (own[:_MOST_BARS] for own in np.unique(objects.labels, True, return_counts=True))
    dots = [Line2D([], [], color=tuple(colours[at]), marker="o", mec=_INK, ms=9, linestyle="") for at in firsts]
    # Names are set afterwards, since a legend drops those that start with an underscore.
    legend = figure.legend(dots, [""] * len(dots), loc="outside right center", frameon=False)
    for text, label, count in zip(legend.get_texts(), labels, counts, strict=True):
        text.set(text=f"{_short(objects.classes.names[label])} ({count:,})", **_LITERAL)
    _save(figure, path)


def _draw_bars(axes: Axes, names: Sequence[str], values: Array, title: str, form: str) -> None:
    axes.bar_label(axes.barh(range(len(names)), values, color=_BAR), fmt=form, padding=3, size=9)
    axes.set_yticks(range(len(names)), names, **_LITERAL)
    axes.set(title=title, xticks=[], xlim=(0, 1.18 * values.max() or 1), ylim=(len(names) - 0.5, -0.5))
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)


def _draw_table(axes: Axes, names: Sequence[str], percent: Floats) -> None:
    axes.imshow(percent, cmap="Blues", norm=PowerNorm(0.5, 0, 100), aspect="auto")
    axes.set_xticks(range(len(names)), names, rotation=45, ha="right", rotation_mode="anchor", **_LITERAL)
    axes.set_yticks(range(len(names)), names, **_LITERAL)
    axes.set_title("Adjacency: % of each row's neighbours")
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    for row, column in np.argwhere((percent >= 0.5) & (len(names) <= _MOST_NUMBERED)):
        value = percent[row, column]
        axes.text(column, row, f"{value:.0f}", ha="center", va="center", size=9, color="white" if value > 40 else _INK)


def _short(name: str) -> str:
    return name if len(name) <= 28 else name[:27] + "…"


def _save(figure: Figure, path: Path) -> None:
    check_picture_target(path)
    with replacing(path) as partial:
        figure.savefig(partial, format=path.suffix[1:].lower(), facecolor="white")
