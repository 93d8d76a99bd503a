"""A prior applied while predicting."""

import sys
from dataclasses import astuple, dataclass, replace
from pathlib import Path

import numpy as np

from fewclick.core.arrays import Floats, Ints, Mask
from fewclick.core.classes import Classes
from fewclick.core.prediction import Prediction
from fewclick.core.rule import Rule, check_rule
from fewclick.field.changes import Change
from fewclick.field.prior import Prior
from fewclick.field.refinement import refine_points
from fewclick.field.stored import read_prior
from fewclick.geometry.voxels import lowest_in_groups


@dataclass(frozen=True)
class Correction:
    prior: Prior
    rule: Rule
    scene_type: str | None

    @classmethod
    def of(cls, prior: Prior | Path | str, rule: Rule, scene_type: str | None, classes: Classes) -> "Correction":
        """Refuses, before any work, a prior that does not fit these classes."""
        check_rule(rule)
        prior = read_prior(prior)
        prior.indices_of(classes)
        return cls(prior, rule, None if scene_type is None else prior.find_scene_type(scene_type))

    def spelled_out(self) -> str:
        with np.printoptions(threshold=sys.maxsize):
            return repr(astuple(self))

    def apply(
        self, xyz_m: Floats, prediction: Prediction, rows: Ints, clicked: Mask, own: Mask
    ) -> tuple[Prediction, list[tuple[int, Change]]]:
        """To a window. Lists the changed objects whose first point is its `own`, each with that point's row."""
        order = np.argsort(rows)  # as in the file, so that `refine` on the output would find the same objects
        ordered = replace(prediction, voxel_of_point=prediction.voxel_of_point[order])
        refined = refine_points(
            xyz_m[order], ordered, self.prior, clicked[order], rule=self.rule, scene_type=self.scene_type
        )
        assert refined.before.members is not None
        groups = refined.before.members.object_of_point.astype(np.int64) + 1
        firsts = order[lowest_in_groups(np.arange(float(len(rows))), groups, len(refined.before) + 1)[1:]]
        changes = [
            (int(rows[firsts[change.object]]), change) for change in refined.changes if own[firsts[change.object]]
        ]
        units = np.empty_like(order)
        units[order] = refined.prediction.voxel_of_point
        return replace(refined.prediction, voxel_of_point=units), changes
