import numpy as np
import pytest

SCENES = {"train": ["scene0000_00", "scene0001_01"], "val": ["scene0011_00"], "test": ["scene0707_00"]}
# Each thing's NYU40 id and its number among ScanNet's 20 classes, then its name and number in S3DIS.
THINGS = [(2, 1, "floor", 1), (1, 0, "wall", 2), (39, 19, "table", 7), (40, -1, "stairs", 12)]


class Room:
    """A floor, a wall, a table top and some clutter, each of its own colour, on a grid of millimetres."""

    def __init__(self, name):
        rng = np.random.default_rng(list(name.encode()))
        self.things = np.repeat(np.arange(4), [500, 300, 150, 30])
        sizes = np.array([[0.6, 0.6, 0], [0.6, 0, 0.4], [0.2, 0.2, 0], [0.05, 0.05, 0.05]])
        corners = np.array([[0, 0, 0], [0, 0.6, 0.02], [0.2, 0.1, 0.2], [0.5, 0.3, 0.1]])
        self.xyz = (corners[self.things] + sizes[self.things] * rng.random((980, 3))).round(3).astype(np.float32)
        colours = np.array([[180, 140, 90], [220, 220, 210], [60, 40, 160], [30, 200, 40]])
        self.rgb = (colours[self.things] + rng.integers(-20, 20, (980, 3))).astype(np.uint8)
        self.nyu40, self.segment20, self.names, self.s3dis = (
            np.array(own)[self.things] for own in zip(*THINGS, strict=True)
        )

    def write_ply(self, path, labelled):
        columns = [(axis, "<f4", "float") for axis in "xyz"]
        columns += [(channel, "u1", "uchar") for channel in ("red", "green", "blue", "alpha")]
        columns += [("label", "<u2", "ushort")] * labelled
        # The labelled mesh is coloured by class, so its colours must never reach training.
        values = [*self.xyz.T, *([self.nyu40] * 3 if labelled else self.rgb.T), 0 * self.things + 255, self.nyu40]
        vertices = np.rec.fromarrays(values[: len(columns)], dtype=[own[:2] for own in columns])
        header = ["ply", "format binary_little_endian 1.0", "element vertex 980"]
        header += [f"property {kind} {name}" for name, _, kind in columns]
        header += ["element face 1", "property list uchar int vertex_indices", "end_header\n"]
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes("\n".join(header).encode() + vertices.tobytes() + b"\3" + np.arange(3, dtype="<i4").tobytes())

    def write_arrays(self, folder, **segments):
        folder.mkdir(parents=True)
        for name, array in {"coord": self.xyz, "color": self.rgb, "instance": self.things, **segments}.items():
            np.save(folder / f"{name}.npy", array)


@pytest.fixture
def room():
    return Room


@pytest.fixture
def scannet(tmp_path):
    for split, names in SCENES.items():
        for name in names:
            folder = tmp_path / "scannet" / ("scans_test" if split == "test" else "scans") / name
            Room(name).write_ply(folder / f"{name}_vh_clean_2.ply", labelled=False)
            if split != "test":
                Room(name).write_ply(folder / f"{name}_vh_clean_2.labels.ply", labelled=True)
    return tmp_path / "scannet"


@pytest.fixture
def prepared_scannet(tmp_path):
    for split, names in SCENES.items():
        for name in names:
            segments = {} if split == "test" else {"segment20": Room(name).segment20}
            Room(name).write_arrays(tmp_path / "prepared_scannet" / split / name, **segments)
    return tmp_path / "prepared_scannet"


@pytest.fixture
def s3dis(tmp_path):
    for area in range(1, 7):
        own = Room(f"Area_{area}")
        folder = tmp_path / f"s3dis/Stanford3dDataset_v1.2_Aligned_Version/Area_{area}/office_1/Annotations"
        folder.mkdir(parents=True)
        (folder / "._floor_1.txt").write_bytes(b"\0\5\26\7")
        for name in set(own.names):
            rows = np.hstack([own.xyz, own.rgb])[own.names == name]
            np.savetxt(folder / f"{name}_1.txt", rows, "%.3f %.3f %.3f %d %d %d")
    return tmp_path / "s3dis"


@pytest.fixture
def prepared_s3dis(tmp_path):
    for area in range(1, 7):
        own = Room(f"Area_{area}")
        own.write_arrays(tmp_path / f"prepared_s3dis/Area_{area}/office_1", segment=own.s3dis[:, None].astype(np.int16))
    return tmp_path / "prepared_s3dis"


@pytest.fixture
def tiny():
    """Settings that shrink the paper recipe's steps to milliseconds."""
    return {"crops": 2, "crop_points": 300, "network.unet.widths": "16,16", "network.unet.blocks": 1, "steps": 3}


@pytest.fixture
def run(command, tiny):
    """In its commands, TINY stands for those settings."""
    settings = " ".join(f"--set {name}={value}" for name, value in tiny.items())
    return lambda line: command(line.replace("TINY", settings))
