import numpy as np
import pytest
import torch

import fewclick
from fewclick import InputError, Labels
from fewclick.datasets.clicks import simulate_clicks
from fewclick.datasets.village import VILLAGE_CLASSES, generate_village
from fewclick.geometry.patches import build_patches
from fewclick.geometry.scale import suitable_voxel_size
from fewclick.inference.inputs import Inputs
from fewclick.training import loop

PAPER = {"crops": 4, "crop_points": 800, "network.unet.widths": (16, 16, 16), "network.unet.blocks": 1}


def content(model, path):
    model.save(path)
    return path.read_bytes()


def test_the_network_learns_from_its_teacher(small_model, village, other_village, accuracy, scene_of):
    scene = scene_of(other_village, small_model.sampling)
    patches = build_patches(scene)
    alone = small_model.network.probabilities(Inputs.of_patches(patches), "auto").argmax(axis=1)
    codes = np.array(small_model.classes.codes)[alone[patches.patch_of_site[scene.site_of_point]]]
    assert np.mean(codes == other_village.fields["classification"]) > 0.9
    assert accuracy(small_model, village) > 0.98


def test_a_sparse_airborne_scan_gets_finer_voxels_than_its_gaps(accuracy):
    sparse = generate_village(seed=3, size_m=150, points_per_m2=0.3)
    clicks, gap_m = simulate_clicks(sparse, VILLAGE_CLASSES, 5), suitable_voxel_size(sparse.xyz)
    derived, coarse = (fewclick.train(sparse, clicks, recipe="quick", voxel_size_m=size) for size in (None, gap_m))
    assert 0.5 <= derived.sampling.voxel_size_m < gap_m / 3
    assert 1 - accuracy(derived, sparse) < (1 - accuracy(coarse, sparse)) / 2


def test_the_paper_recipe_learns_from_clicks_alone(village, village_clicks, accuracy, tmp_path):
    fewclick.train(village, village_clicks, recipe="paper", steps=150, settings=PAPER).save(tmp_path / "m")
    model = fewclick.Model.load(tmp_path / "m")
    assert model.quick is None
    assert accuracy(model, village) > 0.85
    assert len(fewclick.suggest(model, village, village_clicks, 3)) == 3


def test_backends_predict_alike(small_model, village):
    ours, plain = (small_model.predict(village, backend).probabilities for backend in ("cpu", "reference"))
    np.testing.assert_allclose(ours, plain, atol=1e-3)


def test_the_seed_alone_decides_the_model(village, village_clicks, small, small_model, tmp_path):
    before = torch.manual_seed(99).get_state()
    again, other = (fewclick.train([village], village_clicks, steps=60, settings=small, seed=s) for s in (0, 1))
    assert content(again, tmp_path / "a") == content(small_model, tmp_path / "b")
    assert not np.array_equal(other.network.weights["project.weight"], again.network.weights["project.weight"])
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_a_resumed_run_gives_the_same_model(village, village_clicks, small, recipe, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "_SECONDS_BETWEEN_CHECKPOINTS", 0)
    options = {"recipe": recipe, "steps": 12, "settings": small, "checkpoint": tmp_path / "checkpoint"}
    seen = []

    def stop_halfway(task, done, total):
        if task == "Training" and done >= 0.55:
            raise KeyboardInterrupt

    whole = fewclick.train(village, village_clicks, **options | {"checkpoint": None})
    with pytest.raises(KeyboardInterrupt):
        fewclick.train(village, village_clicks, **options, progress=stop_halfway)
    with pytest.raises(InputError, match="other scans, clicks or settings"):
        fewclick.train(village, village_clicks, **options, resume=True, seed=1)
    resumed = fewclick.train(village, village_clicks, **options, resume=True, progress=lambda *now: seen.append(now))
    assert min(done for task, done, _ in seen if task == "Training") == 7 / 12
    assert content(resumed, tmp_path / "a") == content(whole, tmp_path / "b")


def test_minutes_follow_the_clock(village, village_clicks, small, monkeypatch):
    ticks = iter(range(1000))
    monkeypatch.setattr(loop, "work_clock", lambda: 10 * next(ticks))
    model = fewclick.train(village, village_clicks, minutes=2, settings=small | {"teacher_updates": ()})
    assert model.record["settings"]["steps"] == 1 + 12  # the first is not timed


