"""Real processes train together: on two GPUs if there are two, and else on the CPU."""

import os
import pickle
import socket
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

import fewclick
from fewclick import InputError
from fewclick.core.ranks import Rank, launched_rank
from fewclick.training import processes

BACKEND = "auto" if torch.cuda.device_count() > 1 else "cpu"
TASK = """
import os, pickle, sys
from dataclasses import replace
from pathlib import Path
import fewclick
from fewclick.training import crops, loop

folder, rank = Path(sys.argv[1]), int(os.environ["SLURM_PROCID"])
scan, clicks, options = pickle.loads((folder / "job").read_bytes())
draw, drawn = crops.Cropper.draw, []

def one_crop_with_no_anchor(self, rng):
    batch = next(draw(self, rng).parts(1))
    return replace(batch, anchor_rows=batch.anchor_rows[:0], anchor_classes=batch.anchor_classes[:0])

def die_on_the_way(self, rng):
    drawn.append(None)
    return draw(self, rng) if len(drawn) <= 45 else os._exit(9)

def attempt(draw_of_second, **changes):
    crops.Cropper.draw = draw_of_second if rank else draw
    try:
        return fewclick.train(scan, clicks, **options | changes).network.weights
    except fewclick.InputError as error:
        return str(error)

paper = {"recipe": "paper", "steps": None, "minutes": 0.02}
results = [attempt(draw, **paper, seed=rank), attempt(one_crop_with_no_anchor, **paper)]
(folder / f"results {rank}").write_bytes(pickle.dumps(results))
loop._SECONDS_BETWEEN_CHECKPOINTS = 0
print(attempt(die_on_the_way, checkpoint=folder / f"checkpoint {rank}"))
"""


@pytest.fixture(scope="module")
def options(small):
    return {"steps": 60, "settings": small, "backend": BACKEND}


@pytest.fixture(scope="module")
def together(village, village_clicks, options):
    before = dict(os.environ), torch.get_num_threads()
    model = fewclick.train(village, village_clicks, **options, devices=2)
    assert not {"GLOO_SOCKET_IFNAME", "MASTER_PORT"} & (os.environ.keys() - before[0].keys())
    assert (torch.get_num_threads(), torch.distributed.is_initialized()) == (before[1], False)
    return model


@pytest.fixture(scope="module")
def under_slurm(village, village_clicks, options, tmp_path_factory):
    """Two tasks, as srun starts them, run the jobs of `TASK`. Gives their folder, and what the first one printed."""
    folder = tmp_path_factory.mktemp("slurm")
    (folder / "job").write_bytes(pickle.dumps((village, village_clicks, options)))
    with socket.create_server(("127.0.0.1", 0)) as free:
        shared = {"MASTER_PORT": str(free.getsockname()[1]), "SLURM_STEP_NODELIST": "127.0.0.[1-2]"}
    shared |= {"SLURM_STEP_NUM_TASKS": "2", "OMP_NUM_THREADS": str(max(torch.get_num_threads() // 2, 1))}
    tasks = [
        subprocess.Popen(
            [sys.executable, "-c", TASK, folder],
            env=os.environ | shared | {"SLURM_PROCID": rank, "SLURM_LOCALID": rank},
            stdout=subprocess.PIPE,
            text=True,
        )
        for rank in "01"
    ]
    try:
        tasks[1].communicate(timeout=600)
        if BACKEND != "cpu":
            tasks[0].kill()  # as srun --kill-on-bad-exit does, since NCCL would wait
        return folder, tasks[0].communicate(timeout=60)[0]
    finally:
        for task in tasks:
            task.kill()


def test_two_learn_as_well_as_one(village, village_clicks, other_village, options, together):
    def network_alone(model):
        return np.mean(
            replace(model, quick=None).predict(other_village).codes == other_village.fields["classification"]
        )

    alone = fewclick.train(village, village_clicks, **options)
    assert network_alone(together) > max(network_alone(alone) - 0.01, 0.9)
    assert not np.array_equal(together.network.weights["project.weight"], alone.network.weights["project.weight"])


def test_both_ranks_end_alike_with_unequal_work_no_anchors_and_their_own_clocks(under_slurm):
    first, second = (pickle.loads((under_slurm[0] / f"results {rank}").read_bytes()) for rank in (0, 1))
    assert "different clicks or settings" in first[0] == second[0]
    assert first[1]["steps_trained"] > 1
    np.testing.assert_equal(first[1], second[1])


def test_a_killed_run_resumes_to_the_same_model(under_slurm, village, village_clicks, options, together):
    (folder, printed), steps = under_slurm, []
    assert "another training process stopped" in printed or BACKEND != "cpu"
    assert not (folder / "checkpoint 1").exists()
    again = options | {"checkpoint": folder / "checkpoint 0", "resume": True, "observe": steps.append}
    with pytest.raises(InputError, match="another number of devices"):
        fewclick.train(village, village_clicks, **again)
    resumed = fewclick.train(village, village_clicks, **again, devices=2)
    assert steps[0].number > 30
    np.testing.assert_equal(resumed.network.weights, together.network.weights)


def test_a_helper_that_cannot_start_is_reported(monkeypatch):
    monkeypatch.setattr(processes, "__name__", "no_such_module")
    with pytest.raises(InputError, match="could not start"), processes.assemble(2, torch.device("cpu"), lambda: print):
        pass


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"devices": 0}, "at least 1"),
        ({"devices": 10**6}, "needs as many"),
        ({"devices": 2, "recipe": "quick"}, "no devices"),
    ],
)
def test_impossible_devices_are_refused_before_any_work(village, village_clicks, changes, cause):
    with pytest.raises(InputError, match=cause):
        fewclick.train(village, village_clicks, **changes, progress=pytest.fail)


@pytest.mark.parametrize(
    ("variables", "rank"),
    [
        ("SLURM_NTASKS=8 SLURM_PROCID=0 SLURM_LOCALID=0", Rank()),  # a batch script, without srun
        ("SLURM_STEP_NUM_TASKS=8 SLURM_PROCID=5 SLURM_LOCALID=1", Rank(5, 8, 1)),
        ("SLURM_STEP_NUM_TASKS=8 SLURM_PROCID=0 SLURM_LOCALID=0 SLURM_PTY_PORT=1", Rank()),
        (
            "SLURM_STEP_NUM_TASKS=2 SLURM_PROCID=1 SLURM_LOCALID=0 "
            "TORCHELASTIC_RUN_ID=a RANK=7 WORLD_SIZE=8 LOCAL_RANK=3",
            Rank(7, 8, 3),
        ),
        ("RANK=3 WORLD_SIZE=4 LOCAL_RANK=3", Rank()),
    ],
)
def test_launchers_are_recognised(monkeypatch, variables, rank):
    monkeypatch.setattr(os, "environ", dict(pair.split("=") for pair in variables.split()))
    assert launched_rank() == rank
