"""The object graph of a preview, and the corrections of a prior, as the page draws them."""

from typing import Any

import numpy as np

from fewclick.core.prediction import Prediction
from fewclick.field.graph import adjacent_pairs
from fewclick.field.objects import cluster_objects
from fewclick.field.refinement import refine_points
from fewclick.field.scale import suitable_reach
from fewclick.field.stored import read_prior
from fewclick.project.display import Display
from fewclick.project.tiles import Tile

_MOST_OBJECTS, _MOST_LINKS = 1500, 6000


def describe_objects(
    display: Display, prior_name: str | None, tile: Tile, prediction: Prediction, clicked: list[int]
) -> dict[str, Any]:
    """Of very many objects, the corrected and the largest."""
    xyz_m, codes, changes = tile.positions_m(), prediction.classes.codes, {}
    if prior_name:
        prior = read_prior(prior_name)
        refined = refine_points(xyz_m, prediction, prior, np.array(clicked, np.int64))
        objects, reach_m = refined.before, prior.reach_m
        for change in refined.changes:
            changes[change.object] = {"code": codes[refined.after.labels[change.object]], "because": change.because}
    else:
        labels = prediction.voxel_probabilities.argmax(axis=1)[prediction.voxel_of_point]
        objects = cluster_objects(xyz_m, labels, prediction.classes)
        assert objects.members is not None
        reach_m = suitable_reach([objects.centres], objects.members.radius_m)
    assert objects.members is not None and objects.boxes is not None
    unchanged = ~np.isin(np.arange(len(objects)), list(changes))
    shown = np.lexsort((-objects.members.point_counts, unchanged))[:_MOST_OBJECTS]
    centres, boxes = (display.from_metres(own[shown]).round(3).tolist() for own in (objects.centres, objects.boxes))
    return {
        "count": len(objects),
        "objects": [
            {"code": codes[objects.labels[at]], "at": centre, "box": box, "correction": changes.get(at)}
            for at, centre, box in zip(shown.tolist(), centres, boxes, strict=True)
        ],
        "links": adjacent_pairs(objects.centres[shown], reach_m)[:_MOST_LINKS].tolist() if len(shown) else [],
    }
