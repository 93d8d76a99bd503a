"""What a prediction changes in a scan, in any format."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from fewclick.core.arrays import Array, Ints
from fewclick.core.classes import MOST_CODE
from fewclick.core.cloud import Cloud
from fewclick.core.errors import InputError
from fewclick.core.prediction import Prediction

_OURS = re.compile(r"fewclick_(confidence|entropy|object|p\d+)")


@dataclass(frozen=True)
class Columns:
    """Each point's class, the fields to add, and the fields of an earlier prediction, which no longer hold.

    Unless they are `predicted`, the codes are the cloud's own, and a file that had none gains none.
    """

    codes: Ints
    added: dict[str, Array]
    stale: frozenset[str]
    predicted: bool = True

    def with_fields(self, fields: Mapping[str, Array], cloud: Cloud) -> "Columns":
        for name, values in fields.items():
            if values.shape != (len(cloud),):
                raise InputError(f"{cloud.name}: {name} has shape {values.shape}, but there are {len(cloud)} points")
        return replace(self, added={**self.added, **fields}, stale=self.stale | (fields.keys() & cloud.fields.keys()))


def output_columns(cloud: Cloud, prediction: Prediction | None, *, confidence: bool, probabilities: bool) -> Columns:
    if prediction is None:
        if confidence or probabilities:
            raise InputError(f"{cloud.name}: confidence and probabilities cannot be written without a prediction")
        codes = cloud.stated_codes()
        return Columns(_as_codes(codes, cloud), {}, frozenset(), predicted=False)
    if len(prediction) != len(cloud):
        raise InputError(f"{cloud.name}: has {len(cloud):,} points, but the prediction is for {len(prediction):,}")
    added = prediction.fields(confidence=confidence, probabilities=probabilities)
    return Columns(_as_codes(prediction.codes, cloud), added, frozenset(filter(_OURS.fullmatch, cloud.fields)))


def _as_codes(values: Array, cloud: Cloud) -> Ints:
    if values.shape != (len(cloud),) or (values.dtype != np.uint8 and not np.isin(values, range(MOST_CODE + 1)).all()):
        raise InputError(f"{cloud.name}: classification must be one whole number from 0 to {MOST_CODE} for each point")
    return values.astype(np.uint8, copy=False)
