import csv

import numpy as np
import pytest

import fewclick
from fewclick import InputError
from fewclick.inference.inputs import Inputs
from fewclick.inference.tiles import network_probabilities
from fewclick.training import log
from fewclick.training.observer import Step


def record(folder, numbers, clicks):
    own = log.TrainingLog(folder)
    for number in numbers:
        own(Step(number, number / 8, 0.5 * number, 0.01, {"clicks": clicks, "teacher": 0.25}, None))
    own.close()


def rows(folder):
    with (folder / "log.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def test_a_resumed_run_has_one_log_and_a_new_run_replaces_it(tmp_path, monkeypatch):
    monkeypatch.setattr(log, "find_spec", lambda name: None)
    record(tmp_path / "new", range(1, 6), 2)
    record(tmp_path / "new", range(4, 7), 1)
    assert [(row["step"], row["loss"]) for row in rows(tmp_path / "new")] == [
        (str(step), "2.25" if step < 4 else "1.25") for step in range(1, 7)
    ]
    record(tmp_path / "new", [1], 3)
    assert (tmp_path / "new" / "log.csv").read_text().split() == [
        "step,done,seconds,learning_rate,loss,clicks,teacher",
        "1,0.125,0.5,0.01,3.25,3,0.25",
    ]


def test_tensorboard_reads_the_same_log(tmp_path):
    reader = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    record(tmp_path, range(1, 6), 2)
    record(tmp_path, range(4, 7), 1)
    events = reader.EventAccumulator(str(tmp_path)).Reload()
    assert set(events.Tags()["scalars"]) == {"loss", "loss/clicks", "loss/teacher", "learning_rate"}
    assert [(own.step, own.value) for own in events.Scalars("loss")] == [
        (int(row["step"]), float(row["loss"])) for row in rows(tmp_path)
    ]


def test_another_file_is_not_replaced(tmp_path):
    (tmp_path / "log.csv").write_text("x,y,z,class\n")
    with pytest.raises(InputError, match="not a training log"):
        log.TrainingLog(tmp_path)
    with pytest.raises(InputError, match="is not a folder"):
        log.TrainingLog(tmp_path / "log.csv")


def test_a_log_that_cannot_be_written_does_not_stop_training(tmp_path, monkeypatch):
    warnings, own = [], log.TrainingLog(tmp_path)
    monkeypatch.setattr(log._log, "warning", lambda *message: warnings.append(message))
    (tmp_path / "log.csv").mkdir()
    for number in (1, 2):
        own(Step(number, 0, 0, 0, {}, None))
    assert len(warnings) == 1


def test_observers_see_every_step_and_change_nothing(village, village_clicks, small, tmp_path):
    options, seen = {"steps": 5, "settings": small | {"siamese": 1, "teacher_updates": ()}}, []

    def observe(step):
        features = np.zeros((3, len(step.network.feature_mean)), np.float32)
        network_probabilities(step.network, Inputs(np.eye(3, dtype=np.float32), features))
        seen.append(step)

    watched = fewclick.train(village, village_clicks, **options, observe=observe, log=tmp_path)
    assert [(step.number, step.done) for step in seen] == [(at, at / 5) for at in range(1, 6)]
    assert seen[0].learning_rate < seen[1].learning_rate > seen[-1].learning_rate
    assert [step.losses["siamese"] > 0 for step in seen] == [False, True, True, True, True]
    for step, row in zip(seen, rows(tmp_path), strict=True):
        assert {part: float(row[part]) for part in ("clicks", "teacher", "siamese")} == pytest.approx(step.losses, 1e-5)
    for name, weight in fewclick.train(village, village_clicks, **options).network.weights.items():
        np.testing.assert_array_equal(watched.network.weights[name], weight)
