"""What training shows of each step."""

from collections.abc import Callable
from dataclasses import dataclass

from fewclick.nn.network import Network


@dataclass(frozen=True)
class Step:
    """A step that has just been taken."""

    number: int
    """From 1. A resumed run counts on."""
    done: float
    """The share of the schedule that has passed, with this step."""
    seconds: float
    """Of training so far, without compilation and observers."""
    learning_rate: float
    losses: dict[str, float]
    """The recipe's parts of the loss, weighted and summed over the views: `clicks`, `guided`, `teacher`, `siamese`."""
    network: Network
    """The live network. Predicting with it in `eval` mode does not disturb training."""

    @property
    def loss(self) -> float:
        return sum(self.losses.values())


Observer = Callable[[Step], object]
