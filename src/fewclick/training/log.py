"""The training log: a CSV file, and the same for TensorBoard where that is installed."""

import logging
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from fewclick.core.errors import InputError
from fewclick.io.atomic import check_writable, naming_os_errors, replacing
from fewclick.training.observer import Step

_log = logging.getLogger("fewclick")
_COLUMNS = "step,done,seconds,learning_rate,loss"


class TrainingLog:
    """An observer. Its first step replaces what the folder held from that step on, so a resumed run has one log."""

    def __init__(self, folder: Path | str) -> None:
        self._path, self._begun, self._warned = Path(folder) / "log.csv", False, False
        self._board: Any = None
        check_writable(self._path)
        if (lines := self._lines()) and not lines[0].startswith(_COLUMNS):
            raise InputError(f"{self._path}: exists and is not a training log; remove it, or choose another folder")

    def __call__(self, step: Step) -> None:
        values = step.number, step.done, step.seconds, step.learning_rate, step.loss, *step.losses.values()
        try:
            if not self._begun:
                self._begin(step)
            with naming_os_errors(self._path, "cannot be written"):
                with self._path.open("a", encoding="utf-8") as file:
                    print(values[0], *(f"{value:.6g}" for value in values[1:]), sep=",", file=file)
                if self._board:
                    scalars = {"loss": step.loss, "learning_rate": step.learning_rate}
                    for name, value in (scalars | {f"loss/{part}": own for part, own in step.losses.items()}).items():
                        self._board.add_scalar(name, value, step.number)
        except InputError as error:  # a spreadsheet may hold the file
            if not self._warned:
                _log.warning("%s; training goes on, and the log will have gaps.", error)
            self._warned = True

    def close(self) -> None:
        if self._board:
            self._board.close()

    def _lines(self) -> list[str]:
        with naming_os_errors(self._path, "cannot be read"):
            return self._path.read_text("utf-8-sig", "replace").splitlines() if self._path.exists() else []

    def _begin(self, step: Step) -> None:
        numbered = ((line.partition(",")[0], line) for line in self._lines())
        earlier = [line for number, line in numbered if number.isdecimal() and int(number) < step.number]
        with replacing(self._path) as partial:
            partial.write_text("\n".join([",".join([_COLUMNS, *step.losses]), *earlier, ""]), "utf-8")
        self._begun = True
        if not find_spec("tensorboard"):
            _log.info("The log is %s. For TensorBoard too: pip install tensorboard", self._path)
            return
        from torch.utils.tensorboard import SummaryWriter

        # An absolute path, since the library would take a name with :// in it for an address.
        with naming_os_errors(self._path.parent, "cannot be written"):
            self._board = SummaryWriter(str(self._path.parent.resolve()), purge_step=step.number, flush_secs=5)
