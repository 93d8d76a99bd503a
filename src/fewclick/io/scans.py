"""Finding, reading and writing scans, whatever their format."""

import glob
import os
import unicodedata
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, Protocol

import numpy as np

from fewclick.core.arrays import Array
from fewclick.core.axes import Axes, Up
from fewclick.core.cloud import Cloud
from fewclick.core.errors import InputError
from fewclick.core.prediction import Prediction
from fewclick.io.atomic import check_writable, identity, naming_os_errors, replacing
from fewclick.io.columns import Columns, output_columns
from fewclick.io.las import scan as las
from fewclick.io.ply import scan as ply


class Format(Protocol):
    """What the module of a format offers. `path` is the name that the user knows the open `file` by."""

    def check(self, file: BinaryIO, path: Path) -> None: ...

    def read(self, file: BinaryIO, path: Path) -> Cloud: ...

    def describe(self, cloud: Cloud) -> dict[str, str | None]: ...

    def write(self, file: BinaryIO, path: Path, cloud: Cloud, columns: Columns) -> None: ...


_FORMATS: dict[str, Format] = {".las": las, ".laz": las, ".ply": ply}
_SUFFIXES = " or ".join(_FORMATS)


def read(path: Path | str, *, units: str | None = None, up: Up = "z") -> Cloud:
    """Every point of a scan, with all that is needed to write it back unchanged.

    `units`, such as `ft` or `ft,m` (across, up), overrule the file's own.
    """
    path, axes = Path(path), Axes(units, up)
    with naming_os_errors(path, "cannot be read"), _open(path) as file, _naming(path):
        try:
            return _format_of(path).read(file, path).measured_by(axes)
        except MemoryError:
            raise InputError(f"{path}: its points do not fit in memory; split it into tiles") from None


def write(
    path: Path | str,
    cloud: Cloud,
    prediction: Prediction | None = None,
    *,
    confidence: bool = False,
    probabilities: bool = False,
    fields: Mapping[str, Array] | None = None,
) -> None:
    """Writes `cloud` with the classes of `prediction`, and nothing else changed.

    `confidence` adds `fewclick_confidence` and `fewclick_entropy`; `probabilities` adds `fewclick_p<code>`.
    `fields` are added too, in the place of any of the same names.
    """
    columns = output_columns(cloud, prediction, confidence=confidence, probabilities=probabilities)
    write_columns(Path(path), cloud, columns.with_fields(fields or {}, cloud))


def write_columns(path: Path, cloud: Cloud, columns: Columns) -> None:
    check_writable(path, [cloud.path] if cloud.path else [])
    scan_format = _format_of(path)
    with replacing(path) as partial, partial.open("wb") as file, _naming(path):
        scan_format.write(file, path, cloud, columns)


def check_scan(path: Path | str) -> None:
    """Refuses a file that is missing, cut short or no scan at all, without reading its points."""
    path = Path(path)
    with naming_os_errors(path, "cannot be read"), _open(path) as file, _naming(path):
        _format_of(path).check(file, path)


def describe(path: Path | str) -> dict[str, Any]:
    """What `fewclick info` prints. The bounds come from the points, since headers are often wrong."""
    cloud = read(path)
    finite = cloud.xyz if np.isfinite(cloud.xyz).all() else cloud.xyz[np.isfinite(cloud.xyz).all(axis=1)]
    counts = np.bincount(cloud.fields.get("classification", np.empty(0, np.uint8)))
    return {
        "scan": str(path),
        "points": len(cloud),
        "min": [float(axis.min()) for axis in finite.T] if len(finite) else None,
        "max": [float(axis.max()) for axis in finite.T] if len(finite) else None,
        "fields": list(cloud.fields),
        **_format_of(Path(path)).describe(cloud),
        "units_m": list(cloud.units_m),
        "classes": {code: int(count) for code, count in enumerate(counts) if count},
    }


def find_scans(patterns: Iterable[str | Path]) -> list[Path]:
    """The scans named by files, folders and globs: in the order given, sorted within each, and each once."""
    scans: dict[Hashable, Path] = {}
    for pattern in patterns:
        with naming_os_errors(pattern, "cannot be read"):
            for scan in _expand(Path(pattern)):
                scans.setdefault(identity(scan), scan)
    return list(scans.values())


