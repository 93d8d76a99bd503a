"""An open project: its contents, kept in step with its folder, with undo and redo."""

import os
import threading
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from fewclick.core.axes import Axes, Up
from fewclick.core.errors import InputError
from fewclick.io.finding import find_scans
from fewclick.io.scans import check_scan, write
from fewclick.project.contents import Contents
from fewclick.project.edits import Context, Edit, Travel
from fewclick.project.folder import Folder

_MOST_STEPS = 500
_VILLAGE = "village"


class Project:
    """With no scans, those of the project in `folder`, or else a generated village. `scans` may name that folder."""

    def __init__(
        self,
        scans: Sequence[str | Path] = (),
        folder: Path | None = None,
        units: str | None = None,
        up: Up | None = None,
    ) -> None:
        Axes(units)
        if folder is None and len(scans) == 1 and Folder(named := Path(scans[0])).is_project:
            scans, folder = (), named
        given = find_scans(scans)
        self.folder = Folder(folder or Path(f"{_usual_name(given)}-fewclick"))
        given = [scan for scan in given if not self.folder.makes(scan)]
        if len(given) == 1:
            check_scan(given[0])
        contents = self.folder.read(given) if given or self.folder.is_project else self._village()
        if not contents.scans:
            raise InputError(f"{self.folder.index}: lists no scans; give some")
        self.contents = replace(contents, axes=Axes(units or contents.axes.units, up or contents.axes.up))
        self.folder.write(self.contents)
        last = contents.clicks[-1].scan if contents.clicks else 0
        self.first_scan = next((at for at, own in enumerate(contents.scans) if _is_only(own, given)), last)
        self.undone: deque[tuple[Contents, str]] = deque(maxlen=_MOST_STEPS)
        self.done: deque[tuple[Contents, str]] = deque(maxlen=_MOST_STEPS)
        self._tickets: deque[str] = deque(maxlen=10 * _MOST_STEPS)
        self._lock = threading.RLock()

    def refresh(self) -> bool:
        """Takes in what another program has changed in the files, and says whether there was any."""
        with self._lock:
            if not self.folder.changed_outside:
                return False
            if not self.folder.is_project:
                raise InputError(f"{self.folder.index}: has gone; put the project back, or start fewclick again")
            old, self.contents = self.contents, self.folder.read()
            if old != self.contents:
                self.done.clear()
                self.undone.clear()
            return old != self.contents

    def edit(self, edit: Edit, ticket: str, context: Context) -> None:
        """On disk when this returns. An edit that is sent again with its `ticket` is made once."""
        with self._lock:
            if ticket in self._tickets:
                return
            try:
                self.refresh()
            except InputError as error:
                raise UnsavedError(str(error)) from None
            old = self.contents
            if isinstance(edit, Travel):
                source, target = (self.done, self.undone) if edit.kind == "undo" else (self.undone, self.done)
                if source:
                    self._save(source[-1][0])
                    target.append((old, source.pop()[1]))
            else:
                new, name = edit.apply(old, context)
                if new != old:
                    self._save(new)
                    self.done.append((old, name))
                    self.undone.clear()
            self._tickets.append(ticket)

    def _save(self, contents: Contents) -> None:
        try:
            self.folder.write(contents, self.contents)
        except InputError as error:
            raise UnsavedError(str(error)) from None
        self.contents = contents

    def _village(self) -> Contents:
        from fewclick.datasets.village import VILLAGE_CLASSES, generate_village

        path = self.folder.path / f"{_VILLAGE}.laz"
        if not path.exists():
            if self.folder.clicks.exists():
                raise InputError(f"{self.folder.clicks}: give the scans that these clicks are in")
            village = generate_village()
            village.fields["classification"][:] = 0
            write(path, village)
        contents = self.folder.read([path])
        return contents if contents.classes else replace(contents, classes=VILLAGE_CLASSES)


class UnsavedError(InputError):
    """The edit is sound, but the files cannot take it just now. It is worth sending again."""


def _usual_name(scans: list[Path]) -> str:
    if len(scans) < 2:
        return scans[0].stem if scans else _VILLAGE
    folders = [scan.resolve().parent for scan in scans]
    return Path(os.path.commonpath([own for own in folders if own.anchor == folders[0].anchor])).name or "scans"


def _is_only(scan: Path, given: list[Path]) -> bool:
    return len(given) == 1 and scan.resolve() == given[0].resolve()
