"""What `Model.predict` returns."""

from dataclasses import dataclass

from fewclick.core.cloud import Cloud
from fewclick.core.prediction import Prediction


@dataclass(frozen=True)
class Result(Prediction):
    """A prediction that knows its scan."""

    cloud: Cloud
