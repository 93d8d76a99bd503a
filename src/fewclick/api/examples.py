"""Training scans made ready, and their clicks merged with those that an earlier model remembers."""

from dataclasses import dataclass, replace

import numpy as np

from fewclick.api.locating import Hits
from fewclick.api.model import Model, Remembered
from fewclick.api.sources import Source, load
from fewclick.api.survey import Survey
from fewclick.core.arrays import Ints
from fewclick.core.classes import Classes
from fewclick.geometry.patches import Patches, build_patches
from fewclick.geometry.scene import build_scene, usable_points
from fewclick.inference.inputs import Inputs
from fewclick.quick.propagation import Seeds


@dataclass(frozen=True)
class TrainingScan:
    """Click `i` is in row `rows[i]` of `inputs`, and was read from `label_rows[i]` unless it is remembered."""

    fingerprint: str
    inputs: Inputs
    patches: Patches | None
    clicks: Remembered
    rows: Ints
    label_rows: list[int | None]

    @property
    def seeds(self) -> Seeds:
        return Seeds(self.rows, self.clicks.classes, self.clicks.trust)


def remembered_clicks(earlier: Model | None, classes: Classes) -> dict[str, Remembered]:
    """The clicks of the `earlier` model, with their indices in `classes`."""
    if earlier is None:
        return {}
    places = np.array(classes.indices_of(earlier.classes))
    return {scan: replace(own, classes=places[own.classes]) for scan, own in earlier.clicks.items()}


def prepare_scan(
    source: Source, hits: Hits, survey: Survey, remembered: dict[str, Remembered], with_patches: bool
) -> TrainingScan:
    """Remembered clicks are kept, unless their point has been clicked again."""
    cloud, labels = load(source), hits.labels
    usable = usable_points(cloud, survey.classes)
    points, classes = hits.points, np.array(survey.classes.indices_of(labels.classes))[labels.indices[hits.clicks]]
    label_rows: list[int | None] = [labels.rows[click] for click in hits.clicks]
    if old := remembered.get(cloud.fingerprint):
        old = old.select(usable[old.points] & ~np.isin(old.points, points))
        points, classes = np.concatenate([points, old.points]), np.concatenate([classes, old.classes])
        label_rows += [None] * len(old.points)
    scene = build_scene(cloud, usable, survey.sampling)
    patches, rows = build_patches(scene) if with_patches else None, scene.site_of_point[points]
    if patches:
        rows = patches.patch_of_site[rows]
    features = patches.features[rows] if patches else np.empty((len(rows), 0), np.float32)
    clicks = Remembered(points, classes, np.ones(len(points), np.float32), features)
    inputs = Inputs.of_patches(patches) if patches else Inputs.of_sites(scene)
    return TrainingScan(cloud.fingerprint, inputs, patches, clicks, rows, label_rows)
