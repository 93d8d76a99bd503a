"""S3DIS (Armeni et al., CVPR 2016), as it is downloaded, aligned or not, or as Pointcept prepares it."""

import io
from functools import partial
from pathlib import Path

import numpy as np

from fewclick.core.arrays import Floats
from fewclick.core.classes import Classes
from fewclick.core.cloud import Cloud
from fewclick.core.errors import InputError
from fewclick.datasets.collection import METRES, Entry, Part, existing, subfolders
from fewclick.datasets.pointcept import is_prepared, read_prepared
from fewclick.io.atomic import naming_os_errors

_NAMES = (
    "ceiling", "floor", "wall", "beam", "column", "window", "door", "table", "chair", "sofa", "bookcase", "board",
    "clutter",
)  # fmt: skip
S3DIS_CLASSES = Classes(tuple(range(len(_NAMES))), _NAMES)
_CODES = {name: code for code, name in enumerate(_NAMES)} | {"stairs": _NAMES.index("clutter")}

AREAS = tuple(f"Area_{number}" for number in range(1, 7))
# How many rooms of each kind each area has. They are numbered from 1.
_ROOMS = {
    "WC": (1, 2, 2, 4, 2, 0),
    "auditorium": (0, 2, 0, 0, 0, 0),
    "conferenceRoom": (2, 1, 1, 3, 3, 1),
    "copyRoom": (1, 0, 0, 0, 0, 1),
    "hallway": (8, 12, 6, 14, 15, 6),
    "lobby": (0, 0, 0, 2, 1, 0),
    "lounge": (0, 0, 2, 0, 0, 1),
    "office": (31, 14, 10, 22, 42, 37),
    "openspace": (0, 0, 0, 0, 0, 1),
    "pantry": (1, 0, 0, 0, 1, 1),
    "storage": (0, 9, 2, 4, 4, 0),
}
# A few bytes of the release have lost their bit 0x20: a space became 0x00, and a digit 0x10 to 0x19.
_REPAIRS = bytes.maketrans(bytes([0, *range(0x10, 0x1A)]), b" 0123456789")


def official_rooms(area: str) -> list[str]:
    at = AREAS.index(area)
    return [f"{area}/{kind}_{number + 1}" for kind, counts in _ROOMS.items() for number in range(counts[at])]


def find_s3dis(folder: Path) -> dict[str, Part]:
    """`folder` holds the areas, or the release's own folder does, inside it."""
    homes = [folder, *(own for own in subfolders(folder) if own.name.startswith("Stanford3dDataset"))]
    home = next((own for own in homes if any((own / area).is_dir() for area in AREAS)), None)
    if home is None:
        raise InputError(
            f"{folder}: this is not S3DIS; expected Area_1/office_1/Annotations/chair_1.txt as it is downloaded, "
            "or Area_1/office_1/coord.npy as Pointcept prepares it"
        )
    parts = {}
    for area in AREAS:
        rooms = subfolders(home / area) if (home / area).is_dir() else []
        entries = [Entry(f"{area}/{room.name}", partial(read_room, room)) for room in rooms]
        parts[area] = Part(area, entries, official_rooms(area))
    return parts


def read_room(folder: Path) -> Cloud:
    """The room's objects in the order of their names, which is also Pointcept's."""
    if is_prepared(folder):
        existing(folder / "color.npy", "colours")
        return read_prepared(folder, S3DIS_CLASSES.codes)
    paths = sorted((folder / "Annotations").glob("[!.]*.txt"), key=lambda path: path.name)
    if not paths:
        raise InputError(f"{folder}: has no labels; expected files such as Annotations/chair_1.txt, or coord.npy")
    codes, objects = list(map(_code_of, paths)), list(map(_read_object, paths))
    rows, truth = np.vstack(objects), np.repeat(np.array(codes, np.uint8), list(map(len, objects)))
    rgb = rows[:, 3:].round().clip(0, 255).astype(np.uint8)
    return Cloud(rows[:, :3], path=folder, units_m=METRES, rgb=rgb, classification=truth)


def _code_of(path: Path) -> int:
    if (name := path.stem.partition("_")[0].lower()) not in _CODES:
        raise InputError(f"{path}: '{name}' is no class of S3DIS; expected one of {', '.join(_CODES)}")
    return _CODES[name]


def _read_object(path: Path) -> Floats:
    with naming_os_errors(path, "cannot be read"):
        text = path.read_bytes().translate(_REPAIRS)
    if not text.strip():
        raise InputError(f"{path}: the file is empty; unpack the release again")
    try:
        rows = np.loadtxt(io.TextIOWrapper(io.BytesIO(text), "utf-8-sig"), ndmin=2)
    except ValueError as error:
        raise InputError(f"{path}: expected x y z r g b on each line: {str(error).partition(';')[0]}") from None
    if rows.shape[1] != 6:
        raise InputError(f"{path}: expected x y z r g b on each line, not {rows.shape[1]} values")
    return rows
