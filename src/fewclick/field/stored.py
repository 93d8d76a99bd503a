"""Priors on disk: JSON of raw counts."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field, TypeAdapter, ValidationError

from fewclick.core.classes import Classes
from fewclick.core.errors import InputError
from fewclick.field.prior import SIZE_BINS, Counts, Prior
from fewclick.field.published import scannet_prior
from fewclick.io.atomic import check_writable, naming_os_errors, replacing

FORMAT_VERSION = 1
BUILT_IN = {"scannet": scannet_prior}

_KIND = "fewclick prior"
_MOST_BYTES = 1 << 28
_Count = Annotated[int, Field(ge=0, lt=1 << 48)]
_Length = Annotated[float, Field(gt=0, allow_inf_nan=False)]


@dataclass(frozen=True)
class _StoredCounts:
    scans: _Count
    objects: list[_Count]
    adjacencies: list[list[_Count]]


@dataclass(frozen=True)
class _Stored:
    source: str
    classes: Annotated[list[str], Field(min_length=1)]
    codes: list[int] | None
    radius_m: _Length
    reach_m: _Length
    least_points: Annotated[int, Field(ge=1, lt=1 << 31)]
    scene_types: Annotated[dict[str, _StoredCounts], Field(min_length=1)]
    sizes: list[list[list[_Count]]]


def read_prior(prior: Prior | Path | str) -> Prior:
    """The prior in a file, or the built-in one of this name. A file of that name comes first."""
    if isinstance(prior, Prior):
        return prior
    path = Path(prior)
    with naming_os_errors(path, "cannot be read"):
        if not path.is_file():
            if make := BUILT_IN.get(str(prior).casefold()):
                return make()
            raise InputError(f"{path}: no such file; a prior is made by `prior learn`, or is {', '.join(BUILT_IN)}")
        data = path.read_bytes() if path.stat().st_size < _MOST_BYTES else b""
    try:
        content = json.loads(data)
        if content["kind"] != _KIND:
            raise KeyError
        if content["format_version"] <= FORMAT_VERSION:
            return _restored(TypeAdapter(_Stored).validate_python(content))
    except json.JSONDecodeError as error:
        raise InputError(f"{path}: not a fewclick prior, or a damaged one: line {error.lineno} is not JSON") from None
    except ValidationError as error:
        fault = error.errors()[0]
        raise InputError(f"{path}: damaged at {'.'.join(map(str, fault['loc']))}: {fault['msg']}") from None
    except (KeyError, TypeError, ValueError, RecursionError):
        raise InputError(f"{path}: not a fewclick prior, or a damaged one") from None
    raise InputError(f"{path}: this prior was made by a newer fewclick; upgrade to open it")


def write_prior(path: Path | str, prior: Prior) -> None:
    scene_types = {
        name: {"scans": own.scans, "objects": own.objects.tolist(), "adjacencies": own.adjacencies.tolist()}
        for name, own in prior.by_scene_type.items()
    }
    stored = {
        "kind": _KIND,
        "format_version": FORMAT_VERSION,
        "source": prior.source,
        "classes": prior.names,
        "codes": prior.codes,
        "radius_m": prior.radius_m,
        "reach_m": prior.reach_m,
        "least_points": prior.least_points,
        "scene_types": scene_types,
        "sizes": prior.sizes.tolist(),
    }
    lines = ",\n".join(f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in stored.items())
    with replacing(path) as partial:
        partial.write_bytes(f"{{\n{lines}\n}}\n".encode())


def check_prior_target(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuses to put a prior in the place of an input, or of a scan or a model, as a slip after `--out` would."""
    check_writable(path, inputs)
    with naming_os_errors(path, "cannot be written"):
        if path.is_file() and path.stat().st_size:
            with path.open("rb") as file:
                if _KIND.encode() not in file.read(64):
                    raise InputError(f"{path}: exists and is not a fewclick prior; remove it, or choose another name")


def _restored(stored: _Stored) -> Prior:
    size = len(stored.classes)
    classes = Classes(tuple(range(size) if stored.codes is None else stored.codes), tuple(stored.classes))
    by_scene_type = {
        name: Counts(own.scans, np.array(own.objects, np.int64), np.array(own.adjacencies, np.int64))
        for name, own in stored.scene_types.items()
    }
    sizes = np.array(stored.sizes, np.int64)
    shapes = {(own.objects.shape, own.adjacencies.shape, sizes.shape) for own in by_scene_type.values()}
    if shapes != {((size,), (size, size), (size, 2, SIZE_BINS))}:
        raise ValueError("the tables do not fit the classes")
    codes, lengths = classes.codes if stored.codes else None, (stored.radius_m, stored.reach_m)
    return Prior(classes.names, codes, by_scene_type, sizes, *lengths, stored.least_points, stored.source)
