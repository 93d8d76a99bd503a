"""Which module reads and writes each kind of file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, Protocol

from fewclick.core.cloud import Cloud
from fewclick.core.errors import InputError
from fewclick.io.atomic import naming, naming_os_errors
from fewclick.io.columns import Columns
from fewclick.io.formats import e57, kitti, npy, npz
from fewclick.io.formats.las import scan as las
from fewclick.io.formats.pcd import scan as pcd
from fewclick.io.formats.ply import scan as ply
from fewclick.io.formats.text import scan as text


class Format(Protocol):
    """What the module of a format offers. `path` is the name that the user knows the open `file` by.

    `read` puts in `Cloud.source` what `write` needs to keep the file as it was. If that has `beyond_fields`, they
    name what another format would not be given.
    """

    def check(self, file: BinaryIO, path: Path) -> None: ...

    def read(self, file: BinaryIO, path: Path) -> Cloud: ...

    def describe(self, cloud: Cloud) -> dict[str, str | None]: ...

    def write(self, file: BinaryIO, path: Path, cloud: Cloud, columns: Columns) -> None: ...


FORMATS: dict[str, Format] = {
    **dict.fromkeys((".las", ".laz"), las),
    ".ply": ply,
    ".pcd": pcd,
    ".e57": e57,
    **dict.fromkeys((".xyz", ".xyzrgb", ".xyzn", ".pts", ".asc", ".txt", ".csv"), text),
    ".npy": npy,
    ".npz": npz,
    **dict.fromkeys((".bin", ".label"), kitti),
}
LFS_POINTER = b"version https://git-lfs"


def format_of(path: Path) -> Format:
    if path.suffix.lower() not in FORMATS:
        raise InputError(f"{path}: not a known kind of scan; the name must end in one of {' '.join(FORMATS)}")
    return FORMATS[path.suffix.lower()]


@contextmanager
def opened(path: Path) -> Iterator[BinaryIO]:
    """A scan to read. Whatever goes wrong in the block is said of it."""
    with naming_os_errors(path, "cannot be read"), naming(path):
        if not path.is_file():
            raise InputError("is not a file" if path.exists() else "no such file")
        with path.open("rb") as file:
            if not (start := file.read(len(LFS_POINTER))):
                raise InputError("the file is empty")
        if start == LFS_POINTER:
            raise InputError("this is a Git LFS pointer, not the scan itself; fetch it with `git lfs pull`")
        with path.open("rb") as file:
            try:
                yield file
            except MemoryError:
                raise InputError("its points do not fit in memory; split it into tiles") from None
