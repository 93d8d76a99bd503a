"""Outputs that appear whole or not at all, and never in place of an input."""

import os
import secrets
import stat
import time
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from fewclick.core.errors import InputError
from fewclick.io.names import caseless

_PAUSES_S = (0.02, 0.08, 0.4)


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Puts `path` before a message that does not begin with it."""
    try:
        yield
    except InputError as error:
        if str(error).startswith((f"{path}: ", f"{path}, ")):
            raise
        raise InputError(f"{path}{',' if str(error).startswith('row ') else ':'} {error}") from None


@contextmanager
def naming_os_errors(path: Path | str, problem: str) -> Iterator[None]:
    """Turns what the operating system refuses into a message about `path`."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: {problem}: {error.strerror or error}") from error


def identity(path: Path | str) -> Hashable:
    """Equal for every name of one file: through links, `..`, or another case on a disk that ignores case.

    Whether a disk does cannot be asked of a file that is yet to be written, so it is taken to.
    """
    real = Path(os.path.realpath(path))
    try:
        status = real.stat()
    except OSError:
        return caseless(real.parts)
    return (status.st_dev, status.st_ino) if status.st_ino else real  # some network disks number no files


@contextmanager
def replacing(path: Path | str) -> Iterator[Path]:
    """Yields an empty file beside `path`, which takes its place if the block succeeds."""
    path = Path(path)
    partial = _partial_in(path.parent)
    check_writable(path)
    try:
        with naming_os_errors(path, "cannot be written"):
            path.parent.mkdir(parents=True, exist_ok=True)
            partial.touch(exist_ok=False)
            usual_mode = partial.stat().st_mode
            yield partial
            with partial.open("rb+") as file:  # or a power cut could leave the new name on an empty file
                os.fsync(file.fileno())
            if partial.stat().st_mode != usual_mode:  # some libraries swap in a private file of their own
                partial.chmod(usual_mode)
        with naming_os_errors(path, "cannot be replaced, perhaps because another program has it open"):
            _put_in_place(partial, path)
    finally:
        with suppress(OSError):
            partial.unlink()


def check_writable(path: Path | str, inputs: Iterable[Path] = ()) -> None:
    """Refuses a target that is a folder, cannot be created or is one of `inputs`. Leaves nothing behind."""
    path = Path(path)
    if identity(path) in map(identity, inputs):
        raise InputError(f"{path}: this is an input, and inputs are never overwritten; choose another output")
    with naming_os_errors(path, "cannot be written"):
        with suppress(FileNotFoundError, NotADirectoryError):
            if not stat.S_ISREG(path.stat().st_mode):
                raise InputError(f"{path}: is a {'folder' if path.is_dir() else 'device or pipe'}; give a file name")
        nearest = next((parent for parent in path.parents if os.path.lexists(parent)), path.parent)
        if not nearest.is_dir():
            raise InputError(f"{path}: cannot be written: {nearest} is not a folder")
        trial = _partial_in(nearest)  # not by `tempfile`, which on Windows tries a closed folder for hours
        trial.touch(exist_ok=False)
        with suppress(OSError):
            trial.unlink()


def _partial_in(folder: Path) -> Path:
    """No reader knows this suffix, so what a kill leaves behind is never taken for a result."""
    return folder / f".fewclick-{secrets.token_hex(6)}.part"


def _put_in_place(partial: Path, path: Path) -> None:
    """On Windows a virus scanner or an indexer holds a new file for a moment, and then it cannot be renamed."""
    for pause_s in _PAUSES_S:
        with suppress(PermissionError):
            partial.replace(path)
            return
        time.sleep(pause_s)
    partial.replace(path)
