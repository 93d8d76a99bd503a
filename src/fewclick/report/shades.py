"""Colours from 0 to 1 for what is measured: a scan's own colour or height, and entropy."""

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import LinearSegmentedColormap

from fewclick.core.arrays import Floats, Ints
from fewclick.core.cloud import Cloud

ENTROPY_COLOURS = LinearSegmentedColormap.from_list("entropy", ["#e3e9f2", "#f7c35c", "#e8603c", "#a3206b", "#3b0f70"])


def scan_colours(cloud: Cloud, points: Ints) -> Floats:
    """The points' own colours, whatever their bit depth; by height where the scan has none, or one throughout."""
    if "rgb" in cloud.fields:
        rgb = np.nan_to_num(cloud.fields["rgb"][points].astype(np.float32), posinf=0).clip(0)
        if (rgb != rgb[0]).any():
            white = np.quantile(rgb[::7], 0.999) or rgb.max()
            return np.asarray(np.minimum(rgb / white, 1))
    z = cloud.in_metres(cloud.xyz[points])[:, 2]
    low, high = np.quantile(z[::7], (0.01, 0.995))
    return np.asarray(colormaps["viridis"](np.interp(z, (low, high + 1e-9), (0.3, 1))))[:, :3]
