"""All that a stopped run needs in order to go on as if it had not stopped."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from fewclick.core.arrays import Array
from fewclick.core.errors import InputError
from fewclick.io.bundle import prefixed, read_bundle, under, write_bundle
from fewclick.nn.network import Network

_KIND = "checkpoint"


@dataclass
class RunState:
    """`helper` holds the weights with which the teacher's labels were last made, after `updates` updates."""

    network: Network
    optimiser: torch.optim.Optimizer
    step: int = 0
    seconds: float = 0.0
    updates: int = 0
    helper: dict[str, Array] = field(default_factory=dict)

    def save(self, path: Path, job: str) -> None:
        header, arrays = self.contents()
        write_bundle(path, _KIND, {"job": job} | header, arrays)

    def load(self, path: Path, job: str) -> None:
        header, arrays = read_bundle(path, _KIND)
        if header["job"] != job:
            raise InputError(
                f"{path}: made with other scans, clicks or settings, or on another number of devices; "
                "repeat those, or leave out --resume"
            )
        self.adopt(header, arrays)

    def contents(self) -> tuple[dict[str, Any], dict[str, Array]]:
        arrays = prefixed("network", self.network.arrays()) | prefixed("helper", self.helper)
        for index, state in self.optimiser.state_dict()["state"].items():
            arrays |= prefixed(f"optimiser.{index}", {name: value.numpy(force=True) for name, value in state.items()})
        return {"step": self.step, "seconds": self.seconds, "updates": self.updates}, arrays

    def adopt(self, header: dict[str, Any], arrays: dict[str, Array]) -> None:
        self.step, self.seconds, self.updates = header["step"], header["seconds"], header["updates"]
        self.helper = under("helper", arrays)
        self.network.load_state_dict(_tensors(under("network", arrays)))
        groups = self.optimiser.state_dict()["param_groups"]
        state = {index: _tensors(under(f"optimiser.{index}", arrays)) for index in groups[0]["params"]}
        self.optimiser.load_state_dict({"state": {at: own for at, own in state.items() if own}, "param_groups": groups})


def _tensors(arrays: dict[str, Array]) -> dict[str, torch.Tensor]:
    return {name: torch.tensor(array) for name, array in arrays.items()}
