"""Which outputs in a folder are finished, and by what job, so that a rerun can skip them."""

import hashlib
from contextlib import suppress
from pathlib import Path

_NAME = ".fewclick-finished"


def stamp(path: Path) -> str:
    """Changes when the file does."""
    try:
        status = path.stat()
    except OSError:
        return ""
    return f"{path.name!a} {status.st_size} {status.st_mtime_ns}"


class Finished:
    """A hidden file of hashes, a line an output. Losing it, or the end of it, only means doing work again."""

    def __init__(self, folder: Path) -> None:
        self._path, self._lines = folder / _NAME, set[bytes]()
        with suppress(OSError):
            self._lines = set(self._path.read_bytes().split())

    def has(self, output: Path, job: str) -> bool:
        return _line(output, job) in self._lines

    def add(self, output: Path, job: str) -> None:
        with suppress(OSError), self._path.open("ab") as file:
            file.write(b"\n" + _line(output, job))


def _line(output: Path, job: str) -> bytes:
    return hashlib.sha256(f"{job} {stamp(output)}".encode()).hexdigest()[:32].encode()
