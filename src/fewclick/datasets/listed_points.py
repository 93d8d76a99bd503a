"""The labelled points of ScanNet's data-efficient benchmark: `points20` and its siblings.

They were written by `torch.save`, so they are pickles. Ours is an unpickler that can only make whole numbers.
"""

import io
import pickle
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from fewclick.core.arrays import Ints
from fewclick.core.errors import InputError
from fewclick.io.atomic import naming_os_errors

_MOST_BYTES = 1 << 28
_TORCH_MAGIC = 0x1950A86A20F9469CFC6C


class _Pickled:
    """Stands in for an array or a dtype, and only keeps what the pickle says about it."""

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


def _as_bytes(text: str, encoding: str) -> bytes:
    return text.encode("latin1")


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if module.partition(".")[0] == "numpy" and name in ("_reconstruct", "ndarray", "dtype"):
            return _Pickled
        if (module, name) == ("_codecs", "encode"):
            return _as_bytes
        raise pickle.UnpicklingError(f"it asks for {module}.{name}, and no code is run from files")


def read_listed_points(path: Path) -> dict[str, Ints]:
    """The numbers of each scene's labelled vertices."""
    with naming_os_errors(path, "cannot be read"), path.open("rb") as file:
        content = file.read(_MOST_BYTES)
    try:
        return {str(scene): _numbers(points) for scene, points in _unpickle(content).items()}
    except Exception as error:  # a damaged pickle can raise nearly anything
        raise InputError(
            f"{path}: expected ScanNet's points20 or a file like it, of vertices by scene: {error}"
        ) from None


def _unpickle(content: bytes) -> Any:
    """Before torch 1.6 the object was the fourth pickle of a stream; since then it is a member of an archive."""
    stream = io.BytesIO(content)
    if content.startswith(b"PK"):
        with zipfile.ZipFile(stream) as archive:
            member = next(name for name in archive.namelist() if name.endswith("data.pkl"))
            stream = io.BytesIO(archive.open(member).read(_MOST_BYTES))
    found = _Unpickler(stream).load()
    return [_Unpickler(stream).load() for _ in range(3)][-1] if found == _TORCH_MAGIC else found


def _numbers(points: Any) -> Ints:
    if isinstance(points, _Pickled):
        _, _, kind, _, data = points.state
        points = np.frombuffer(data, np.dtype(str(kind.arguments[0])).newbyteorder(kind.state[1]))
    elif not all(type(point) is int for point in points):
        raise ValueError("the vertices are not whole numbers")
    return np.asarray(points).astype(np.int64, casting="same_kind")
