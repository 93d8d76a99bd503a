"""E57, read through pye57's binding of libE57Format: its own readers drop invalid rows and refuse many fields."""

import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from fewclick.core.arrays import Array, Floats
from fewclick.core.cloud import Cloud
from fewclick.core.errors import InputError
from fewclick.io.columns import Columns
from fewclick.io.formats.fields import distinct, to_cloud
from fewclick.io.limits import check_length, check_size

_START = struct.Struct("<8s8xQ")  # signature, length of the file
_BLOCK_POINTS = 2**18
_CARTESIAN = ("cartesianX", "cartesianY", "cartesianZ")
_SPHERICAL = ("sphericalRange", "sphericalAzimuth", "sphericalElevation")
_NORMAL = ("nor:normalX", "nor:normalY", "nor:normalZ")
_COLOUR = ("colorRed", "colorGreen", "colorBlue")
_NAMES = {"returnIndex": "return_number", "returnCount": "number_of_returns"}
_NAMES |= dict(zip(_NORMAL, ("nx", "ny", "nz"), strict=True))


@dataclass(frozen=True)
class _Scan:
    """One position of the scanner. `types` are those of all its fields that are numbers."""

    points: Any
    count: int
    types: dict[str, np.dtype[Any]]
    axes: tuple[str, ...]
    white: float | None
    rotation: Floats
    translation: Floats


@dataclass(frozen=True)
class _Source:
    scans: int
    crs: str | None
    beyond_fields: list[str]


def check(file: BinaryIO, path: Path) -> None:
    with _opened(file, path):
        pass


def read(file: BinaryIO, path: Path) -> Cloud:
    """All scans in order, each moved by its pose. A field that a scan lacks is 0 there."""
    with _opened(file, path) as (image, scans):
        count, whites = sum(scan.count for scan in scans), {scan.white for scan in scans} - {None}
        rescaled = len(whites) > 1 or not whites <= {1, 255, 65535}
        xyz, at = np.empty((count, 3)), 0
        table = {name: np.zeros(count, own) for name, own in _shared_types(scans, rescaled).items()}
        for scan in scans:
            for block in _blocks(image, scan):
                rows = slice(at, at := at + len(block[scan.axes[0]]))
                xyz[rows] = _placed(scan, block)
                for name in block.keys() & table.keys():
                    scaled = rescaled and scan.white and name in _COLOUR
                    table[name][rows] = np.round(block[name] * 65535 / (scan.white or 1)) if scaled else block[name]
        root = image.root()
        crs = root["coordinateMetadata"].value().strip() if root.isDefined("coordinateMetadata") else ""
        pictures = ["pictures"] * bool(root.isDefined("images2D") and len(root["images2D"]))
    names = distinct(["x", "y", "z", "scan_index", *(_NAMES.get(name, name.rpartition(":")[2]) for name in table)])
    indices = np.repeat(np.arange(len(scans), dtype=np.min_scalar_type(len(scans))), [scan.count for scan in scans])
    cloud, _ = to_cloud(path, dict(zip(names, [*xyz.T, indices, *table.values()], strict=True)), xyz)
    cloud.units_stated = True  # E57 is always in metres
    cloud.source = _Source(len(scans), crs.split('"')[1] if '"' in crs else crs or None, ["scanner poses", *pictures])
    return cloud


def describe(cloud: Cloud) -> dict[str, str | None]:
    source = cloud.source
    assert isinstance(source, _Source)
    return {"format": f"E57, {source.scans} scan{'s' * (source.scans != 1)}", "crs": source.crs}


def write(file: BinaryIO, path: Path, cloud: Cloud, columns: Columns) -> None:
    raise InputError("E57 is read but not written, since it has no field for a class; write .ply or .laz")


