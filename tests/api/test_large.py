"""Scans that are cut into chunks, tiles, files and batches, with every limit shrunk to suit a small village."""

import shutil

import laspy
import numpy as np
import pyproj
import pytest

import fewclick
from fewclick import InputError
from fewclick.api import pieces, questions
from fewclick.api.batch import predict, predict_each
from fewclick.datasets.clicks import simulate_clicks
from fewclick.datasets.village import VILLAGE_CLASSES, generate_village
from fewclick.inference import mosaic, neighbours
from fewclick.io import spill, streams


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    path = tmp_path_factory.mktemp("town") / "town.laz"
    fewclick.write(path, generate_village(seed=3, size_m=120, points_per_m2=8))
    return fewclick.read(path)


@pytest.fixture(scope="module")
def town_clicks(town):
    return simulate_clicks(town, VILLAGE_CLASSES, 4)


@pytest.fixture(scope="module")
def town_model(town, town_clicks, small):
    return fewclick.train(town, town_clicks, steps=20, settings=small)


@pytest.fixture(scope="module")
def whole(small_model, town):
    return small_model.predict(town)


@pytest.fixture
def shrink(monkeypatch):
    def apply():
        monkeypatch.setattr(streams, "_CHUNK_POINTS", 50_000)
        monkeypatch.setattr(spill, "_IN_MEMORY_BYTES", 1000)
        monkeypatch.setattr(mosaic, "TILE_VOXELS", 30_000)
        monkeypatch.setattr(mosaic, "_MOST_SAMPLE", 60_000)
        monkeypatch.setattr(mosaic, "_MOST_PART_POINTS", 30_000)
        monkeypatch.setattr(mosaic, "_RECENTRING", 64)

    return apply


def save(town, path, rows, epsg=2154):
    las = laspy.read(town.path)
    las.points = las.points[rows]
    if epsg:
        las.header.add_crs(pyproj.CRS(epsg))
    path.parent.mkdir(exist_ok=True)
    las.write(path)
    return path


