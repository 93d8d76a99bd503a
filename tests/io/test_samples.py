"""Files that other programs wrote. They are not in the repository, so these tests skip without them."""

import json
from pathlib import Path

import numpy as np
import pytest

from fewclick.io.describing import describe
from fewclick.io.outputs import plan_outputs
from fewclick.io.scans import read, write

SAMPLES = (Path(__file__).parents[2] / "../shared/data/formats").resolve()
EXPECTED = json.loads((SAMPLES / "expected.json").read_text()) if SAMPLES.is_dir() else {}
each_sample = pytest.mark.parametrize("name", EXPECTED)


def assert_same_fields(after, before):
    np.testing.assert_array_equal(after.xyz, before.xyz)
    for field in before.fields.keys() - {"classification"}:
        np.testing.assert_array_equal(after.fields[field], before.fields[field], field)


@each_sample
def test_gives_the_expected_values(name):
    expected, found = EXPECTED[name], describe(SAMPLES / name)
    assert found["points"] == expected["points"]
    assert np.isfinite(read(SAMPLES / name).xyz).all(axis=1).sum() == expected["finite_points"]
    for bound in ("min", "max"):
        assert found[bound] == (expected[bound] and pytest.approx(expected[bound], rel=1e-14, abs=1e-15))


@each_sample
def test_survives_prediction_twice(name, tmp_path, predict):
    before = read(SAMPLES / name)
    [first], [second] = (plan_outputs([SAMPLES / name], tmp_path / folder) for folder in "ab")
    write(first, before, prediction := predict(before), confidence=True)
    assert_same_fields(after := read(first), before)
    np.testing.assert_array_equal(after.fields["classification"], prediction.codes)
    np.testing.assert_array_equal(after.fields["fewclick_confidence"].astype("f4"), prediction.confidence.astype("f4"))
    write(second, after, prediction := predict(before, (1, 9)))
    assert_same_fields(again := read(second), before)
    np.testing.assert_array_equal(again.fields["classification"], prediction.codes)
    assert again.fields.keys() == after.fields.keys() - {"fewclick_confidence", "fewclick_entropy"}


@pytest.mark.parametrize("name", [name for name in EXPECTED if not name.endswith((".laz", ".e57"))])
def test_is_written_back_byte_for_byte(name, tmp_path):
    write(out := tmp_path / Path(name).name, read(SAMPLES / name))
    assert out.read_bytes() == (SAMPLES / name).read_bytes()
