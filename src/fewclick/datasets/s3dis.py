"""S3DIS (Armeni et al., CVPR 2016), as it is downloaded, aligned or not, or as Pointcept prepares it."""

from codecs import BOM_UTF8
from functools import partial
from pathlib import Path

import numpy as np

from fewclick.core.arrays import Array, Floats
from fewclick.core.classes import Classes
from fewclick.core.cloud import Cloud
from fewclick.core.errors import InputError
from fewclick.datasets.collection import METRES, Entry, Part, existing, subfolders
from fewclick.datasets.pointcept import is_prepared, read_prepared
from fewclick.io.atomic import naming_os_errors
from fewclick.io.formats.ascii.rows import Style, read_rows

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
_COLUMNS = "xyzrgb"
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
    codes = np.array(list(map(_code_of, paths)), np.uint8)
    xyz, rgb = zip(*map(_read_object, paths), strict=True)
    truth = np.repeat(codes, list(map(len, xyz)))
    return Cloud(np.vstack(xyz), path=folder, units_m=METRES, rgb=np.vstack(rgb), classification=truth)


def _code_of(path: Path) -> int:
    if (name := path.stem.partition("_")[0].lower()) not in _CODES:
        raise InputError(f"{path}: '{name}' is no class of S3DIS; expected one of {', '.join(_CODES)}")
    return _CODES[name]


def _read_object(path: Path) -> tuple[Floats, Array]:
    """Positions and colours."""
    with naming_os_errors(path, "cannot be read"):
        text = path.read_bytes().translate(_REPAIRS).removeprefix(BOM_UTF8)
    if not text.strip():
        raise InputError(f"{path}: the file is empty; unpack the release again")
    try:
        rows = read_rows(np.frombuffer(text, np.uint8), 0, Style(), [None] * len(_COLUMNS), [0, 1, 2])
    except InputError as error:
        raise InputError(f"{path}: expected {' '.join(_COLUMNS)} on each line: {error}") from None
    rgb = np.column_stack([rows.named(_COLUMNS)[channel] for channel in "rgb"])
    return rows.xyz, rgb.round().clip(0, 255).astype(np.uint8)