def quarters(town):
    """The rows of four files that abut, and of a fifth with one point from the middle of one."""
    x, y, _ = (town.xyz - town.xyz.mean(axis=0)).T
    parts = np.where(np.arange(len(x)) == len(x) // 3, 4, 2 * (x > 7) + (y > -11))
    return {f"{part}.laz": np.flatnonzero(parts == part) for part in range(5)}


def agreement(folder, parts, codes):
    return np.concatenate([laspy.read(folder / name).classification == codes[rows] for name, rows in parts.items()])


def test_a_shuffled_file_in_tiles_gets_the_untiled_labels(small_model, town, whole, shrink, tmp_path):
    order = np.random.default_rng(0).permutation(len(town))
    path = save(town, tmp_path / "in" / "s.laz", order)
    shrink()
    predict(small_model, path, tmp_path / "out", confidence=True, probabilities=True)
    before, after = laspy.read(path), laspy.read(tmp_path / "out" / "s.laz")
    assert np.mean(after.classification == whole.codes[order]) > 0.998
    assert np.mean(abs(after["fewclick_confidence"] - whole.confidence[order])) < 0.003
    assert np.mean(abs(after["fewclick_p6"] - whole.probabilities[order, whole.classes.codes.index(6)])) < 0.003
    for name in set(before.point_format.dimension_names) - {"classification"}:
        assert np.array_equal(before[name], after[name]), name


def test_outputs_and_models_do_not_depend_on_how_much_is_overlapped(town, town_clicks, shrink, monkeypatch, tmp_path):
    shrink()
    monkeypatch.setattr(pieces, "_SMALL_TILE_VOXELS", 15_000)
    paths = [town.path, *(save(town, tmp_path / name, rows, None) for name, rows in quarters(town).items())]
    made = []
    for cores in (1, 8):
        monkeypatch.setattr("fewclick.core.overlap.core_count", lambda cores=cores: cores)
        model = fewclick.train(paths, town_clicks, recipe="quick", held_voxels=60_000)
        outcomes = predict(model, paths, tmp_path / str(cores), confidence=True)
        asked = fewclick.suggest(model, paths, town_clicks)
        made.append((model.digest, [own.output.read_bytes() for own in outcomes], asked))
    assert made[0] == made[1]


def test_clicks_are_carried_across_tiles(town_model, town, shrink):
    untiled = town_model.predict(town)
    shrink()
    tiled = town_model.predict(town)
    assert np.mean(tiled.codes == untiled.codes) > 0.998
    odds = [np.log(own.probabilities + 1e-9) for own in (tiled, untiled)]
    assert np.quantile(abs(odds[0] - odds[1]), 0.9) < 0.15


@pytest.mark.parametrize(("epsg", "together", "batch"), [(2154, False, 10**9), (None, True, 10**9), (2154, False, 10)])
def test_files_that_abut_give_each_other_context(
    small_model, town, whole, tmp_path, monkeypatch, epsg, together, batch
):
    monkeypatch.setattr(neighbours, "_MOST_BATCH_POINTS", batch)
    parts = quarters(town)
    paths = [save(town, tmp_path / "in" / name, rows, epsg) for name, rows in parts.items()]
    predict(small_model, paths, tmp_path / "out", together=together)
    same = agreement(tmp_path / "out", parts, whole.codes)
    assert same.all() if batch > len(town) else same.mean() > 0.98  # each batch lays its own voxels
    assert same[-1]


@pytest.mark.parametrize("case", ["no CRS", "another CRS", "two dates"])
def test_other_files_are_never_mixed(small_model, town, tmp_path, case):
    parts = quarters(town)
    first = save(town, tmp_path / "a.laz", parts["0.laz"][::2], None if case == "no CRS" else 2154)
    rows = parts["0.laz"][1::2] if case == "two dates" else parts["1.laz"]
    second = save(town, tmp_path / "b.laz", rows, {"no CRS": None, "another CRS": 25832}.get(case, 2154))
    predict(small_model, [first, second], tmp_path / "out", confidence=True)
    assert np.array_equal(laspy.read(tmp_path / "out/a.laz")["fewclick_entropy"], small_model.predict(first).entropy)


@pytest.mark.parametrize("bounds", [bytes(48), np.array([1e7, -1e7] * 3).tobytes()])
def test_wrong_header_bounds_neither_join_nor_part_files(small_model, town, whole, tmp_path, bounds):
    parts = quarters(town)
    paths = [save(town, tmp_path / "in" / name, rows) for name, rows in parts.items()]
    paths.append(save(town, tmp_path / "later.laz", parts["0.laz"][::2]))
    for path in paths:
        path.write_bytes(path.read_bytes()[:179] + bounds + path.read_bytes()[227:])
    predict(small_model, paths[:-1], tmp_path / "out")
    assert agreement(tmp_path / "out", parts, whole.codes).all()
    predict(small_model, paths[::5], tmp_path / "dates", confidence=True)
    alone = small_model.predict(paths[-1]).entropy
    assert np.array_equal(laspy.read(tmp_path / "dates/later.laz")["fewclick_entropy"], alone)


def test_a_damaged_neighbour_spoils_nothing_else(small_model, town, whole, tmp_path):
    parts = quarters(town)
    paths = [save(town, tmp_path / "in" / name, rows) for name, rows in parts.items()]
    grey = laspy.read(paths[1])
    grey.red = grey.green = grey.blue = np.zeros(len(grey), np.uint16)
    grey.write(paths[1])
    paths[2].write_bytes(paths[2].read_bytes()[:9000])
    with pytest.raises(InputError, match=r"(?s)2.laz: the file is cut short.*1.laz: the model needs rgb"):
        predict(small_model, paths, tmp_path / "out")
    assert sorted(path.name for path in (tmp_path / "out").glob("*.laz")) == ["0.laz", "3.laz", "4.laz"]
    assert agreement(tmp_path / "out", {"0.laz": parts["0.laz"]}, whole.codes).mean() > 0.97


def test_a_rerun_skips_only_what_this_job_finished(quick_model, small_model, village, tmp_path):
    for name in "abc":
        fewclick.write(tmp_path / "in" / f"{name}.laz", village)

    def redone(model=quick_model, **options):
        outcomes = predict(model, tmp_path / "in", tmp_path / "out", **options)
        return "".join(sorted(own.scan.stem for own in outcomes if not own.skipped))

    stopped = predict_each(quick_model, tmp_path / "in", tmp_path / "out")
    next(stopped)
    stopped.close()
    assert [redone(), redone()] == ["bc", ""]
    (tmp_path / "out/a.laz").unlink()
    shutil.copy(tmp_path / "in/b.laz", tmp_path / "out/b.laz")
    assert redone() == "ab"
    fewclick.write(tmp_path / "in/c.laz", village.part(slice(5000)))
    assert [redone(), redone(confidence=True), redone(small_model, confidence=True)] == ["c", "abc", "abc"]


def test_training_holds_a_bounded_part_and_every_click(town, town_clicks, shrink, monkeypatch, accuracy):
    shrink()
    monkeypatch.setattr(pieces, "_SMALL_TILE_VOXELS", 15_000)
    held = []
    monkeypatch.setattr(
        "fewclick.api.training.gather_pieces", lambda *given: held.extend(pieces.gather_pieces(*given)) or held
    )
    for recipe, steps in (("paper", 1), ("quick", None)):
        held.clear()
        model = fewclick.train(town.path, town_clicks, recipe=recipe, steps=steps, held_voxels=20_000)
        assert sum(piece.voxels for piece in held) < 35_000
        assert np.array_equal(np.sort(town.xyz[model.clicks[town.fingerprint].points], 0), np.sort(town_clicks.xyz, 0))
    assert accuracy(model, town) > 0.95


def test_a_tile_set_trains_as_the_whole_scan_does(town, town_clicks, tmp_path):
    parts = quarters(town)
    paths = [save(town, tmp_path / "in" / name, rows) for name, rows in parts.items()]
    unplaced = fewclick.Labels(town_clicks.xyz, town_clicks.words)
    model = fewclick.train(paths, unplaced, recipe="quick")
    assert sum(len(own.points) for own in model.clicks.values()) == len(town_clicks)
    predict(model, paths, tmp_path / "out")
    assert agreement(tmp_path / "out", parts, town.fields["classification"]).mean() > 0.97


def test_questions_come_from_all_over_a_large_scan(town_model, town, town_clicks, shrink, monkeypatch):
    shrink()
    monkeypatch.setattr(questions, "_TILE_VOXELS", 40_000)
    asked = np.array([own.xyz for own in fewclick.suggest(town_model, town.path, town_clicks, 40)])
    assert len(np.unique(asked, axis=0)) == 40
    assert all((town.xyz == xyz).all(axis=1).any() for xyz in asked)
    assert len(np.unique(asked[:, :2] > town.xyz[:, :2].mean(axis=0), axis=0)) == 4


@pytest.mark.parametrize("rule", ["default", "paper"])
def test_a_prior_corrects_tiles_as_it_does_the_whole_scan(village, town, shrink, tmp_path, rule):
    weak = fewclick.train(village, simulate_clicks(village, VILLAGE_CLASSES, 1), recipe="quick", without=["rgb"])
    prior = fewclick.learn_prior(town, VILLAGE_CLASSES, exclude=["ground"])
    plain = weak.predict(town)
    refined = fewclick.refine(town, prior, plain, rule=rule)
    (whole,) = predict(weak, town.path, tmp_path, prior=prior, rule=rule)
    assert np.array_equal(laspy.read(whole.output).classification, refined.prediction.codes)
    assert len(whole.changes) == len(refined.changes) > 0
    assert sorted(row[5] for row in whole.changes) == sorted(change.points for change in refined.changes)
    shrink()
    (tiled,) = predict(weak, town.path, tmp_path, prior=prior, rule=rule, again=True)
    assert np.mean(laspy.read(tiled.output).classification == refined.prediction.codes) > 0.995
    # Margins show an object to several tiles, yet it is listed once, and the list accounts for the changed points.
    assert len({tuple(row[2:5]) for row in tiled.changes}) == len(tiled.changes)
    changed = np.count_nonzero(laspy.read(tiled.output).classification != weak.predict(town).codes)
    assert sum(row[5] for row in tiled.changes) == pytest.approx(changed, rel=0.1)
