"""Scans given as files or as clouds, and which of them each click is in."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from fewclick.core.cloud import Cloud
from fewclick.core.errors import InputError
from fewclick.core.labels import Labels
from fewclick.io.scans import check_scan, find_scans, read

Source = Cloud | Path
Scans = Cloud | Path | str | Iterable[Cloud | Path | str]


def gather(scans: Scans) -> list[Source]:
    """Clouds as they are; files, folders and globs as files, each checked but not yet read."""
    given = [scans] if isinstance(scans, Cloud | Path | str) else list(scans)
    files = find_scans(scan for scan in given if not isinstance(scan, Cloud))
    for file in files:
        check_scan(file)
    if not given:
        raise InputError("no scan was given")
    return [*(scan for scan in given if isinstance(scan, Cloud)), *files]


def load(source: Source | str) -> Cloud:
    return source if isinstance(source, Cloud) else read(source)


def _parts(source: Source) -> tuple[str, ...]:
    path = source.path if isinstance(source, Cloud) else source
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


def clicks_by_scan(sources: list[Source], labels: Labels) -> list[list[int]]:
    """For each scan, the numbers of its clicks."""
    meanings, by_scan = _by_tail(sources), [list[int]() for _ in sources]
    nameless = len(sources) == 1 and not _parts(sources[0]) and len(set(labels.scans) - {""}) < 2
    found: dict[str, list[int]] = {}
    for click, name in enumerate(labels.scans):
        if name not in found:
            found[name] = list(range(len(sources))) if nameless or not name else _meant(name, meanings)
        if len(found[name]) != 1:
            raise InputError(f"{labels.where(click)}: {_mismatch(name, found[name], sources)}")
        by_scan[found[name][0]].append(click)
    return by_scan


def _meant(name: str, meanings: dict[str, list[int]]) -> list[int]:
    key = _key(part for part in Path(name.replace("\\", "/")).parts if part != "..")
    in_any_case = (at for tail, own in meanings.items() if tail.casefold() == key.casefold() for at in own)
    return meanings.get(key) or list(in_any_case)


def _mismatch(name: str, matches: list[int], sources: list[Source]) -> str:
    names = [own or "a Cloud with no path of its own" for own in scan_names(sources)]
    shown = [names[at] for at in matches] or names
    listed = ", ".join(shown[:5]) + (f" and {len(shown) - 5} more" if len(shown) > 5 else "")
    if not name:
        return f"there are several scans, so the column 'scan' must say which one: {listed}"
    return f"'{name}' could be any of {listed}" if matches else f"scan '{name}' is not among those given: {listed}"
