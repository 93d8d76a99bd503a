import numpy as np
import pytest
from matplotlib.image import imread

from fewclick.core.classes import Classes
from fewclick.core.cloud import Cloud
from fewclick.core.errors import InputError
from fewclick.core.labels import Labels
from fewclick.core.prediction import Prediction
from fewclick.report.picture import draw_overview

# Were they read as mathematics, the first name and the title would not parse.
CLASSES = Classes((2, 6), (r"$\nothing{$", "_x"), ("#ff00ff", "#00ffff"))
FIELD = np.random.default_rng(0).random((3000, 3)) * (20, 10, 0.1) + (1e6, 6e6, 0)


def predict(voxel_of_point):
    return Prediction(CLASSES, np.array([[0.9, 0.1], [0.4, 0.6]]), voxel_of_point, np.full(len(voxel_of_point), 7))


def count_near(image, rgb):
    return np.count_nonzero((abs(image[..., :3] - rgb) < 0.25).all(axis=-1))


@pytest.mark.parametrize("name", ["a.laz", r".\Tiles\A.LAZ"])
def test_the_overview_shows_this_scans_clicks_and_the_classes(tmp_path, name):
    labels = Labels(FIELD[:2], [2, 6], scans=[name, "b.laz"], classes=CLASSES)
    prediction = predict((FIELD[:, 0] > 1e6 + 10).astype(int))
    draw_overview(Cloud(FIELD, path="tiles/a.laz"), labels, prediction, r"$\nothing{$").save(tmp_path / "view.png")
    assert (tmp_path / "view.png").read_bytes().startswith(b"\x89PNG")
    image = imread(tmp_path / "view.png")[:-80]
    assert image.shape[1] == 1800
    scan, classes, _ = np.split(image, 3, axis=1)
    assert count_near(scan, (1, 0, 1)) > 30
    assert count_near(scan, (0, 1, 1)) == 0
    assert min(count_near(classes, (1, 0, 1)), count_near(classes, (0, 1, 1))) > 20_000


@pytest.mark.parametrize("xyz", [FIELD[:1], FIELD[:50] * (0, 0, 1), np.vstack([FIELD[:5], [np.nan] * 3])])
def test_degenerate_scans_are_drawn(tmp_path, xyz):
    prediction = predict(np.arange(len(xyz)) % 3 - 1)
    draw_overview(Cloud(xyz), Labels(xyz[:1], [2], classes=CLASSES), prediction).save(tmp_path / "view.png")
    assert imread(tmp_path / "view.png").shape[1] == 1800


@pytest.mark.parametrize(("xyz", "message"), [(FIELD, "prediction has 2"), (np.full((2, 3), np.nan), "no points")])
def test_what_cannot_be_drawn_leaves_no_file(tmp_path, xyz, message):
    with pytest.raises(InputError, match=message):
        draw_overview(Cloud(xyz), Labels(FIELD[:1], [2]), predict(np.zeros(2, int))).save(tmp_path / "view.png")
    assert not list(tmp_path.iterdir())
