"""A trained network inside a model."""

import threading
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from fewclick.core.arrays import Array, Floats
from fewclick.core.backend import Backend
from fewclick.inference.inputs import Inputs

if TYPE_CHECKING:
    from fewclick.nn.network import Network

_ONE_AT_A_TIME = threading.Lock()  # a network uses every core, or sizes its pieces to all of a GPU's memory


@dataclass(frozen=True)
class StoredNetwork:
    """A network as plain data, so that torch is imported only to run one."""

    settings: dict[str, Any]
    weights: dict[str, Array]
    _built: dict[Backend, "Network"] = field(default_factory=dict, repr=False)

    def __reduce__(self) -> tuple[Any, ...]:
        """Without what was built, which may be on a GPU that another process lacks."""
        return StoredNetwork, (self.settings, self.weights)

    def build(self, backend: Backend) -> "Network":
        from fewclick.nn.network import Network

        if backend not in self._built:
            self._built[backend] = Network.restore(self.settings, self.weights, backend)
        return self._built[backend]

    def probabilities(self, inputs: Inputs, backend: Backend) -> Floats:
        with _ONE_AT_A_TIME:
            from fewclick.inference.tiles import network_probabilities

            return network_probabilities(self.build(backend), inputs)

    @property
    def steps_trained(self) -> int:
        return int(self.weights["steps_trained"])
