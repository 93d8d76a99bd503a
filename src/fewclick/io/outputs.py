"""Where each scan's output goes, and the way back from an output to its truth."""

import logging
import os
from collections import Counter, defaultdict
from pathlib import Path

from fewclick.core.errors import InputError
from fewclick.io.atomic import check_writable, identity
from fewclick.io.formats import kitti
from fewclick.io.formats.registry import FORMATS
from fewclick.io.names import caseless

_log = logging.getLogger("fewclick")
_NEAREST = ".ply"  # it holds any field, every coordinate bit for bit, and rows with no position


def plan_outputs(scans: list[Path], folder: Path, *, adds_fields: bool = False) -> list[Path]:
    """Where in `folder` each scan's output goes, once it is known that all can be written.

    `adds_fields` says that the outputs will have more than a class, such as a confidence.
    """
    reasons = {".e57": "E57 has no field for a class"}
    if adds_fields:
        reasons |= dict.fromkeys((".bin", ".label"), "KITTI files hold no field but the class")
    places, outputs = mirror_in(folder, scans), []
    stems = Counter(caseless(place.with_suffix("").parts) for place in places)
    for place in places:
        if place.suffix.lower() in reasons:  # `a.e57` beside `a.ply` becomes `a.e57.ply`
            place = place.with_name(
                (place.stem if stems[caseless(place.with_suffix("").parts)] == 1 else place.name) + _NEAREST
            )
        outputs.append(place)
    if len({caseless(output.parts) for output in outputs}) < len(outputs):
        raise InputError(
            f"{folder}: two outputs would have one name; rename the scans that end in .e57.ply or .bin.ply"
        )
    sweeps = [scan for scan in scans if FORMATS.get(scan.suffix.lower()) is kitti]
    inputs = {identity(scan): scan for scan in (*scans, *filter(None, map(kitti.partner, sweeps)))}
    for output in (*outputs, *(own.with_suffix(".label") for own in outputs if own.suffix.lower() == ".bin")):
        if scan := inputs.get(identity(output)):
            raise InputError(f"{folder}: writing here would overwrite the input {scan}; choose another folder")
        check_writable(output)
    for suffix in sorted(reasons.keys() & {scan.suffix.lower() for scan in scans}):
        _log.warning(f"{reasons[suffix]}, so each {suffix} scan is written as {_NEAREST}")
    return outputs


def find_truths(folder: Path, predicted: list[Path]) -> list[Path]:
    """Each output's namesake in `folder`; or else the scan there that differs from it only in its format."""
    return [_in_any_format(place) for place in mirror_in(folder, predicted)]


def mirror_in(folder: Path, scans: list[Path]) -> list[Path]:
    """Each scan's place in `folder`: under its own name, and enough parent folders to be unique."""
    parts = [Path(os.path.normpath(scan.absolute())).parts[1:] for scan in scans]
    namesakes = defaultdict(list)
    for names in parts:
        namesakes[caseless(names[-1:])].append(names)
    depths = {name: _depth_that_tells_apart(group) for name, group in namesakes.items()}
    outputs: dict[str, Path] = {}
    for names in parts:
        kept = names[-depths[caseless(names[-1:])] :]
        unique, copies = kept, 1
        while caseless(unique) in outputs:  # paths that differ only in case, or in their drive
            copies += 1
            unique = (str(copies), *kept)
        outputs[caseless(unique)] = folder.joinpath(*unique)
    return list(outputs.values())


def _in_any_format(place: Path) -> Path:
    if place.is_file() or not place.name:
        return place
    stem = place.with_suffix("")
    others = [stem] if stem.suffix.lower() in FORMATS else []
    others += [stem.with_name(stem.name + own) for suffix in FORMATS for own in (suffix, suffix.upper())]
    found = list({identity(other): other for other in reversed(others) if other.is_file()}.values())
    if any(other.suffix.lower() == ".bin" for other in found):
        found = [other for other in found if other.suffix.lower() != ".label"]
    if len(found) > 1:
        raise InputError(f"{place}: no such file, and the truth could be {' or '.join(map(str, sorted(found)))}")
    return found[0] if found else place


def _depth_that_tells_apart(paths: list[tuple[str, ...]]) -> int:
    depths = range(1, max(map(len, paths)) + 1)
    return max(depths, key=lambda depth: len({caseless(names[-depth:]) for names in paths}))
