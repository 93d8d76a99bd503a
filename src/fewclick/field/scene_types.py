"""Each scan's scene type, from a user's table or from ScanNet's metadata."""

import re
from collections.abc import Sequence
from pathlib import Path

from fewclick.core.errors import InputError
from fewclick.field.prior import UNTYPED, name_key
from fewclick.io.atomic import naming_os_errors
from fewclick.io.names import caseless, typed_parts
from fewclick.io.tables import read_table

_COLUMNS = {"scan": ("scan", "file", "filename", "scene"), "type": ("type", "scenetype")}
_SCANNET_SCENE = re.compile(r"scene\d{4}_\d\d")
_SCANNET_TYPE = re.compile(rb"^sceneType[ \t]*=(.*)$", re.MULTILINE)


def read_scene_types(scans: Sequence[Path], source: Path | None = None) -> list[str]:
    """`source` is a table `scan,type`, or a folder of ScanNet's `.txt` files, and must cover every scan.

    With none, a scan has a type if its ScanNet `.txt` lies beside it.
    """
    if source is None:
        return [_scannet_type(scan, scan.parent) for scan in scans]
    if not source.is_dir():
        return _listed_types(scans, source)
    types = [_scannet_type(scan, source) for scan in scans]
    if UNTYPED in types:
        raise InputError(f"{source}: no .txt file here gives a sceneType for {scans[types.index(UNTYPED)]}")
    return types


def _scannet_type(scan: Path, folder: Path) -> str:
    for scene in _SCANNET_SCENE.findall(f"{scan.name} {scan.parent.name}")[:1]:
        for path in (folder / f"{scene}.txt", folder / scene / f"{scene}.txt"):
            with naming_os_errors(path, "cannot be read"):
                if path.is_file() and (line := _SCANNET_TYPE.search(path.read_bytes())):
                    return line[1].decode(errors="replace").strip()
    return UNTYPED


def _listed_types(scans: Sequence[Path], path: Path) -> list[str]:
    """A scan is named with or without its suffix, and with any number of its folders. An empty type is none."""
    table, listed = read_table(path, _COLUMNS, {}), dict[str, str]()
    for row in table.rows:
        scan, scene_type = row.cells["scan"], row.cells["type"]
        earlier = listed.setdefault(caseless(typed_parts(scan)), scene_type)
        if name_key(earlier) != name_key(scene_type):
            raise table.error(row, f"'{scan}' is of type '{scene_type}' here, and '{earlier}' above")
    types = []
    for scan_path in scans:
        whole = scan_path.absolute()
        spellings = [typed_parts(str(own)) for own in (whole, whole.with_suffix(""))]
        names = [caseless(parts[first:]) for first in range(len(spellings[0])) for parts in spellings]
        if not (found := [name for name in (*names, *_SCANNET_SCENE.findall(whole.name)) if name in listed]):
            raise InputError(f"{path}: has no row for {scan_path}; add one, with the type empty if it has none")
        types.append(listed[found[0]])
    return types
