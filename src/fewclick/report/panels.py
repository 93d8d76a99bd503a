"""The pictures of one scan in a report: its colours, truth, prediction, errors, entropy and information gain."""

from dataclasses import dataclass
from io import BytesIO

import numpy as np
from matplotlib.image import imsave

from fewclick.core.arrays import Array, Floats, finite_rows
from fewclick.core.classes import MOST_CODE, Classes
from fewclick.geometry.knn import nearest_neighbours
from fewclick.geometry.scale import suitable_voxel_size
from fewclick.geometry.voxels import voxel_means, voxelise
from fewclick.report.colours import class_colours, to_rgb
from fewclick.report.compared import Compared
from fewclick.report.render import View
from fewclick.report.shades import ENTROPY_COLOURS, scan_colours

RIGHT, WRONG, UNSCORED = "#c9d6e6", "#d1342f", "#8a8a8a"
_PANEL_PX = 560
_MOST_POINTS = 1_000_000  # about one for each sample of a panel
_NEIGHBOURS = 16


@dataclass(frozen=True)
class Panel:
    """With `top`, the colours are `ENTROPY_COLOURS`, from 0 to that value."""

    title: str
    png: bytes
    top: float | None = None


def encode_png(image: Array) -> bytes:
    buffer = BytesIO()
    imsave(buffer, image, format="png")
    return buffer.getvalue()


def information_gain(xyz: Floats, entropy: Floats) -> Floats:
    """The paper's |H − H̃| for each point's voxel, where H̃ is the mean of the nearest others' by 1 / distance²."""
    grid = voxelise(xyz, suitable_voxel_size(xyz) or 1)
    own = voxel_means(grid, entropy[:, None])[:, 0]
    neighbours, squared = nearest_neighbours(grid.cells, _NEIGHBOURS)
    weights = 1 / squared.clip(1)
    gain = np.abs(((own[neighbours] - own[:, None]) * weights).sum(axis=1)) / weights.sum(axis=1).clip(1e-30)
    return np.asarray(gain[grid.voxel_of_point])


def draw_panels(scan: Compared, classes: Classes) -> list[Panel]:
    kept = np.flatnonzero(finite_rows(scan.cloud.xyz))
    if not len(kept):
        return []
    if len(kept) > _MOST_POINTS:
        kept = np.sort(np.random.default_rng(0).choice(kept, _MOST_POINTS, replace=False))
    xyz_m = scan.cloud.in_metres(scan.cloud.xyz[kept])
    view = View(xyz_m, _PANEL_PX, _PANEL_PX)
    shown = kept[view.points]

    def panel(title: str, rgb: Floats, top: float | None = None) -> Panel:
        return Panel(title, encode_png(view.paint(rgb)), top)

    colour_of_code = np.full((MOST_CODE + 1, 3), to_rgb(UNSCORED))
    colour_of_code[list(classes.codes)] = class_colours(classes)
    truth, codes = scan.truth[shown], scan.codes[shown]
    verdicts = np.where(np.isin(truth, classes.codes), truth != codes, 2)
    panels = [
        panel("Scan", scan_colours(scan.cloud, shown)),
        panel("Truth", colour_of_code[truth]),
        panel("Prediction", colour_of_code[codes]),
        panel("Errors", np.array([to_rgb(own) for own in (RIGHT, WRONG, UNSCORED)])[verdicts]),
    ]
    if scan.entropy is not None:
        entropy = np.nan_to_num(scan.entropy[kept].astype(np.float32)).clip(0, 1)
        gain = information_gain(xyz_m, entropy)[view.points]
        top = max(0.01, round(float(np.quantile(gain, 0.99)), 2))
        panels.append(panel("Entropy", ENTROPY_COLOURS(entropy[view.points])[:, :3], 1))
        panels.append(panel("Information gain", ENTROPY_COLOURS(gain / top)[:, :3], top))
    return panels
