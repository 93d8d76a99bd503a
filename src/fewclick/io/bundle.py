"""Models and checkpoints on disk: one safetensors file of plain arrays, with a JSON header. Loading runs no code."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from fewclick.core.arrays import Array
from fewclick.core.errors import InputError
from fewclick.io.atomic import naming_os_errors, replacing

FORMAT_VERSION = 1


def digest(header: Any, arrays: Mapping[str, Array]) -> str:
    hasher = hashlib.sha256(json.dumps(header, sort_keys=True).encode())
    for name, array in sorted(arrays.items()):
        hasher.update(f"{name} {array.dtype} {array.shape}".encode())
        hasher.update(array.tobytes())
    return hasher.hexdigest()


def write_bundle(path: Path | str, kind: str, header: Mapping[str, Any], arrays: Mapping[str, Array]) -> None:
    about = {"kind": kind, "format_version": FORMAT_VERSION, "sha256": digest(header, arrays), "header": header}
    contiguous = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    # One key, since safetensors writes several in any order, and equal models should be equal files.
    content = safetensors.numpy.save(contiguous, {"fewclick": json.dumps(about)})
    with replacing(path) as partial:
        partial.write_bytes(content)


def read_bundle(path: Path | str, kind: str) -> tuple[dict[str, Any], dict[str, Array]]:
    foreign = InputError(f"{path}: not a fewclick {kind}, or a damaged one")
    with naming_os_errors(path, "cannot be read"):
        Path(path).open("rb").close()  # safetensors does not say why a file will not open
        try:
            with safetensors.safe_open(path, "numpy") as file:
                about = json.loads(file.metadata()["fewclick"])
                if about["format_version"] > FORMAT_VERSION:
                    raise InputError(f"{path}: this {kind} was made by a newer fewclick; upgrade to open it")
                arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 - not a dict
            if about["kind"] != kind or about["sha256"] != digest(about["header"], arrays):
                raise foreign
        except (safetensors.SafetensorError, json.JSONDecodeError, KeyError, TypeError):
            raise foreign from None
    return about["header"], arrays


def check_replaceable(path: Path) -> None:
    """Refuses to put a model in the place of a scan or a table, as a slip after `--out` would."""
    with naming_os_errors(path, "cannot be written"):
        if path.is_file() and path.stat().st_size:
            with path.open("rb") as file:
                if not file.read(64)[8:].startswith(b'{"__metadata__":{"fewclick"'):
                    raise InputError(f"{path}: exists and is not a fewclick model; remove it, or choose another name")


def prefixed(prefix: str, arrays: Mapping[str, Array]) -> dict[str, Array]:
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def under(prefix: str, arrays: Mapping[str, Array]) -> dict[str, Array]:
    """The inverse of `prefixed`."""
    return {name[len(prefix) + 1 :]: array for name, array in arrays.items() if name.startswith(f"{prefix}.")}
