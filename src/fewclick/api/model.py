"""A trained model: predicting with it, and keeping it in a file."""

from collections.abc import Collection
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from fewclick.api.result import Result
from fewclick.api.sources import load
from fewclick.api.stored_network import StoredNetwork
from fewclick.core.arrays import Array, Floats, Ints
from fewclick.core.axes import Axes, Up
from fewclick.core.backend import Backend
from fewclick.core.classes import Classes
from fewclick.core.cloud import Cloud
from fewclick.core.errors import InputError
from fewclick.geometry.scene import Sampling
from fewclick.io.bundle import digest, prefixed, read_bundle, under, write_bundle
from fewclick.quick.assessment import Assessment
from fewclick.quick.forest import Forest
from fewclick.quick.model import QuickModel

_KIND = "model"


@dataclass(frozen=True)
class Remembered:
    """One scan's clicks, with no coordinates. Their patches' `features` let a later model learn from them too."""

    points: Ints
    classes: Ints
    trust: Floats
    features: Floats

    def select(self, chosen: Array) -> "Remembered":
        return Remembered(self.points[chosen], self.classes[chosen], self.trust[chosen], self.features[chosen])


@dataclass(frozen=True)
class _Header:
    classes: Classes
    sampling: Sampling
    scans: list[str]
    network: dict[str, Any] | None
    assessment: Assessment | None
    record: dict[str, Any]


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """Made by `fewclick.train` or `Model.load`. `clicks` are by scan fingerprint; `record` says how it was trained."""

    classes: Classes
    sampling: Sampling
    clicks: dict[str, Remembered]
    quick: QuickModel | None
    network: StoredNetwork | None
    assessment: Assessment | None
    record: dict[str, Any]

    def __repr__(self) -> str:
        return f"<Model: {', '.join(self.classes.names)}; voxels of {self.sampling.voxel_size_m:g} m>"

    @property
    def reads_patches(self) -> bool:
        return self.network is None or self.network.settings["points"] == "patches"

    def predict(
        self, scan: Cloud | Path | str, backend: Backend = "auto", *, keep: Collection[str | int] = ()
    ) -> Result:
        """Every point's class. In a scan that was clicked, the clicks count too, and keep their classes.

        Points that already have one of the classes in `keep` stay as they are.
        """
        from fewclick.api.labelling import Labeller  # which imports this module

        if not isinstance(scan, Cloud):
            self.axes(None, None)
        return Labeller(self, backend, keep, None).label_cloud(load(scan))

    def axes(self, units: str | None, up: Up | None) -> Axes:
        """For files to be labelled. Where training needed an up axis, forgetting it now would go unnoticed."""
        if up is None and self.record.get("up", "z") != "z":
            raise InputError(f"the model was trained with --up {self.record['up']}; give --up for these scans too")
        return Axes(units, up or "z")

    @cached_property
    def digest(self) -> str:
        """Equal for equal models."""
        return digest(*self._stored())

    def save(self, path: Path | str) -> None:
        write_bundle(path, _KIND, *self._stored())

    def _stored(self) -> tuple[dict[str, Any], dict[str, Array]]:
        arrays = prefixed("network", self.network.weights if self.network else {})
        if self.quick:
            parts = dict(vars(self.quick))
            arrays |= prefixed("forest", vars(parts.pop("forest"))) | prefixed("quick", parts)
        for fingerprint, clicks in self.clicks.items():
            arrays |= prefixed(f"clicks.{fingerprint}", vars(clicks))
        settings = self.network.settings if self.network else None
        header = _Header(self.classes, self.sampling, [*self.clicks], settings, self.assessment, self.record)
        return asdict(header), arrays

    @classmethod
    def load(cls, path: Path | str) -> "Model":
        stored, arrays = read_bundle(path, _KIND)
        parts = fields(Remembered)
        try:
            header = TypeAdapter(_Header).validate_python(stored)
            clicks = {scan: Remembered(*(arrays[f"clicks.{scan}.{p.name}"] for p in parts)) for scan in header.scans}
            trees = under("forest", arrays)
            quick = QuickModel(Forest(**trees), **under("quick", arrays)) if trees else None
        except (KeyError, TypeError, ValueError):
            raise InputError(f"{path}: the model is damaged: parts of it are missing") from None
        network = StoredNetwork(header.network, under("network", arrays)) if header.network else None
        return cls(header.classes, header.sampling, clicks, quick, network, header.assessment, header.record)