def plan_outputs(scans: list[Path], folder: Path) -> list[Path]:
    """Where in `folder` each scan's output goes, once it is known that all can be written."""
    inputs, outputs = {identity(scan): scan for scan in scans}, mirror_in(folder, scans)
    for output in outputs:
        if scan := inputs.get(identity(output)):
            raise InputError(f"{folder}: writing here would overwrite the input {scan}; choose another folder")
        check_writable(output)
    return outputs


def mirror_in(folder: Path, scans: list[Path]) -> list[Path]:
    """Each scan's place in `folder`: under its own name, and enough parent folders to be unique."""
    parts = [Path(os.path.normpath(scan.absolute())).parts[1:] for scan in scans]
    namesakes = defaultdict(list)
    for names in parts:
        namesakes[_caseless(names[-1:])].append(names)
    depths = {name: _depth_that_tells_apart(group) for name, group in namesakes.items()}
    outputs: dict[str, Path] = {}
    for names in parts:
        kept = names[-depths[_caseless(names[-1:])] :]
        unique, copies = kept, 1
        while _caseless(unique) in outputs:  # paths that differ only in case, or in their drive
            copies += 1
            unique = (str(copies), *kept)
        outputs[_caseless(unique)] = folder.joinpath(*unique)
    return list(outputs.values())


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        if str(error).startswith(f"{path}: "):
            raise
        raise InputError(f"{path}{',' if str(error).startswith('row ') else ':'} {error}") from None


def _format_of(path: Path) -> Format:
    if path.suffix.lower() not in _FORMATS:
        raise InputError(f"{path}: not a known kind of scan; the name must end in {_SUFFIXES}")
    return _FORMATS[path.suffix.lower()]


def _open(path: Path) -> BinaryIO:
    if not path.is_file():
        raise InputError(f"{path}: {'is not a file' if path.exists() else 'no such file'}")
    with path.open("rb") as file:
        start = file.read(64)
    if not start:
        raise InputError(f"{path}: the file is empty")
    if start.startswith(b"version https://git-lfs"):
        raise InputError(f"{path}: this is a Git LFS pointer, not the scan itself; fetch it with `git lfs pull`")
    return path.open("rb")


def _expand(pattern: Path) -> list[Path]:
    if os.path.isdir(pattern):  # noqa: PTH112 - Path.is_dir raises on a name that the disk cannot hold
        if scans := _scans_among(pattern.iterdir()):
            return scans
        raise InputError(f"{pattern}: no {_SUFFIXES} file in this folder; for its subfolders, give '{pattern / '**'}'")
    if os.path.lexists(pattern):
        return [pattern]
    if not set(str(pattern)) & set("*?["):
        raise InputError(f"{pattern}: no such file or folder")
    # The part that exists is literal, so `tiles [2024]/*.laz` works.
    root = next((parent for parent in pattern.parents if os.path.lexists(parent)), Path(pattern.anchor))
    rest = pattern.relative_to(root)
    if rest.suffix.lower() in _FORMATS:
        rest = rest.with_suffix("." + "".join(f"[{letter.lower()}{letter.upper()}]" for letter in rest.suffix[1:]))
    matches = [root / name for name in glob.glob(str(rest), root_dir=root, recursive=True)]  # noqa: PTH207
    if scans := _scans_among(path for match in matches for path in (match.iterdir() if match.is_dir() else [match])):
        return scans
    raise InputError(f"{pattern}: matches no {_SUFFIXES} file")


def _scans_among(paths: Iterable[Path]) -> list[Path]:
    """Hidden files are left out: macOS puts a `._tile.laz` beside each `tile.laz` on foreign disks."""
    return sorted(p for p in paths if p.suffix.lower() in _FORMATS and not p.name.startswith(".") and not p.is_dir())


def _caseless(names: tuple[str, ...]) -> str:
    return unicodedata.normalize("NFC", "/".join(names)).casefold()


def _depth_that_tells_apart(paths: list[tuple[str, ...]]) -> int:
    depths = range(1, max(map(len, paths)) + 1)
    return max(depths, key=lambda depth: len({_caseless(names[-depth:]) for names in paths}))
