"""One scan's prediction beside its truth."""

from dataclasses import dataclass, replace

import numpy as np

from fewclick.core.arrays import Floats, Ints
from fewclick.core.classes import MOST_CODE, Classes
from fewclick.core.cloud import Cloud
from fewclick.core.prediction import Prediction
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

    def with_written_doubt(self) -> "Compared":
        """With what `predict --confidence` or `--probabilities` has written into the scan, if anything."""
        fields = self.cloud.fields
        if "fewclick_confidence" in fields and "fewclick_entropy" in fields:
            return replace(self, confidence=fields["fewclick_confidence"], entropy=fields["fewclick_entropy"])
        known = [code for code in range(MOST_CODE + 1) if f"fewclick_p{code}" in fields]
        if len(known) < 2:
            return self
        probabilities = np.column_stack([fields[f"fewclick_p{code}"] for code in known]).astype(np.float32)
        classes = Classes(tuple(known), tuple(map(str, known)))
        said = Prediction(classes, probabilities, np.arange(len(self.cloud)), self.codes)
        return replace(self, confidence=said.confidence, entropy=said.entropy)

    def tally(self) -> Tally:
        return Tally.of(self.truth, self.codes, self.confidence, self.entropy)
