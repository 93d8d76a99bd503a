"""From the files, folders and globs that a user gives to a list of scans."""

import glob
import os
from collections.abc import Hashable, Iterable
from pathlib import Path

from fewclick.core.errors import InputError
from fewclick.io.atomic import identity, naming_os_errors
from fewclick.io.formats.registry import FORMATS
from fewclick.io.telling import scans_among


def find_scans(patterns: Iterable[str | Path]) -> list[Path]:
    """The scans named by files, folders and globs: in the order given, sorted within each, and each once."""
    scans: dict[Hashable, Path] = {}
    for pattern in patterns:
        with naming_os_errors(pattern, "cannot be read"):
            for scan in _expand(Path(pattern)):
                scans.setdefault(identity(scan), scan)
    return list(scans.values())


def _expand(pattern: Path) -> list[Path]:
    if os.path.isdir(pattern):  # noqa: PTH112 - Path.is_dir raises on a name that the disk cannot hold
        if scans := scans_among(pattern.iterdir()):
            return scans
        raise InputError(f"{pattern}: no scan in this folder; for its subfolders, give '{pattern / '**'}'")
    if os.path.lexists(pattern):
        return [pattern]
    if not set(str(pattern)) & set("*?["):
        raise InputError(f"{pattern}: no such file or folder")
    # The part that exists is literal, so `tiles [2024]/*.laz` works.
    root = next((parent for parent in pattern.parents if os.path.lexists(parent)), Path(pattern.anchor))
    rest = pattern.relative_to(root)
    if rest.suffix.lower() in FORMATS:
        rest = rest.with_suffix("." + "".join(f"[{letter.lower()}{letter.upper()}]" for letter in rest.suffix[1:]))
    matches = [root / name for name in glob.glob(str(rest), root_dir=root, recursive=True)]  # noqa: PTH207
    if pattern.suffix.lower() == ".label" and matches:  # otherwise they only come with their sweeps
        return sorted(matches)
    if scans := scans_among(path for match in matches for path in (match.iterdir() if match.is_dir() else [match])):
        return scans
    raise InputError(f"{pattern}: matches no scan; name a file by itself to learn why it is none")
