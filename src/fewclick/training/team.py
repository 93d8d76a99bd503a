"""The processes that train one network together. Each draws its own batches, and all take the same steps.

Gradients are averaged in one exchange after the backward pass, not by `DistributedDataParallel` during it. Its size
does not depend on the batch, so processes with unequal work, or with no anchor, cannot fall out of step.
"""

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING, Any, TypeVar

import torch
from torch import Tensor, nn

from fewclick.core.errors import InputError
from fewclick.core.ranks import Rank

if TYPE_CHECKING:
    from lightning_fabric import Fabric

PATIENCE = timedelta(hours=6)
"""The others wait while one describes its scans or runs an observer. A process that dies is noticed sooner."""

_Value = TypeVar("_Value")


class LostProcessError(InputError):
    def __init__(self) -> None:
        super().__init__("another training process stopped; to go on, run the same command with --resume")


class Team:
    """With no `fabric`, a team of one. Gradients go through `own_group`, if the default group is only Gloo."""

    def __init__(self, rank: Rank | None = None, fabric: "Fabric | None" = None, own_group: Any = None) -> None:
        self.rank, self._fabric, self._own_group = rank or Rank(), fabric, own_group

    def follow(self, value: _Value) -> _Value:
        """The leader's `value`."""
        if self._fabric is None:
            return value
        with _noticing_loss():
            return self._fabric.broadcast(value)

    def mean(self, values: Tensor) -> Tensor:
        return self._sums([values / self.rank.count])[0] if self._fabric else values

    @torch.no_grad()
    def merge(self, network: nn.Module, losses: Tensor) -> Tensor:
        """Averages the gradients, gives everyone the leader's buffers, and returns the mean of the `losses`."""
        if self._fabric is None:
            return losses
        averaged = [losses.clone(), *(own.grad for own in network.parameters() if own.grad is not None)]
        buffers = [*network.buffers()]
        torch._foreach_div_(averaged, self.rank.count)
        if not self.rank.leads:
            torch._foreach_zero_(buffers)
        for own, merged in zip([*averaged, *buffers], self._sums([*averaged, *buffers]), strict=True):
            own.copy_(merged)
        return averaged[0]

    def leave(self) -> None:
        """Without the others, which may be dead."""
        if hasattr(self._own_group, "abort"):  # from torch 2.7
            self._own_group.abort()  # NCCL's orderly shutdown waits for them
        if torch.distributed.is_initialized():
            torch.distributed.destroy_process_group()

    def _sums(self, tensors: Sequence[Tensor]) -> list[Tensor]:
        flat = torch.cat([own.flatten().float() for own in tensors])
        if self._own_group is not None:  # NCCL would wait for a dead process, which Gloo notices at once
            with _noticing_loss():
                torch.distributed.all_reduce(torch.zeros(1))
        with _noticing_loss():
            torch.distributed.all_reduce(flat, group=self._own_group)  # Fabric's own would add a barrier
        return [
            piece.view_as(own)
            for piece, own in zip(flat.split_with_sizes([*map(Tensor.numel, tensors)]), tensors, strict=True)
        ]


@contextmanager
def _noticing_loss() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if "gloo" in str(error).lower():  # which has no error class of its own
            raise LostProcessError from error
        raise


def join(rank: Rank, device: torch.device, store: Any = None) -> Team:
    """Meets the others through `store` if they are on this machine, and else where torchrun or SLURM says."""
    from lightning_fabric import Fabric
    from lightning_fabric.plugins.environments.lightning import LightningEnvironment
    from lightning_fabric.plugins.environments.slurm import SLURMEnvironment
    from lightning_fabric.strategies.ddp import DDPStrategy

    class Started(LightningEnvironment):
        """Every process is running already, and looks to Fabric like a machine with one device."""

        @property
        def main_address(self) -> str:
            nodes = os.environ.get("SLURM_STEP_NODELIST", "127.0.0.1")
            return os.environ.get("MASTER_ADDR") or SLURMEnvironment.resolve_root_node_address(nodes)

        @property
        def main_port(self) -> int:
            job, step = (int(os.environ.get(name, 0)) for name in ("SLURM_JOB_ID", "SLURM_STEP_ID"))
            return int(os.environ.get("MASTER_PORT") or 15_000 + (job + 1_009 * step) % 10_000)

        def local_rank(self) -> int:
            return 0

        def node_rank(self) -> int:
            return rank.number

    class Strategy(DDPStrategy):
        def _configure_launcher(self) -> None:
            """Fabric's launcher would run the user's script again, and refuses notebooks."""

    logging.getLogger("lightning_fabric").setLevel(logging.WARNING)
    backend = "nccl" if device.type == "cuda" and torch.distributed.is_nccl_available() else "gloo"
    if store is not None:  # Fabric would open a port on every network
        torch.distributed.init_process_group("gloo", None, PATIENCE, rank.count, rank.number, store)
    strategy = Strategy(
        parallel_devices=[device], cluster_environment=Started(), process_group_backend=backend, timeout=PATIENCE
    )
    fabric = Fabric(accelerator=device.type, strategy=strategy, devices=1, num_nodes=rank.count)
    fabric.launch()
    return Team(rank, fabric, None if store is None else torch.distributed.new_group(None, PATIENCE, backend))
