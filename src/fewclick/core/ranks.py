"""Whether this process is one of several that torchrun or SLURM started together."""

import os
from dataclasses import dataclass

# Not SLURM_NTASKS, which a batch script has too, though it runs alone.
_VARIABLES = {
    "TORCHELASTIC_RUN_ID": ("RANK", "WORLD_SIZE", "LOCAL_RANK"),
    "SLURM_STEP_NUM_TASKS": ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID"),
}


@dataclass(frozen=True)
class Rank:
    """Process `number` of `count`, and `local` among those on its machine. Both count from 0."""

    number: int = 0
    count: int = 1
    local: int = 0

    @property
    def leads(self) -> bool:
        return self.number == 0


def launched_rank() -> Rank:
    if os.environ.get("SLURM_PTY_PORT") and "TORCHELASTIC_RUN_ID" not in os.environ:
        return Rank()  # typed into the shell of `srun --pty`, whose other tasks do not run it
    for sign, names in _VARIABLES.items():
        if all(name in os.environ for name in (sign, *names)):
            return Rank(*(int(os.environ[name]) for name in names))
    return Rank()
