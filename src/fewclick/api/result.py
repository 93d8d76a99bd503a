"""What `Model.predict` returns."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from fewclick.core.cloud import Cloud
from fewclick.core.labels import Labels
from fewclick.core.prediction import Prediction

if TYPE_CHECKING:
    from fewclick.report.picture import Picture


@dataclass(frozen=True)
class Result(Prediction):
    """A prediction that knows its scan."""

    cloud: Cloud

    def plot(self, labels: Labels | None = None, title: str = "") -> "Picture":
        """The scan with any `labels`, its classes and their entropy, side by side. A notebook shows the result."""
        from fewclick.report.picture import draw_overview  # matplotlib is slow to import

        return draw_overview(self.cloud, labels, self, title)
