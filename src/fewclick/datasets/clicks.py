"""Clicks simulated from a scan's truth."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from fewclick.core.arrays import Ints
from fewclick.core.classes import Classes
from fewclick.core.cloud import Cloud
from fewclick.core.errors import InputError
from fewclick.core.labels import Labels


@dataclass(frozen=True)
class Budget:
    """How many points of a scan are labelled: so many of each class, so many in all, or a percentage of each class."""

    amount: float
    unit: Literal["/class", "/scan", "%"]

    def __str__(self) -> str:
        return f"{self.amount:.12g}{self.unit}"

    @classmethod
    def parse(cls, text: str) -> "Budget":
        word = re.sub(r"\s*([/%])\s*", r"\1", text.strip().lower())
        if (count := re.fullmatch(r"(\d{1,9})/(class|scan|scene)", word)) and int(count[1]):
            return cls(int(count[1]), "/class" if count[2] == "class" else "/scan")
        if re.fullmatch(r"(\d*[.,])?\d+%", word) and 0 < (percent := float(word[:-1].replace(",", "."))) <= 100:
            return cls(percent, "%")
        raise InputError(f"the budget is '{text}'; write one above 0 and up to 100%, such as 1/class, 20/scan or 1%")

    def draw(self, cloud: Cloud, codes: Iterable[int], rng: np.random.Generator) -> Ints:
        """Random points of these classes, each once. A percentage gives a class at least one."""
        truth, clickable = cloud.fields["classification"], cloud.present()
        groups = [list(codes)] if self.unit == "/scan" else [[code] for code in codes]
        drawn = [np.empty(0, np.int64)]
        for group in groups:
            members = np.flatnonzero(clickable & np.isin(truth, group))
            count = max(1, round(len(members) * self.amount / 100)) if self.unit == "%" else int(self.amount)
            drawn.append(rng.choice(members, min(count, len(members)), replace=False))
        return np.concatenate(drawn)


def simulate_clicks(cloud: Cloud, classes: Classes, per_class: int, seed: int = 0) -> Labels:
    """`per_class` random points of each class in the `classification` field, or all of a class that has fewer."""
    if per_class < 1:
        raise InputError(f"simulating clicks needs at least 1 for each class, not {per_class}")
    if "classification" not in cloud.fields:
        raise InputError(f"{cloud.name}: there is no classification to simulate clicks from")
    points = Budget(per_class, "/class").draw(cloud, classes.codes, np.random.default_rng(seed))
    if not len(points):
        raise InputError(f"{cloud.name}: no point is of any of the classes {', '.join(classes.names)}")
    names = [classes.names[classes.codes.index(code)] for code in cloud.fields["classification"][points]]
    scans = [cloud.path.name] * len(points) if cloud.path else None
    return Labels(cloud.xyz[points], names, scans=scans, classes=classes, source="simulated clicks")
