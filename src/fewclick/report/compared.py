"""One scan's prediction beside its truth."""

from dataclasses import dataclass

from fewclick.core.arrays import Floats, Ints
from fewclick.core.cloud import Cloud
from fewclick.report.tally import Tally


@dataclass(frozen=True)
class Compared:
    """Each array has a value for each point of `cloud`. Where `confidence` is 0, nothing was predicted."""

    name: str
    cloud: Cloud
    truth: Ints
    codes: Ints
    confidence: Floats | None = None
    entropy: Floats | None = None

    def tally(self) -> Tally:
        return Tally.of(self.truth, self.codes, self.confidence, self.entropy)
