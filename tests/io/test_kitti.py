import numpy as np
import pytest

from fewclick.core.cloud import Cloud
from fewclick.core.errors import InputError
from fewclick.io.finding import find_scans
from fewclick.io.outputs import plan_outputs
from fewclick.io.scans import read, write

COUNT = 840  # so that the file's size fits every width
RANDOM = np.random.default_rng(0)
AROUND, ROOM = RANDOM.normal(0, (20, 20, 1), (COUNT, 3)), RANDOM.uniform(0, (9, 6, 3), (COUNT, 3))
FRACTIONS, BYTES, RINGS = RANDOM.random((COUNT, 1)), RANDOM.integers(0, 256, (COUNT, 3)), np.arange(COUNT)[:, None] % 32


def sweep(path, *columns):
    path.parent.mkdir(exist_ok=True)
    np.hstack(columns).astype("<f4").tofile(path)
    return path


@pytest.mark.parametrize("xyz", [AROUND, ROOM])
@pytest.mark.parametrize(
    "rest", [[FRACTIONS], [BYTES[:, :1]], [FRACTIONS * 99], [BYTES[:, :1], RINGS], [FRACTIONS, 0 * RINGS]]
)
def test_four_and_five_columns_are_told_apart(tmp_path, xyz, rest):
    cloud = read(sweep(tmp_path / "a.bin", xyz, *rest))
    np.testing.assert_array_equal(
        np.column_stack([cloud.xyz, *cloud.fields.values()]), np.hstack([xyz, *rest], dtype="f4")
    )


@pytest.mark.parametrize("xyz", [AROUND, ROOM])
@pytest.mark.parametrize("rest", [[], [BYTES], [BYTES / 255], [BYTES[:, :1], FRACTIONS], [FRACTIONS, BYTES]])
def test_other_widths_are_refused(tmp_path, xyz, rest):
    with pytest.raises(InputError, match="neither KITTI's"):
        read(sweep(tmp_path / "a.bin", xyz, *rest))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"CCB2" + bytes(60), "CloudCompare"),
        (np.hstack([AROUND, FRACTIONS]).tobytes(), "not a KITTI sweep"),
        (np.hstack([AROUND, FRACTIONS], dtype="<f4").tobytes()[:-6], "cut short"),
    ],
    ids=range(3),
)
def test_other_bytes_are_refused(tmp_path, data, cause):
    (tmp_path / "a.bin").write_bytes(data)
    with pytest.raises(InputError, match=cause):
        read(tmp_path / "a.bin")


@pytest.fixture
def sequence(tmp_path):
    (tmp_path / "labels").mkdir()
    np.resize(np.array([40, 7 << 16 | 10, 258], "<u4"), COUNT).tofile(tmp_path / "labels/0.label")
    return sweep(tmp_path / "velodyne/0.bin", AROUND, FRACTIONS)


def test_labels_are_found_and_instances_kept(tmp_path, sequence, predict):
    for path in (sequence, *find_scans([tmp_path / "labels/*.label"])):
        assert read(path).fields["classification"][:3].tolist() == [40, 10, 18]
    [out] = plan_outputs([sequence], tmp_path / "out")
    write(out, cloud := read(sequence), predict(cloud, (65,)))
    assert out.read_bytes() == sequence.read_bytes()
    assert np.fromfile(out.with_suffix(".label"), "<u4")[:3].tolist() == [65, 7 << 16 | 65, 65]
    assert find_scans([out.parent]) == [out]


def test_the_true_labels_are_never_overwritten(tmp_path, sequence, predict):
    with pytest.raises(InputError, match="would overwrite the input"):
        plan_outputs([sequence], tmp_path / "labels")
    for name in ("0.bin", "0.label"):
        with pytest.raises(InputError, match="never overwritten"):
            write(tmp_path / "labels" / name, cloud := read(sequence), predict(cloud))
    assert [path.name for path in (tmp_path / "labels").iterdir()] == ["0.label"]


def test_labels_of_another_sweep_are_refused(sequence):
    sequence.with_suffix(".label").write_bytes(bytes(8))
    with pytest.raises(InputError, match=r"0\.label has 8 bytes, but the labels of 840 points"):
        read(sequence)


def test_what_kitti_cannot_hold_is_not_dropped(tmp_path, sequence, predict):
    assert plan_outputs([sequence], tmp_path / "out", adds_fields=True) == [tmp_path / "out/0.ply"]
    with pytest.raises(InputError, match="no place for fewclick_confidence"):
        write(tmp_path / "a.bin", cloud := read(sequence), predict(cloud), confidence=True)
    with pytest.raises(InputError, match="would move points"):
        write(tmp_path / "a.bin", Cloud(AROUND + 5e6))
