"""Everything that the page can see of a project or do to it. Any thread may call any method."""

import hashlib
import threading
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from fewclick.core.arrays import Floats
from fewclick.core.classes import Classes
from fewclick.core.errors import InputError
from fewclick.io.bundle import read_bundle
from fewclick.io.finished import stamp
from fewclick.project import tasks
from fewclick.project.contents import Contents, Position
from fewclick.project.display import Display
from fewclick.project.edits import Context, Edit
from fewclick.project.jobs import Job
from fewclick.project.project import Project
from fewclick.project.sharing import Changes
from fewclick.project.shelf import Shelf

if TYPE_CHECKING:
    from fewclick.project.preview import Preview

JobName = Literal["train", "export"]
_POLL_SECONDS = 5
_TAB_LOST_SECONDS = 6 * _POLL_SECONDS


@dataclass
class _Tab:
    scan: int
    seen: float


class Workspace:
    """`prior` is a file or the name of a built-in one. `steps` are those of training, if not the recipe's."""

    def __init__(self, project: Project, prior: str | None = None, steps: int | None = None) -> None:
        self.project, self._prior, self._steps, self._changes = project, prior, steps, Changes()
        self._shelf = Shelf(project.folder.path, self._changes.announce)
        self._tabs: dict[str, _Tab] = {}
        self._focus_m: dict[int, Floats] = {}
        self._jobs: dict[JobName, Job] = {}
        self._trained: tuple[str, dict[str, Any] | None] = "", None
        self._preview: Preview | None = None
        self._lock, self._starting = threading.RLock(), threading.Lock()
        self._shelf.status(project.contents.scans[project.first_scan], project.contents.axes)

    @property
    def prior(self) -> str | None:
        own = self.project.folder.prior
        return self._prior or (str(own) if own.exists() else None)

    def close(self) -> None:
        for job in self._jobs.values():
            job.cancel()
        if self._preview:
            self._preview.close()
        self._shelf.close()
        self._changes.close()

    def state(self, tab: str, scan: int | None = None, after: int = 0) -> dict[str, Any]:
        """For a tab that shows `scan`. Waits a few seconds for a version later than `after`."""
        scan = self._checked(self.project.first_scan if scan is None else scan)
        self._see(tab, scan)
        self._changes.wait(after, _POLL_SECONDS)
        try:
            problem = ""
            if self.project.refresh():
                self._changed()
        except InputError as error:
            problem = str(error)
        version, contents, folder = self._changes.version, self.project.contents, self.project.folder
        by_scan, by_code = (Counter(getattr(c, part) for c in contents.clicks) for part in ("scan", "code"))
        classes = zip(contents.classes.codes, contents.classes.names, contents.classes.colours, strict=True)
        opened = self._shelf.status(contents.scans[scan], contents.axes)
        undo, redo = ([*steps][-1][1] if steps else "" for steps in (self.project.done, self.project.undone))
        return {
            "version": version,
            "id": hashlib.sha256(ascii(folder.path).encode()).hexdigest()[:16],
            "name": folder.path.name,
            "export_folder": str(folder.export),
            "has_prior": bool(self.prior),
            "problem": problem,
            "axes": asdict(contents.axes),
            "scans": [{"name": name, "clicks": by_scan[at]} for at, name in enumerate(contents.scan_names)],
            "classes": [
                {"code": c, "name": name, "colour": colour, "clicks": by_code[c]} for c, name, colour in classes
            ],
            "scan": scan,
            "opening": {"key": opened.key} if isinstance(opened, Display) else opened,
            "clicks": _clicks(contents, scan, opened) if isinstance(opened, Display) else [],
            "undo": undo,
            "redo": redo,
            "preview": self._preview.status(scan) if self._preview else None,
            "trained": self._trained_status(contents),
            "jobs": {name: job.status for name, job in self._jobs.items()},
        }

    def display(self, scan: int) -> Display:
        return self._shelf.display(self.project.contents.scans[self._checked(scan)], self.project.contents.axes)

    def about(self, scan: int) -> dict[str, Any]:
        return self.display(scan).about

    def points(self, scan: int, key: str, pages: Sequence[int]) -> bytes:
        return self._same_display(scan, key).pages(pages).tobytes()

    def shades(self, scan: int, key: str, pages: Sequence[int]) -> bytes:
        """Two bytes for each point of these pages: its class code, and 0 or else 1 + 254 × its entropy."""
        rows = self._same_display(scan, key).pages(pages)["row"]
        return self._preview.shades(scan, rows).tobytes() if self._preview else bytes(2 * len(rows))

    def look(self, scan: int, focus: Position) -> None:
        """Says where the user is looking. The first call starts the preview, so the first picture need not wait."""
        self._focus_m[scan] = self.display(scan).to_metres(np.array(focus))
        self._started_preview()
        self._follow()

    def edit(self, edit: Edit, ticket: str) -> int:
        """Returns, once the edit is on disk, the version from which the state shows it."""
        header = self._trained_header()
        trained = Classes(**header["classes"]) if header else Classes((), ())
        axes = self.project.contents.axes
        self.project.edit(edit, ticket, Context(lambda scan, row: self.display(scan).point(row), trained))
        if axes != self.project.contents.axes:
            self._focus_m.clear()
        self._changed()
        return self._changes.version

    def question(self, scan: int) -> dict[str, Any]:
        question = self._started_preview().question(self._checked(scan))
        at = self.display(question.scan).from_metres(question.xyz_m).tolist()
        return {
            "scan": question.scan,
            "row": question.row,
            "at": at,
            "guess": question.guess,
            "turn": question.turn,
            "voxel": question.voxel_m,
        }

    def objects(self, scan: int) -> dict[str, Any]:
        """The object graph around the view, and what the prior would correct."""
        from fewclick.project.objects import describe_objects

        return self._started_preview().examine(scan, partial(describe_objects, self.display(scan), self.prior))

    def start(self, name: JobName, confidence: bool = False, corrected: bool = False) -> None:
        """`confidence` and `corrected`, by the prior, are options of the export."""
        with self._lock:
            self.project.refresh()
            folder, contents = self.project.folder, self.project.contents
            if len(contents.clicked_codes) < 2:
                raise InputError("First click two classes.")
            if not (name in self._jobs and self._jobs[name].running):
                work = partial(tasks.export, folder, contents, confidence, self.prior if corrected else None)
                work = partial(tasks.train, folder, contents, self._steps) if name == "train" else work
                self._jobs = self._jobs | {name: Job(work, self._changed)}
        self._changed()

    def cancel(self, name: JobName) -> None:
        if job := self._jobs.get(name):
            job.cancel()

    def _checked(self, scan: int) -> int:
        if not 0 <= scan < len(self.project.contents.scans):
            raise InputError(f"the project has no scan {scan}")
        return scan

    def _same_display(self, scan: int, key: str) -> Display:
        if (display := self.display(scan)).key != key:
            raise InputError("the scan has been opened afresh")
        return display

    def _see(self, tab: str, scan: int) -> None:
        with self._lock:
            before, now = self._watched(), time.monotonic()
            self._tabs = {name: own for name, own in self._tabs.items() if now < own.seen + _TAB_LOST_SECONDS}
            self._tabs[tab] = _Tab(scan, now)
            if (watched := self._watched()) != before:
                self._shelf.trim({self.project.contents.scans[at] for at in watched})
                self._changed()

    def _watched(self) -> set[int]:
        return {tab.scan for tab in self._tabs.values()}

    def _started_preview(self) -> "Preview":
        with self._starting:
            if self._preview is None:
                from fewclick.project.preview import Preview

                self._preview = Preview(self.project.folder, self._shelf.reopen, self._changes.announce)
                self._changed()
            return self._preview

    def _changed(self) -> None:
        self._follow()
        self._changes.announce()

    def _follow(self) -> None:
        if self._preview:
            from fewclick.project.library import Wishes

            with self._lock:
                views = {scan: self._focus_m.get(scan) for scan in self._watched()}
                self._preview.follow(Wishes(self.project.contents, views))

    def _trained_header(self) -> dict[str, Any] | None:
        path = self.project.folder.model
        if (now := stamp(path)) != self._trained[0]:
            try:
                self._trained = now, read_bundle(path, "model")[0]
            except InputError:  # the preview reports it
                self._trained = now, None
        return self._trained[1]

    def _trained_status(self, contents: Contents) -> dict[str, Any] | None:
        if not ((header := self._trained_header()) and header["network"]):
            return None
        return {
            "current": header["record"].get("clicks") == contents.digest,
            "fits": tasks.taught_alike(tuple(header["classes"]["codes"]), header["record"], contents),
        }


def _clicks(contents: Contents, scan: int, display: Display) -> list[dict[str, Any]]:
    own = [click for click in contents.clicks if click.scan == scan]
    drawn_at = display.local(np.reshape([click.xyz for click in own], (-1, 3))).tolist()
    return [{"xyz": click.xyz, "at": at, "code": click.code} for click, at in zip(own, drawn_at, strict=True)]