def test_continuing_adds_classes_and_keeps_the_old_ones(village, other_village, village_clicks, small, accuracy):
    old = np.array(village_clicks.words) != "car"
    first = fewclick.train(
        village, Labels(village_clicks.xyz[old], np.array(village_clicks.words)[old]), steps=30, settings=small
    )
    cars = simulate_clicks(other_village, VILLAGE_CLASSES.select([VILLAGE_CLASSES.find("car")]), 8)
    second = fewclick.train(other_village, Labels(cars.xyz, cars.words), steps=30, settings=small, start_from=first)
    assert second.classes.names == (*first.classes.names, "car")
    assert second.classes.codes[:4] == first.classes.codes
    assert set(second.clicks) == {village.fingerprint, other_village.fingerprint}
    for cloud in (village, other_village):
        names = np.array(second.classes.names)[second.predict(cloud).probabilities.argmax(axis=1)]
        for code, name in zip(VILLAGE_CLASSES.codes, VILLAGE_CLASSES.names, strict=True):
            assert np.mean(names[cloud.fields["classification"] == code] == name) > 0.6, name
    for other in ({"recipe": "paper"}, {"settings": {"network.unet.blocks": 3}}):
        with pytest.raises(InputError, match="another network"):
            fewclick.train(village, village_clicks, start_from=first, **other)


def test_remembered_clicks_stay_unless_clicked_again(village, village_clicks, quick_model, rebuilt, caplog):
    cars = village_clicks.xyz[np.array(village_clicks.words) == "car"]
    more = Labels(np.vstack([cars, village.xyz[:1]]), ["van"] * 6 + ["ground"], scans=["a"] * 7)
    scans = [rebuilt(village, path=name) for name in ("a", "copy")]
    model = fewclick.train(scans, more, recipe="quick", start_from=quick_model, seed=np.int64(1))
    counts = dict(zip(model.classes.names, np.bincount(model.clicks[village.fingerprint].classes), strict=True))
    assert counts == {"ground": 7, "vegetation": 6, "building": 6, "power line": 6, "car": 0, "van": 6}
    assert "'car' has no click left" in caplog.text
    assert 23 not in model.predict(village).codes


def test_a_class_with_no_click_is_reported_and_never_predicted(village, village_clicks, caplog):
    classes = fewclick.Classes((*VILLAGE_CLASSES.codes, 9), (*VILLAGE_CLASSES.names, "water"))
    model = fewclick.train(village, Labels(village_clicks.xyz, village_clicks.words, classes=classes), recipe="quick")
    assert "'water' has no click" in caplog.text
    assert 9 not in model.classes.codes


def test_clicks_keep_their_classes_even_in_one_voxel(village, village_clicks, rebuilt):
    rows = np.append(np.arange(len(village)), 0)
    scan = rebuilt(village, rows, village.xyz[rows] + 0.011 * (np.arange(len(rows)) == len(village))[:, None])
    labels = Labels(np.vstack([village_clicks.xyz.round(2), scan.xyz[[0, -1]]]), [*village_clicks.words, 0, 65])
    codes = fewclick.train(scan, labels, recipe="quick").predict(scan).codes
    assert codes[[0, -1]].tolist() == [0, 65]


@pytest.mark.parametrize(
    ("rows", "shift", "words", "scans", "cause"),
    [
        ([0, 1], [0, 0, 0], ["a", "A "], ["x/s.laz"] * 2, "every click is 'a'"),
        ([0, 1], [0, 500, 0], ["a", "b"], ["x/s.laz"] * 2, r"row 1: the click hits no point.*nearest is 4\d\d"),
        ([0, 1, 0], [0, 0, 0], ["a", "b", "b"], ["x\\s.laz"] * 3, "rows 1 and 3.*both 'a' and 'b'"),
        ([0, 1], [0, 0, 0], ["a", "b"], ["X/S.LAZ", "t.laz"], "row 2: scan 't.laz' is not among"),
        ([0, 1], [0, 0, 0], ["a", "b"], ["s.laz"] * 2, "could be any of x/s.laz, y/s.laz"),
        ([0, 1], [0, 500, 0], ["a", "b"], None, "hits no point of any scan"),
    ],
)
def test_bad_clicks_are_refused_before_any_long_work(village, other_village, rebuilt, rows, shift, words, scans, cause):
    clouds, tasks = [rebuilt(village, path="x/s.laz"), rebuilt(other_village, path="y/s.laz")], set()
    with pytest.raises(InputError, match=cause):
        fewclick.train(
            clouds, Labels(village.xyz[rows] + shift, words, scans=scans), progress=lambda t, *_: tasks.add(t)
        )
    assert tasks <= {"Checking scans"}


@pytest.mark.parametrize("recipe", ["quick", "default", "paper"])
@pytest.mark.parametrize("xyz", [np.eye(3)[:2], np.arange(57.0).reshape(19, 3) ** 2, np.argwhere(np.ones((9, 9, 1)))])
def test_tiny_and_flat_scans_train(xyz, recipe):
    scans = [fewclick.Cloud(own, path=str(at)) for at, own in enumerate([xyz, xyz[:0], xyz[:1] + 5.0])]
    labels = Labels(xyz[[0, -1]], [2, 6], scans=["0", "0"])
    model = fewclick.train(scans, labels, recipe=recipe, steps=None if recipe == "quick" else 3)
    result = model.predict(scans[0])
    assert result.codes[[0, -1]].tolist() == [2, 6]
    np.testing.assert_allclose(result.probabilities.sum(axis=1), 1, atol=1e-5)