@contextmanager
def _opened(file: BinaryIO, path: Path) -> Iterator[tuple[Any, list[_Scan]]]:
    signature, length = _START.unpack(file.read(_START.size).ljust(_START.size, b"\xff"))
    if signature != b"ASTM-E57":
        raise InputError("this is not an E57 file: it does not begin with 'ASTM-E57'")
    if length > (size := file.seek(0, os.SEEK_END)):
        raise InputError(f"the file is cut short: it has {size:,} bytes, and its header says more")
    try:
        from pye57 import libe57
    except ImportError:
        raise InputError("reading E57 needs one more package: pip install pye57") from None
    try:
        image = libe57.ImageFile(str(path), "r")
        try:
            root = image.root()
            nodes = root["data3D"] if root.isDefined("data3D") else []
            scans = [_scan_of(nodes[at], libe57) for at in range(len(nodes))]
            count = sum(scan.count for scan in scans)
            check_size(count, len({name for scan in scans for name in scan.types}))
            check_length(count, count // 8, size)
            yield image, scans
        finally:
            image.close()
    except libe57.E57Exception as error:
        raise InputError(f"it is damaged: {str(error).strip().splitlines()[0]}") from None


def _scan_of(node: Any, libe57: Any) -> _Scan:
    def number(name: str, default: float) -> float:
        if not node.isDefined(name):
            return default
        own = node[name]
        return float(own.scaledValue() if isinstance(own, libe57.ScaledIntegerNode) else own.value())

    prototype, types = libe57.StructureNode(node["points"].prototype()), dict[str, np.dtype[Any]]()
    for field in (prototype[at] for at in range(prototype.childCount())):
        if isinstance(field, libe57.IntegerNode):
            most = field.maximum() + (field.elementName() == "returnIndex")
            types[field.elementName()] = np.result_type(*map(np.min_scalar_type, (field.minimum(), most)))
        elif isinstance(field, libe57.FloatNode | libe57.ScaledIntegerNode):
            single = isinstance(field, libe57.FloatNode) and field.precision() == libe57.E57_SINGLE
            types[field.elementName()] = np.dtype(np.float32 if single else np.float64)
    axes = next((axes for axes in (_CARTESIAN, _SPHERICAL) if set(axes) <= types.keys()), None)
    if axes is None:
        raise InputError("one of its scans has no coordinates")
    white = None
    if _COLOUR[0] in types:
        most = prototype[_COLOUR[0]].maximum() if types[_COLOUR[0]].kind != "f" else 0
        white = number("colorLimits/colorRedMaximum", most) or None
    rotation = _rotation(*(number(f"pose/rotation/{part}", 0) for part in "wxyz"))
    translation = np.array([number(f"pose/translation/{axis}", 0) for axis in "xyz"])
    return _Scan(node["points"], node["points"].childCount(), types, axes, white, rotation, translation)


def _rotation(w: float, x: float, y: float, z: float) -> Floats:
    """The matrix of a quaternion. One that is missing, and so all 0, turns nothing."""
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    turn: Floats = np.eye(3) + 2 * (w * cross + cross @ cross) / (w * w + x * x + y * y + z * z or 1)
    return turn


def _shared_types(scans: list[_Scan], rescaled: bool) -> dict[str, np.dtype[Any]]:
    types: dict[str, np.dtype[Any]] = {}
    for scan in scans:
        for name, own in scan.types.items():
            if name not in (*scan.axes, "cartesianInvalidState", "sphericalInvalidState"):
                types[name] = np.result_type(types.get(name, own), np.uint16 if rescaled and name in _COLOUR else own)
    return types


def _blocks(image: Any, scan: _Scan) -> Iterator[dict[str, Array]]:
    from pye57 import libe57

    if not scan.count:
        return
    size, buffers = min(scan.count, _BLOCK_POINTS), libe57.VectorSourceDestBuffer()
    block = {name: np.empty(size) for name in scan.types}
    for name, values in block.items():
        buffers.append(libe57.SourceDestBuffer(image, name, values, size, True, True))
    reader = scan.points.reader(buffers)
    try:
        for first in range(0, scan.count, size):
            if (found := reader.read()) != min(size, scan.count - first):
                raise InputError(f"it is damaged: a scan of {scan.count:,} points ends after {first + found:,}")
            yield {name: values[:found] for name, values in block.items()}
    finally:
        reader.close()


def _placed(scan: _Scan, block: dict[str, Array]) -> Floats:
    """Where the block's points are, NaN for the invalid. Its normals are turned, and its returns counted from 1."""
    a, b, c = (block[axis] for axis in scan.axes)
    with np.errstate(invalid="ignore", over="ignore"):
        if scan.axes == _SPHERICAL:
            a, b, c = a * np.cos(c) * np.cos(b), a * np.cos(c) * np.sin(b), a * np.sin(c)
        xyz: Floats = np.column_stack([a, b, c]) @ scan.rotation.T + scan.translation
        if block.keys() >= set(_NORMAL):
            block |= zip(_NORMAL, scan.rotation @ np.array([block[name] for name in _NORMAL]), strict=True)
    state = block.get("sphericalInvalidState" if scan.axes == _SPHERICAL else "cartesianInvalidState")
    if state is not None:
        xyz[state != 0] = np.nan
    if "returnIndex" in block:
        block["returnIndex"] += 1
    return xyz
