"""Labelled scans as they were found on disk, in the parts that a protocol trains on and scores."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from fewclick.core.cloud import Cloud
from fewclick.core.errors import InputError
from fewclick.geometry.signals import SIGNALS
from fewclick.io.atomic import naming_os_errors
from fewclick.io.footprints import Footprint

METRES = (1.0, 1.0, 1.0)
SENSED = {"withheld", *(field for fields in SIGNALS.values() for field in fields)}
"""The fields that a model may see."""

_MOST_NAMED = 5


@dataclass(frozen=True)
class Entry:
    """A scan that is read only when needed. Its truth, if it has any, is the field `classification`.

    It has a `footprint` if its file says where on the map it lies.
    """

    name: str
    load: Callable[[], Cloud]
    footprint: Footprint | None = None


@dataclass(frozen=True)
class Part:
    """`official` names the scans of the published part, and `listed` those of a list that came with the data."""

    name: str
    entries: Sequence[Entry]
    official: Sequence[str] = ()
    listed: Sequence[str] = ()

    @property
    def missing(self) -> list[str]:
        return sorted({*(self.listed or self.official)} - {entry.name for entry in self.entries})

    @property
    def is_official(self) -> bool:
        return {entry.name for entry in self.entries} == {*self.official}


def subfolders(folder: Path) -> list[Path]:
    """Sorted, and without the hidden ones."""
    with naming_os_errors(folder, "cannot be read as a folder"):
        return sorted(path for path in folder.iterdir() if path.is_dir() and not path.name.startswith("."))


def existing(path: Path, content: str) -> Path:
    if not path.is_file():
        raise InputError(f"{path}: is missing; it should hold the scene's {content}")
    return path


def some_of(names: Sequence[str]) -> str:
    return ", ".join(names[:_MOST_NAMED]) + f" and {len(names) - _MOST_NAMED:,} more" * (len(names) > _MOST_NAMED)
