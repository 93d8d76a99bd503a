"""A trained model: predicting with it, and keeping it in a file."""

from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import TypeAdapter

from fewclick.api.sources import load
from fewclick.core.arrays import Array, Floats, Ints
from fewclick.core.backend import Backend, check_backend
from fewclick.core.classes import Classes
from fewclick.core.cloud import Cloud
from fewclick.core.errors import InputError
from fewclick.core.prediction import Prediction
from fewclick.geometry.patches import Patches, build_patches
from fewclick.geometry.scene import Sampling, build_scene, usable_points
from fewclick.inference.inputs import Inputs
from fewclick.io.bundle import prefixed, read_bundle, under, write_bundle
from fewclick.quick.assessment import Assessment
from fewclick.quick.forest import Forest
from fewclick.quick.model import QuickModel
from fewclick.quick.propagation import Seeds

if TYPE_CHECKING:
    from fewclick.nn.network import Network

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
class StoredNetwork:
    """A network as plain data, so that torch is imported only to run one."""

    settings: dict[str, Any]
    weights: dict[str, Array]
    _built: dict[Backend, "Network"] = field(default_factory=dict, repr=False)

    def build(self, backend: Backend) -> "Network":
        from fewclick.nn.network import Network

        if backend not in self._built:
            self._built[backend] = Network.restore(self.settings, self.weights, backend)
        return self._built[backend]

    def probabilities(self, inputs: Inputs, backend: Backend) -> Floats:
        from fewclick.inference.tiles import network_probabilities

        return network_probabilities(self.build(backend), inputs)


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

    def predict(self, scan: Cloud | Path | str, backend: Backend = "auto") -> Prediction:
        """Every point's class. In a scan that was clicked, the clicks count too, and keep their classes."""
        check_backend(backend)
        cloud, one_hot = load(scan), np.eye(len(self.classes), dtype=np.float32)
        usable = usable_points(cloud, self.classes)
        original = cloud.fields.get("classification", np.zeros(len(cloud), np.uint8))
        if not usable.any():
            return Prediction(self.classes, one_hot[:0], np.full(len(cloud), -1), original)
        scene, clicks = build_scene(cloud, usable, self.sampling), self.clicks.get(cloud.fingerprint)
        clicks = clicks and clicks.select(usable[clicks.points])
        if self.network and not self.reads_patches:
            rows, probabilities = scene.site_of_point, self.network.probabilities(Inputs.of_sites(scene), backend)
        else:
            patches = build_patches(scene)
            rows = np.append(patches.patch_of_site, -1)[scene.site_of_point]
            seeds = Seeds(rows[clicks.points], clicks.classes, clicks.trust) if clicks else None
            probabilities = self._patch_probabilities(patches, seeds, backend)
        if clicks:
            rows[clicks.points] = len(probabilities) + clicks.classes
        return Prediction(self.classes, np.vstack([probabilities, one_hot]), rows, original)

    def _patch_probabilities(self, patches: Patches, seeds: Seeds | None, backend: Backend) -> Floats:
        if self.network is None:
            assert self.quick is not None
            return self.quick.probabilities(patches, self.quick.votes(patches), seeds)
        learned = self.network.probabilities(Inputs.of_patches(patches), backend)
        if self.quick is None:
            return learned
        steps = int(self.network.weights["steps_trained"])
        return self.quick.probabilities(patches, self.quick.votes(patches), seeds, learned, steps)

    def save(self, path: Path | str) -> None:
        arrays = prefixed("network", self.network.weights if self.network else {})
        if self.quick:
            parts = dict(vars(self.quick))
            arrays |= prefixed("forest", vars(parts.pop("forest"))) | prefixed("quick", parts)
        for fingerprint, clicks in self.clicks.items():
            arrays |= prefixed(f"clicks.{fingerprint}", vars(clicks))
        settings = self.network.settings if self.network else None
        header = _Header(self.classes, self.sampling, [*self.clicks], settings, self.assessment, self.record)
        write_bundle(path, _KIND, asdict(header), arrays)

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
