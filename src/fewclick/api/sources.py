"""Scans given as files or as clouds, and which of them each click is in."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from fewclick.core.cloud import Cloud
from fewclick.core.errors import InputError
from fewclick.core.labels import Labels
from fewclick.io.finding import find_scans
from fewclick.io.scans import check_scan, read
from fewclick.io.streams import Lazy
from fewclick.io.streams import Source as Source

Scans = Source | str | Iterable[Source | str]


def gather(scans: Scans) -> list[Source]:
    """Clouds as they are; files, folders and globs as files, each checked but not yet read."""
    given = [scans] if isinstance(scans, Cloud | Lazy | Path | str) else list(scans)
    files = find_scans(scan for scan in given if isinstance(scan, Path | str))
    for file in files:
        check_scan(file)
    if not given:
        raise InputError("no scan was given")
    return [*(scan for scan in given if isinstance(scan, Cloud | Lazy)), *files]


def load(source: Source | str) -> Cloud:
    return read(source) if isinstance(source, Path | str) else source.load() if isinstance(source, Lazy) else source


def _parts(source: Source) -> tuple[str, ...]:
    path = source if isinstance(source, Path) else source.path
    return () if path is None else Path(os.path.normpath(path.absolute())).parts


def _key(parts: Iterable[str]) -> str:
    return unicodedata.normalize("NFC", "/".join(parts))


def _by_tail(sources: list[Source]) -> dict[str, list[int]]:
    """The scans that each file name, with any number of parent folders, could mean."""
    meanings = defaultdict(list)
    for at, parts in enumerate(map(_parts, sources)):
        for depth in range(1, len(parts) + 1):
            meanings[_key(parts[-depth:])].append(at)
    return meanings


def scan_names(sources: list[Source]) -> list[str]:
    """What a clicks file calls each scan: its name, with as many parent folders as tell it from the others."""
    meanings = _by_tail(sources)
    tails = ([_key(parts[-depth:]) for depth in range(1, len(parts) + 1)] for parts in map(_parts, sources))
    return [next((tail for tail in own if len(meanings[tail]) == 1), "") for own in tails]


def scan_of_clicks(sources: list[Source], labels: Labels) -> list[int]:
    """For each click, the number of its scan, or −1 if it names none."""
    meanings = _by_tail(sources)
    nameless = len(sources) == 1 and not _parts(sources[0]) and len(set(labels.scans) - {""}) < 2
    found = {"": [0 if len(sources) == 1 else -1]}
    for click, name in enumerate(labels.scans):
        if name not in found:
            found[name] = [0] if nameless else _meant(name, meanings)
        if len(found[name]) != 1:
            raise InputError(f"{labels.where(click)}: {_mismatch(name, found[name], sources)}")
    return [found[name][0] for name in labels.scans]


def _meant(name: str, meanings: dict[str, list[int]]) -> list[int]:
    key = _key(part for part in Path(name.replace("\\", "/")).parts if part != "..")
    in_any_case = (at for tail, own in meanings.items() if tail.casefold() == key.casefold() for at in own)
    return meanings.get(key) or list(in_any_case)


def _mismatch(name: str, matches: list[int], sources: list[Source]) -> str:
    names = [own or "a Cloud with no path of its own" for own in scan_names(sources)]
    shown = [names[at] for at in matches] or names
    listed = ", ".join(shown[:5]) + (f" and {len(shown) - 5} more" if len(shown) > 5 else "")
    return f"'{name}' could be any of {listed}" if matches else f"scan '{name}' is not among those given: {listed}"
