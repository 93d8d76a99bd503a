"""One picture of a result: the clicks, the classes, and where the model is unsure."""

from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from fewclick.core.arrays import Array, Floats, finite_rows
from fewclick.core.classes import MOST_CODE
from fewclick.core.cloud import Cloud
from fewclick.core.errors import InputError
from fewclick.core.labels import Labels
from fewclick.core.prediction import Prediction
from fewclick.io.atomic import replacing
from fewclick.io.names import caseless, typed_parts
from fewclick.report.colours import class_colours
from fewclick.report.render import View
from fewclick.report.shades import ENTROPY_COLOURS, scan_colours

_DPI, _WIDTH_PX, _PANEL_PX, _MARGIN_PX, _LEGEND_ROW_PX = 100, 1800, 584, 24, 29
_INK, _FAINT_INK, _UNPREDICTED = "#1c2430", "#667085", (0.6, 0.6, 0.6)


@dataclass(frozen=True)
class Picture:
    """A notebook shows it, and `save` writes it."""

    png: bytes

    def __repr__(self) -> str:
        return "<Picture: keep it with .save('name.png')>"

    def _repr_png_(self) -> bytes:
        return self.png

    def save(self, path: Path | str) -> None:
        if Path(path).suffix.lower() != ".png":
            raise InputError(f"{path}: the picture is a PNG, so its name must end in .png")
        with replacing(path) as partial:
            partial.write_bytes(self.png)


def draw_overview(cloud: Cloud, labels: Labels | None, prediction: Prediction, title: str = "") -> Picture:
    """Clicks that `labels` places in other scans are left out."""
    if len(prediction) != len(cloud):
        raise InputError(f"{cloud.name} has {len(cloud):,} points, but the prediction has {len(prediction):,}")
    if not finite_rows(cloud.xyz).any():
        raise InputError(f"{cloud.name}: there are no points to draw")
    view = View(cloud.in_metres(), _PANEL_PX, _PANEL_PX)
    classes, colours = prediction.classes, class_colours(prediction.classes)
    names = [name if len(name) <= 32 else name[:31] + "…" for name in classes.names]
    column_px = 55 + 11 * max(map(len, names))
    columns = min(len(names), 2 * _PANEL_PX // column_px)
    legend_px = max(_PANEL_PX, columns * column_px - 240)
    top_px = 148 if title else 92
    key_px = top_px + view.height_px + 18
    height_px = key_px + max(2, -(-len(names) // columns)) * _LEGEND_ROW_PX + 16
    figure = Figure((_WIDTH_PX / _DPI, height_px / _DPI), _DPI)

    def place(left: float, top: float, width: float, height: float) -> Axes:
        return figure.add_axes(
            (left / _WIDTH_PX, 1 - (top + height) / height_px, width / _WIDTH_PX, height / height_px)
        )

    def write(left: float, top: float, text: str, size: float, colour: str = _INK, weight: str = "normal") -> None:
        x, y = left / _WIDTH_PX, 1 - top / height_px
        figure.text(x, y, text, size=size, color=colour, weight=weight, parse_math=False, usetex=False)

    def panel(column: int, rgb: Floats, heading: str, caption: str) -> Axes:
        left = _MARGIN_PX + column * _PANEL_PX
        write(left + 16, top_px - 46, heading, 17, weight="bold")
        write(left + 16, top_px - 18, caption, 13.5, _FAINT_INK)
        axes = place(left, top_px, view.width_px, view.height_px)
        axes.imshow(view.paint(rgb), extent=(0, view.width_px, view.height_px, 0), interpolation="nearest")
        axes.set_axis_off()
        axes.set_autoscale_on(False)
        return axes

    colour_of_code = np.full((MOST_CODE + 1, 3), _UNPREDICTED)
    colour_of_code[list(classes.codes)] = colours
    predicted = prediction.voxel_of_point[view.points, None] >= 0
    class_rgb = np.where(predicted, colour_of_code[prediction.codes[view.points].astype(np.uint8)], _UNPREDICTED)
    entropy_rgb = np.where(predicted, ENTROPY_COLOURS(prediction.entropy[view.points])[:, :3], _UNPREDICTED)
    clicks_px, click_codes = _clicks_in_view(view, cloud, labels) if labels else (np.empty((0, 2)), np.empty(0, int))
    count, noun = (len(click_codes), "click") if labels else (len(cloud), "point")

    write(_MARGIN_PX + 16, 52, title, 22, weight="bold")
    scan = panel(0, scan_colours(cloud, view.points), "Scan", f"{count:,} {noun}{'s' * (count != 1)}")
    panel(1, class_rgb, "Prediction", f"{np.count_nonzero(prediction.voxel_of_point >= 0):,} points labelled")
    panel(2, entropy_rgb, "Entropy", "where the model is unsure")
    _mark_clicks(scan, clicks_px, colour_of_code[click_codes])
    _draw_legend(place(_MARGIN_PX + 2 * _PANEL_PX - legend_px, key_px, legend_px, 1), names, colours, columns)
    _draw_entropy_bar(place(_MARGIN_PX + 2.2 * _PANEL_PX, key_px + 3, 0.6 * _PANEL_PX, 13))
    png = BytesIO()
    figure.savefig(png, format="png", dpi=_DPI, facecolor="white")
    return Picture(png.getvalue())


def _clicks_in_view(view: View, cloud: Cloud, labels: Labels) -> tuple[Floats, Array]:
    """The pixels and class codes of this scan's clicks."""
    parts = typed_parts(str(cloud.path.absolute())) if cloud.path else []
    names = {caseless(parts[first:]) for first in range(len(parts) + 1)}
    mine = np.array([not parts or caseless(typed_parts(scan)) in names for scan in labels.scans])
    pixels = view.project(cloud.in_metres(labels.xyz))
    mine &= ((pixels >= 0) & (pixels <= (view.width_px, view.height_px))).all(axis=1)
    return pixels[mine], np.array(labels.classes.codes)[labels.indices[mine]]


def _mark_clicks(axes: Axes, pixels: Floats, rgb: Floats) -> None:
    """A white ring inside a dark one shows on any background. Markers shrink as they crowd."""
    area = np.clip(5000 / max(len(pixels), 1), 8, 62)
    for scale, colour in ((2.1, _INK), (1.65, "white"), (0.85, rgb)):
        axes.scatter(pixels[:, 0], pixels[:, 1], s=scale * area, color=colour, linewidths=0, clip_on=False)


def _draw_legend(axes: Axes, names: list[str], colours: Floats, columns: int) -> None:
    axes.set_axis_off()
    dots = [Line2D([], [], color=tuple(colour), marker="o", markersize=13, linestyle="") for colour in colours]
    # Names are set afterwards, since a legend drops those that start with an underscore.
    legend = axes.legend(
        dots, [""] * len(dots), ncols=columns, loc="upper center", frameon=False, fontsize=14,
        borderpad=0, borderaxespad=0, handlelength=1, handletextpad=0.5, columnspacing=1.3, labelspacing=0.45,
    )  # fmt: skip
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=name, color=_INK, parse_math=False, usetex=False)


def _draw_entropy_bar(axes: Axes) -> None:
    bar = axes.figure.colorbar(ScalarMappable(Normalize(0, 1), ENTROPY_COLOURS), cax=axes, orientation="horizontal")
    bar.set_ticks([0, 0.5, 1], labels=["0 (sure)", "0.5", "1 (unsure)"])
    axes.tick_params(length=0, pad=7, labelsize=12.5, labelcolor=_FAINT_INK)
    axes.spines[:].set_visible(False)
