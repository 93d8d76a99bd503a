import json
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import fewclick
from fewclick import InputError
from fewclick.io import bundle

STORED = Path(__file__).parent / "stored"


@pytest.fixture(scope="module")
def clean(small_model, other_village):
    return small_model.predict(other_village).codes


def test_how_a_scan_is_stored_makes_no_difference(small_model, other_village, rebuilt, clean):
    scan, count = other_village, len(other_village)
    every, foot = np.arange(count), 0.3048
    stray, holes = np.append(every, 0), np.append(every, every[:3000])
    variants = {
        "at the origin": rebuilt(scan, xyz=scan.xyz - scan.xyz.min(axis=0)),
        "in feet": rebuilt(scan, xyz=scan.xyz / foot, units_m=(foot,) * 3),
        "8-bit colour": rebuilt(scan, rgb=scan.fields["rgb"] >> 8),
        "another intensity scale": rebuilt(scan, intensity=scan.fields["intensity"] / 4096),
        "twice": rebuilt(scan, np.tile(every, 2)),
        "a stray point": rebuilt(scan, stray, np.vstack([scan.xyz, scan.xyz[:1] + np.array([1e5, 0, 0])])),
        "missing returns": rebuilt(scan, holes, np.vstack([scan.xyz, np.zeros((3000, 3))])),
    }
    agreement = {name: np.mean(small_model.predict(own).codes[:count] == clean) for name, own in variants.items()}
    assert min(agreement.values()) > 0.995, agreement


def test_withheld_noise_and_missing_points_keep_their_class(small_model, other_village, rebuilt, clean):
    rows = np.append(np.arange(len(other_village)), [0, 0, 0, 0])
    xyz, codes, withheld = other_village.xyz[rows], np.zeros(len(rows), np.uint8), np.zeros(len(rows), bool)
    xyz[-4:, 2] -= [30, 30, 30, np.nan]
    codes[-4:], withheld[-2] = [7, 18, 9, 0], True
    scan = rebuilt(other_village, rows, xyz, classification=codes, withheld=withheld, path="scan.ply")
    assert small_model.predict(scan).confidence[-4:-2].all()  # only LAS means noise by these codes
    result = small_model.predict(rebuilt(scan, path="scan.LAZ"))
    assert result.codes.tolist() == [*clean, 7, 18, 9, 0]
    assert not result.confidence[-4:].any()


def test_ground_on_a_hillside_stays_ground(small_model, other_village, rebuilt):
    xyz, truth = other_village.xyz.copy(), other_village.fields["classification"]
    xyz[:, 2] += np.tan(np.radians(30)) * (xyz[:, 0] - xyz[0, 0])
    assert np.mean(small_model.predict(rebuilt(other_village, xyz=xyz)).codes[truth == 2] == 2) > 0.95


@pytest.mark.parametrize("rows", [[], [0], [0, 1], list(range(19)), [7] * 50])
def test_tiny_scans_get_a_result(small_model, village, rebuilt, rows):
    result = small_model.predict(rebuilt(village, np.array(rows, int)))
    assert set(result.codes) <= set(small_model.classes.codes)
    np.testing.assert_allclose(result.probabilities.sum(axis=1), np.ones(len(rows)), atol=1e-5)


def test_a_missing_signal_is_named(small_model, village, village_clicks, rebuilt, accuracy):
    grey = rebuilt(village, rgb=None)
    with pytest.raises(InputError, match=r"needs rgb.*--without rgb"):
        small_model.predict(grey)
    assert accuracy(fewclick.train(village, village_clicks, recipe="quick", without=["rgb"]), grey) > 0.97


def test_a_saved_model_predicts_the_same_and_hides_the_site(small_model, village, tmp_path):
    small_model.save(tmp_path / "m")
    loaded = fewclick.Model.load(tmp_path / "m")
    assert np.array_equal(loaded.predict(village).probabilities, small_model.predict(village).probabilities)
    assert loaded.assessment == small_model.assessment
    numbers = [own[np.isfinite(own)] for own in safetensors.numpy.load_file(tmp_path / "m").values()]
    assert max(abs(own).max(initial=0) for own in numbers) < village.xyz[:, :2].min() / 10


def test_damaged_foreign_and_newer_models_are_refused(quick_model, tmp_path, monkeypatch):
    path = tmp_path / "m"
    quick_model.save(path)
    whole = path.read_bytes()
    flipped = whole[:-9] + bytes([whole[-9] ^ 1]) + whole[-8:]
    for damaged in (b"", whole[:100], whole[:-1], flipped, safetensors.numpy.save({"a": np.ones(1)})):
        path.write_bytes(damaged)
        with pytest.raises(InputError, match="not a fewclick model, or a damaged one"):
            fewclick.Model.load(path)
    with monkeypatch.context() as patch:
        patch.setattr(bundle, "FORMAT_VERSION", bundle.FORMAT_VERSION + 1)
        quick_model.save(path)
    with pytest.raises(InputError, match="newer fewclick"):
        fewclick.Model.load(path)


@pytest.mark.parametrize("recipe", ["quick", "default", "paper"])
def test_models_of_format_1_still_say_the_same(recipe):
    """The files were made by the first release, from a generated village, and must never be made again."""
    result = fewclick.Model.load(STORED / f"{recipe}-1.safetensors").predict(STORED / "village.laz")
    expected = json.loads((STORED / "probabilities-1.json").read_text())[recipe]
    assert np.mean(abs(result.probabilities[::100] - expected).max(axis=1) < 0.05) > 0.9


@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_models_of_format_1_can_be_continued_with_their_own_network(recipe, village, village_clicks):
    stored = fewclick.Model.load(STORED / f"{recipe}-1.safetensors")
    model = fewclick.train(village, village_clicks, recipe=recipe, steps=1, settings={"crops": 2}, start_from=stored)
    assert model.network.build("cpu").settings == stored.network.build("cpu").settings
    assert model.network.steps_trained == stored.network.steps_trained + 1
