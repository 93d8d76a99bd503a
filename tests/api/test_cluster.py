import os
import socket

import pytest

import fewclick
from fewclick import InputError
from fewclick.api import cluster
from fewclick.api.batch import predict
from fewclick.datasets.village import generate_village
from fewclick.inference import neighbours

distributed = pytest.importorskip("distributed")


def test_a_tile_set_is_finished_as_in_one_process_though_a_worker_is_killed(quick_model, tmp_path, monkeypatch):
    town = generate_village(seed=4, size_m=60, points_per_m2=8)
    column = ((town.xyz[:, 0] - town.xyz[:, 0].min()) // 10).clip(max=5)
    for at in range(6):
        fields = {name: values[column == at] for name, values in town.fields.items()}
        fewclick.write(tmp_path / "in" / f"{at}.laz", fewclick.Cloud(town.xyz[column == at], **fields))
    monkeypatch.setattr(neighbours, "_MOST_BATCH_POINTS", 1)
    monkeypatch.chdir(tmp_path)
    predict(quick_model, "in", "alone", together=True, confidence=True)
    local = distributed.LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with local, distributed.Client(local) as client:
        workers, killed = client.run(os.getpid), []

        def kill_a_busy_worker(task, done, total):
            if done and not killed:
                killed.append(next(worker for worker, tasks in client.processing().items() if tasks))
                os.kill(workers[killed[0]], 9)

        options = {"together": True, "confidence": True, "progress": kill_a_busy_worker}
        outcomes = predict(quick_model, "in", "spread", cluster=local.scheduler_address, **options)
        assert killed[0] not in client.nthreads()
    assert len(outcomes) == 6
    for at in range(6):
        assert (tmp_path / f"spread/{at}.laz").read_bytes() == (tmp_path / f"alone/{at}.laz").read_bytes()


def test_an_address_with_no_scheduler_is_named(quick_model, village, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.3)
    fewclick.write(tmp_path / "s.laz", village)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="no Dask scheduler answers"):
            predict(quick_model, tmp_path / "s.laz", tmp_path / "out", cluster=f"127.0.0.1:{closed.getsockname()[1]}")
