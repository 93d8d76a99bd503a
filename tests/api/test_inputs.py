"""Units, up axes, classes that scans already have, and clicks that name no scan."""

import laspy
import numpy as np
import pytest

import fewclick
from fewclick import InputError, Labels
from fewclick.api.batch import predict
from fewclick.api.class_field import labels_in
from fewclick.datasets.village import VILLAGE_CLASSES


@pytest.mark.parametrize(("unit", "metres"), [("ft", 0.3048), ("cm", 0.01), ("mm", 0.001)])
def test_unstated_units_are_refused_with_the_likely_one(quick_model, other_village, rebuilt, tmp_path, unit, metres):
    path, local = tmp_path / "scan.las", other_village.xyz - other_village.xyz.min(axis=0)
    fewclick.write(path, rebuilt(other_village, xyz=local / metres))
    with pytest.raises(InputError, match=f"scan.las: states no units.*give --units {unit}\\."):
        predict(quick_model, path, tmp_path / "out")
    predict(quick_model, path, tmp_path / "out", units=unit)
    assert (
        np.mean(laspy.read(tmp_path / "out/scan.las").classification == quick_model.predict(other_village).codes) > 0.99
    )


def test_a_sparse_scan_passes_once_it_is_said_to_be_in_metres(quick_model, rebuilt, village):
    sparse = rebuilt(village, xyz=village.xyz * 4)
    with pytest.raises(InputError, match="--units m"):
        quick_model.predict(sparse)
    assert len(quick_model.predict(rebuilt(sparse, units_m=(1, 1, 1)))) == len(village)


def test_a_training_scan_in_millimetres_is_refused(village, other_village, village_clicks, rebuilt):
    scans = [rebuilt(village, path="a"), rebuilt(other_village, path="b")]
    scans.append(rebuilt(other_village, xyz=other_village.xyz * 1000, path="c"))
    with pytest.raises(InputError, match=r"c: states no units.*--units mm"):
        fewclick.train(scans, Labels(village_clicks.xyz, village_clicks.words), recipe="quick")


def test_y_may_be_up(quick_model, village, village_clicks, rebuilt, tmp_path):
    def turned(xyz):
        return xyz[:, [0, 2, 1]] * [1, 1, -1]

    fewclick.write(tmp_path / "y.laz", rebuilt(village, xyz=turned(village.xyz)))
    model = fewclick.train(
        tmp_path / "y.laz",
        Labels(turned(village_clicks.xyz), village_clicks.words, classes=VILLAGE_CLASSES),
        recipe="quick",
        up="y",
    )
    with pytest.raises(InputError, match="trained with --up y"):
        predict(model, tmp_path / "y.laz", tmp_path / "out")
    predict(model, tmp_path / "y.laz", tmp_path / "out", up="y")
    assert np.mean(laspy.read(tmp_path / "out/y.laz").classification == quick_model.predict(village).codes) > 0.995


def test_a_partly_classified_scan_teaches_and_keeps_its_classes(village, rebuilt, tmp_path):
    truth, rng = village.fields["classification"], np.random.default_rng(0)
    codes = np.where(rng.random(len(truth)) < 0.1, truth, rng.random(len(truth)) < 0.8).astype(np.uint8)
    codes[(codes == 5) & (rng.random(len(truth)) < 0.5)] = 3
    codes[:40], codes[40:80] = 9, 12
    fewclick.write(tmp_path / "s.laz", rebuilt(village, classification=codes))
    labels = labels_in(tmp_path / "s.laz", merge={3: 5}, ignore=[9, 12])
    assert labels.classes.codes == tuple(sorted(VILLAGE_CLASSES.codes))
    assert len(labels) == np.isin(codes, [3, *VILLAGE_CLASSES.codes]).sum()
    model = fewclick.train(tmp_path / "s.laz", labels, recipe="quick")
    predict(model, tmp_path / "s.laz", tmp_path / "out", keep=["water", 3])
    kept = np.isin(codes, [3, 9])
    for result in (
        laspy.read(tmp_path / "out/s.laz").classification,
        model.predict(tmp_path / "s.laz", keep=[3, 9]).codes,
    ):
        assert np.array_equal(result[kept], codes[kept])
        assert np.mean(result[~kept] == truth[~kept]) > 0.98
    with pytest.raises(InputError, match="cannot keep 'lava'"):
        model.predict(village, keep=["lava"])


def test_a_classes_file_chooses_and_names_the_codes_to_learn(village, rebuilt):
    labels = labels_in(village, fewclick.Classes((6, 2), ("house", "soil")))
    counts = np.bincount(village.fields["classification"])[[6, 2]]
    assert np.bincount(labels.indices).tolist() == np.minimum(counts, 2000).tolist()
    with pytest.raises(InputError, match="no field 'label' or 'classification'"):
        labels_in(rebuilt(village, classification=None))


def test_a_labelled_cloud_may_reach_past_the_scan(village, rebuilt, tmp_path, accuracy, caplog):
    fewclick.write(tmp_path / "labelled.ply", rebuilt(village, slice(None, None, 20)))
    west = rebuilt(village, village.xyz[:, 0] < np.median(village.xyz[:, 0]))
    assert accuracy(fewclick.train(west, fewclick.read_labels(tmp_path / "labelled.ply"), recipe="quick"), west) > 0.98
    assert "labels hit no scan" in caplog.text
    with pytest.raises(InputError, match="hits no point"):
        fewclick.train(
            rebuilt(west, xyz=west.xyz + 500), fewclick.read_labels(tmp_path / "labelled.ply"), recipe="quick"
        )


def test_clicks_with_no_scan_go_to_the_one_they_hit(village, village_clicks, rebuilt):
    scans = [rebuilt(village, xyz=village.xyz + 0.004, path="near"), rebuilt(village, path="exact")]
    model = fewclick.train(scans, Labels(village_clicks.xyz, village_clicks.words), recipe="quick")
    assert list(model.clicks) == [village.fingerprint]
    with pytest.raises(InputError, match="row 1: hits both exact and near"):
        fewclick.train(scans, Labels(village_clicks.xyz + 0.0015, village_clicks.words), recipe="quick")
