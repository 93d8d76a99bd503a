"""Clicks simulated from a scan's truth."""

import numpy as np

from fewclick.core.classes import Classes
from fewclick.core.cloud import Cloud
from fewclick.core.errors import InputError
from fewclick.core.labels import Labels


def simulate_clicks(cloud: Cloud, classes: Classes, per_class: int, seed: int = 0) -> Labels:
    """`per_class` random points of each class in the `classification` field, or all of a class that has fewer."""
    if per_class < 1:
        raise InputError(f"simulating clicks needs at least 1 for each class, not {per_class}")
    if "classification" not in cloud.fields:
        raise InputError(f"{cloud.name}: there is no classification to simulate clicks from")
    rng = np.random.default_rng(seed)
    clickable = np.isfinite(cloud.xyz).all(axis=1) & (cloud.fields.get("withheld", 0) == 0)
    points: list[int] = []
    names: list[str] = []
    for code, name in zip(classes.codes, classes.names, strict=True):
        members = np.flatnonzero(clickable & (cloud.fields["classification"] == code))
        count = min(per_class, len(members))
        points.extend(rng.choice(members, count, replace=False))
        names.extend([name] * count)
    if not points:
        raise InputError(f"{cloud.name}: no point is of any of the classes {', '.join(classes.names)}")
    scans = [cloud.path.name] * len(points) if cloud.path else None
    return Labels(cloud.xyz[points], names, scans=scans, classes=classes, source="simulated clicks")
