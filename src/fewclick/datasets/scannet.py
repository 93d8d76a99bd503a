"""ScanNet v2 (Dai et al., CVPR 2017), as it is downloaded or as Pointcept prepares it."""

import re
from functools import partial
from pathlib import Path

import numpy as np

from fewclick.core.arrays import Ints
from fewclick.core.cloud import Cloud
from fewclick.core.errors import InputError
from fewclick.core.scannet import SCANNET_CLASSES
from fewclick.datasets.collection import METRES, Entry, Part, existing, subfolders
from fewclick.datasets.pointcept import is_prepared, read_prepared
from fewclick.io.atomic import naming_os_errors, replacing
from fewclick.io.scans import read

# The official split is by room. Rooms 0 to 706 were each scanned this many times, and the 100 test rooms once.
_SCANS_OF_ROOM = (
    "32231231132233113312212133131333213221322232323121343113222322312313211134311232331232334311531231223"
    "62213311233323331312323213211133131331123232132113232131231531243313232232113111431112211133213131133"
    "13333313243132112132231121131332112223133121123131112331123422332133322231232331311141321322322312232"
    "31223123133111211411222111312313323313211222332323312323213412312233212133331332313132111332332222112"
    "31322223211351333313324121212134121231112223331632112322111212213323326332232221211223112211113123311"
    "51133321123231121132321231122213113331313133211232123331211111232323233313323333234432322113333321232"
    "32343223322111212212323373121211113141133222131223411211333233122226222332211123311122532434213332231"
)
_TEST_ROOMS = 100
_VALIDATION_ROOMS = frozenset({
    11, 15, 19, 25, 30, 46, 50, 63, 64, 77, 81, 84, 86, 88, 95, 100, 131, 139, 144, 146, 149, 153, 164, 169, 187, 193,
    196, 203, 207, 208, 217, 221, 222, 231, 246, 249, 251, 256, 257, 277, 278, 300, 304, 307, 314, 316, 328, 329, 334,
    338, 342, 343, 351, 353, 354, 355, 356, 357, 377, 378, 382, 389, 406, 412, 414, 423, 426, 427, 430, 432, 435, 441,
    458, 461, 462, 474, 488, 490, 494, 496, 500, 518, 527, 535, 549, 550, 552, 553, 558, 559, 565, 568, 574, 575, 578,
    580, 583, 591, 593, 595, 598, 599, 606, 607, 608, 609, 616, 618, 621, 629, 633, 643, 644, 645, 647, 648, 651, 652,
    653, 655, 658, 660, 663, 664, 665, 670, 671, 678, 684, 685, 686, 689, 690, 693, 695, 696, 697, 699, 700, 701, 702,
    704,
})  # fmt: skip
_SPLITS = "train", "val", "test"
_SPLIT_OF_FOLDER = {"scans": None, "scans_test": "test", "train": "train", "val": "val", "test": "test"}
_SCENE = r"scene\d{4}_\d{2}"


def official_scenes(split: str) -> list[str]:
    counts = enumerate(map(int, _SCANS_OF_ROOM + "1" * _TEST_ROOMS))
    return [f"scene{room:04}_{scan:02}" for room, count in counts if _split_of(room) == split for scan in range(count)]


def find_scannet(folder: Path) -> dict[str, Part]:
    """A scene's split is that of `scannetv2_<split>.txt`, else that of its parent folder, else the official one."""
    homes = [folder, *(own for own in subfolders(folder) if own.name in _SPLIT_OF_FOLDER)]
    scenes = {own.name: own for home in homes for own in subfolders(home) if re.fullmatch(_SCENE, own.name)}
    if not scenes:
        raise InputError(
            f"{folder}: this is not ScanNet; expected scans/scene0000_00/scene0000_00_vh_clean_2.ply as it is "
            "downloaded, or train/scene0000_00/coord.npy as Pointcept prepares it"
        )
    lists = {split: _read_list(folder / f"scannetv2_{split}.txt") for split in _SPLITS}
    splits = {name: _SPLIT_OF_FOLDER.get(own.parent.name) or _split_of(int(name[5:9])) for name, own in scenes.items()}
    splits |= {name: split for split in _SPLITS for name in lists[split]}
    parts = {}
    for split, listed in lists.items():
        names = sorted(scenes.keys() & listed if listed else (name for name in scenes if splits[name] == split))
        entries = [Entry(name, partial(read_scene, scenes[name], labelled=split != "test")) for name in names]
        parts[split] = Part(split, entries, official_scenes(split), listed)
    return parts


def read_scene(folder: Path, *, labelled: bool = True) -> Cloud:
    """Every vertex of the mesh, with NYU40 codes. The segments are the units that were annotated, and are not read."""
    if is_prepared(folder):
        existing(folder / "color.npy", "colours")
        return read_prepared(folder, SCANNET_CLASSES.codes, labelled=labelled)
    mesh = _read_with(existing(folder / f"{folder.name}_vh_clean_2.ply", "mesh"), "rgb", "red, green and blue")
    cloud = Cloud(mesh.xyz, path=folder, units_m=METRES, rgb=mesh.fields["rgb"])
    if labelled:
        path = existing(folder / f"{folder.name}_vh_clean_2.labels.ply", "labels")
        truth = _read_with(path, "classification", "a label")
        if len(truth) != len(mesh):
            raise InputError(f"{path}: has {len(truth):,} vertices, but the scene's mesh has {len(mesh):,}")
        cloud.fields["classification"] = truth.fields["classification"]
    return cloud


def write_submission(folder: Path, scene: str, codes: Ints) -> None:
    """What the benchmark's server takes: one NYU40 id a line, in the order of the mesh's vertices."""
    lines = np.array([b"%d\n" % code for code in range(max(SCANNET_CLASSES.codes) + 1)])
    with replacing(folder / f"{scene}.txt") as partial_file:
        partial_file.write_bytes(b"".join(lines[codes].tolist()))


def _split_of(room: int) -> str:
    return "test" if room >= len(_SCANS_OF_ROOM) else "val" if room in _VALIDATION_ROOMS else "train"


def _read_list(path: Path) -> list[str]:
    if not path.exists():
        return []
    with naming_os_errors(path, "cannot be read"):
        names = path.read_text("utf-8-sig", "replace").lower().split()
    if strange := next((name for name in names if not re.fullmatch(_SCENE, name)), None if names else "nothing"):
        raise InputError(f"{path}: expected a scene's name on each line, such as scene0000_00; found {strange[:40]}")
    return names


def _read_with(path: Path, field: str, properties: str) -> Cloud:
    cloud = read(path)
    if field not in cloud.fields:
        raise InputError(f"{path}: expected {properties} on each vertex")
    return cloud
