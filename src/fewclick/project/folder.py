"""A project as plain files. Whenever a kill comes, they are whole, agree with each other and hold every saved click."""

import json
import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from itertools import count
from pathlib import Path

from pydantic import TypeAdapter

from fewclick.api.sources import scan_of_clicks
from fewclick.core.axes import Axes, Up
from fewclick.core.classes import Classes
from fewclick.core.errors import InputError
from fewclick.io.atomic import identity, naming_os_errors, replacing
from fewclick.io.finished import stamp
from fewclick.io.labels.classes import read_classes, write_classes
from fewclick.io.labels.clicks import read_labels
from fewclick.io.tables import write_table
from fewclick.project.contents import Click, Contents

FORMAT_VERSION = 1
_HEADER = ("scan", "x", "y", "z", "class")
_TABLES = re.compile(r"(clicks|classes)(-original-\d+)?\.csv")


@dataclass(frozen=True)
class _Index:
    format_version: int
    scans: list[str]
    units: str | None = None
    up: Up = "z"


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = Path(os.path.normpath(path.absolute()))
        self.index, self.classes, self.clicks = (self.path / n for n in ("project.json", "classes.csv", "clicks.csv"))
        self.model, self.prior = self.path / "model.safetensors", self.path / "prior.json"
        self.export, self.export_model = self.path / "export", self.path / "export.safetensors"
        self._stamps: list[str] = []
        self._with_extras: set[Path] = set()

    @property
    def is_project(self) -> bool:
        return os.path.isfile(self.index)  # noqa: PTH113 - Path.is_file raises on a glob that the disk cannot hold

    def makes(self, path: Path) -> bool:
        """Whether this is one of our own files, which a glob may have taken for a scan."""
        path = Path(os.path.normpath(path.absolute()))
        return self.export in path.parents or (path.parent == self.path and bool(_TABLES.fullmatch(path.name)))

    @property
    def changed_outside(self) -> bool:
        return self._stamps != self._stamps_now()

    def read(self, given: Sequence[Path] = ()) -> Contents:
        """`given` scans join the project, or stand for those of their names that have gone from their places."""
        stamps = self._stamps_now()
        known, axes = self._read_index()
        scans = _merged(known, [Path(os.path.normpath(scan.absolute())) for scan in given])
        classes, clicks = Classes((), ()), list[Click]()
        if (class_rows := self._rows(self.classes))[1:]:
            classes = read_classes(self.classes)
        if (rows := self._rows(self.clicks))[1:]:
            labels = read_labels(self.clicks, classes or None)
            try:  # the clicks name the scans as they were, before any moved or got a namesake
                scan_of = scan_of_clicks([*(known or scans)], labels)
            except InputError:
                scan_of = scan_of_clicks([*scans], labels)
            if -1 in scan_of:
                raise InputError(f"{labels.where(scan_of.index(-1))}: the column 'scan' must say which scan it is in")
            classes = labels.classes
            for at, (x, y, z) in enumerate(labels.xyz.tolist()):
                clicks.append(Click(scan_of[at], (x, y, z), classes.codes[labels.indices[at]]))
        self._with_extras = set()
        if rows and (rows[0] != ",".join(_HEADER).encode() or len(rows) != len(clicks) + 1):
            self._with_extras.add(self.clicks)
        if class_rows and class_rows[0] not in (b"code,name", b"code,name,colour"):
            self._with_extras.add(self.classes)
        self._stamps = stamps
        return Contents(tuple(scans), axes, with_colours(classes), tuple(clicks))

    def write(self, new: Contents, old: Contents | None = None) -> None:
        """Only what differs from `old`. No class may differ in both its name and its code."""
        try:
            if old is None or new.classes != old.classes:
                if old and old.clicks:
                    self._write_clicks(new, _shared_words(old.classes, new.classes))
                self._keep_original(self.classes)
                write_classes(self.classes, new.classes)
            self._write_clicks(new, dict(zip(new.classes.codes, new.classes.names, strict=True)))
            if old is None or (new.scans, new.axes) != (old.scans, old.axes):
                index = _Index(FORMAT_VERSION, [self._stored(scan) for scan in new.scans], new.axes.units, new.axes.up)
                with replacing(self.index) as partial:
                    partial.write_text(json.dumps(asdict(index), indent=2) + "\n", "ascii")
        except InputError:
            self._stamps = []
            raise
        self._stamps = self._stamps_now()

    def _write_clicks(self, contents: Contents, words: dict[int, str]) -> None:
        self._keep_original(self.clicks)
        clicks = (click for click in contents.clicks if click.code in words)
        write_table(self.clicks, _HEADER, [[contents.scan_names[c.scan], *c.xyz, words[c.code]] for c in clicks])

    def _keep_original(self, table: Path) -> None:
        """If it may have notes, other columns or open questions, which are not ours to drop."""
        if table in self._with_extras:
            copy = next(p for n in count(1) if not (p := table.with_stem(f"{table.stem}-original-{n}")).exists())
            with replacing(copy) as partial:
                shutil.copyfile(table, partial)
            self._with_extras.remove(table)

    def _read_index(self) -> tuple[list[Path], Axes]:
        if not self.index.exists():
            return [], Axes()
        with naming_os_errors(self.index, "cannot be read"):
            text = self.index.read_bytes()
        try:
            stored = json.loads(text)
            index = None if stored["format_version"] > FORMAT_VERSION else TypeAdapter(_Index).validate_python(stored)
            axes = Axes(index.units, index.up) if index else Axes()
        except json.JSONDecodeError as error:
            raise InputError(f"{self.index}, line {error.lineno}: damaged, and no longer JSON: {error.msg}") from None
        except (KeyError, TypeError, ValueError):
            raise InputError(f"{self.index}: not a fewclick project, or a damaged one") from None
        if index is None:
            raise InputError(f"{self.index}: this project was made by a newer fewclick; upgrade to open it")
        return [Path(os.path.normpath(self.path / scan)) for scan in index.scans], axes

    def _stored(self, scan: Path) -> str:
        """Relative where it can be, so that a project and its scans can move together."""
        same_drive = scan.anchor == self.path.anchor
        return (Path(os.path.relpath(scan, self.path)) if same_drive else scan).as_posix()

    def _stamps_now(self) -> list[str]:
        return [stamp(path) for path in (self.index, self.classes, self.clicks)]

    @staticmethod
    def _rows(path: Path) -> list[bytes]:
        with naming_os_errors(path, "cannot be read"):
            return path.read_bytes().removeprefix(b"\xef\xbb\xbf").strip().splitlines() if path.exists() else []


