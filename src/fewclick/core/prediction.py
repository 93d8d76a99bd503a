"""What a model says about a scan."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewclick.core.arrays import Array, Floats, Ints, cached_rows
from fewclick.core.classes import Classes
from fewclick.core.errors import InputError

_ROUNDING = 0.02  # of probabilities that were stored with few digits


@dataclass(frozen=True)
class Prediction:
    """Class probabilities per voxel, expanded to points on demand.

    A point whose `voxel_of_point` is −1 was not predicted (withheld, noise, not finite): it keeps its entry of
    `original_codes`, and its confidence, entropy and probabilities are 0.
    """

    classes: Classes
    voxel_probabilities: Floats
    voxel_of_point: Ints
    original_codes: Ints

    def __len__(self) -> int:
        return len(self.voxel_of_point)

    @cached_property
    def codes(self) -> Ints:
        """Each point's class code."""
        voxel_codes = np.array(self.classes.codes, np.uint8)[self._likeliest]
        return np.where(self.voxel_of_point < 0, self.original_codes, self._per_point(voxel_codes))

    @cached_property
    def confidence(self) -> Floats:
        """The probability of each point's class."""
        return self._per_point(np.take_along_axis(self.voxel_probabilities, self._likeliest[:, None], axis=1)[:, 0])

    @cached_property
    def entropy(self) -> Floats:
        """Each point's entropy, from 0 (sure) to 1 (all classes equally likely)."""
        nats = np.empty(len(self.voxel_probabilities), self.voxel_probabilities.dtype)
        for rows in cached_rows(len(nats)):
            p = self.voxel_probabilities[rows]
            nats[rows] = np.abs(np.einsum("ij,ij->i", p, np.log(np.maximum(p, np.finfo(p.dtype).tiny))))
        return self._per_point(np.minimum(nats / float(np.log(max(len(self.classes), 2))), 1))

    @cached_property
    def probabilities(self) -> Floats:
        """Points × classes, in the order of `classes`."""
        return self._per_point(self.voxel_probabilities)

    def fields(self, *, confidence: bool, probabilities: bool) -> dict[str, Floats]:
        """What outputs may carry besides the class, by name."""
        fields = {"fewclick_confidence": self.confidence, "fewclick_entropy": self.entropy} if confidence else {}
        for index, code in enumerate(self.classes.codes if probabilities else ()):
            fields[f"fewclick_p{code}"] = self.probabilities[:, index]
        return {name: values.astype(np.float32, copy=False) for name, values in fields.items()}

    @cached_property
    def _likeliest(self) -> Ints:
        return np.asarray(self.voxel_probabilities.argmax(axis=1))

    def _per_point(self, values: Array) -> Array:
        unpredicted = np.zeros((1, *values.shape[1:]), values.dtype)
        return np.concatenate([values, unpredicted]).take(self.voxel_of_point, axis=0)


def check_probabilities(probabilities: Floats, source: str) -> None:
    if probabilities.min(initial=0) < 0 or np.einsum("ij->i", probabilities).max(initial=0) > 1 + _ROUNDING:
        raise InputError(
            f"{source}: probabilities run from 0 to 1, and a row's add up to at most 1; "
            "if these are logits, apply a softmax first"
        )
