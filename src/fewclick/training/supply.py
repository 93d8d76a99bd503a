"""Each step's batch, drawn during the step before."""

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from fewclick.core.arrays import Floats
from fewclick.training.crops import Batch, Cropper

_Drawn = tuple[Batch, np.random.Generator]


class Supply:
    """A batch depends only on the seed, the step and the rank, so a resumed run draws the same."""

    def __init__(self, cropper: Cropper, seed: int, rank: int) -> None:
        self._cropper, self._seed, self._rank = cropper, seed, rank
        self._worker = ThreadPoolExecutor(1)
        self._coming: dict[int, Future[_Drawn]] = {}

    def aim_at(self, targets: Sequence[Floats]) -> None:
        while self._coming:
            self._coming.popitem()[1].result()
        self._cropper.aim_at(targets)

    def take(self, step: int) -> _Drawn:
        """The batch, and the generator that goes on to augment it."""
        drawn = self._coming.pop(step).result() if step in self._coming else self._draw(step)
        self._coming[step + 1] = self._worker.submit(self._draw, step + 1)
        return drawn

    def close(self) -> None:
        self._worker.shutdown()

    def _draw(self, step: int) -> _Drawn:
        rng = np.random.default_rng([self._seed, step, self._rank])
        return self._cropper.draw(rng), rng