def with_colours(classes: Classes) -> Classes:
    if all(classes.colours):
        return classes
    from fewclick.report.colours import class_colours  # matplotlib is slow to import

    return replace(
        classes, colours=tuple("#" + bytes(round(255 * c) for c in rgb).hex() for rgb in class_colours(classes))
    )


def _merged(known: list[Path], given: list[Path]) -> list[Path]:
    scans, present = list(known), {identity(scan) for scan in known}
    gone = [at for at, scan in enumerate(known) if not scan.exists()]
    for scan in (scan for scan in given if identity(scan) not in present):
        if namesakes := [at for at in gone if known[at].name == scan.name]:
            closest = max(namesakes, key=lambda at: _shared_tail(known[at], scan))
            scans[closest] = scan
            gone.remove(closest)
        else:
            scans.append(scan)
    return scans


def _shared_tail(a: Path, b: Path) -> int:
    return len(os.path.commonprefix([a.parts[::-1], b.parts[::-1]]))  # noqa: RUF071 - of parts, not of text


def _shared_words(old: Classes, new: Classes) -> dict[int, str]:
    """For each new code, a word that means its class in both, so that either classes file fits the clicks."""
    pairs = zip(new.codes, new.names, strict=True)
    return {
        code: name if name in old.names else str(code) for code, name in pairs if name in old.names or code in old.codes
    }
