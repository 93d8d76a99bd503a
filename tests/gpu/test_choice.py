"""What each backend picks, on machines that are described to it."""

import json
import logging
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from fewclick import InputError
from fewclick.sparse import devices, trial

GPU, HOST = torch.device("cuda", 0), torch.device("cpu")


def forget():
    for remembering in vars(devices).values():
        if hasattr(remembering, "cache_clear"):
            remembering.cache_clear()


@pytest.fixture
def machine(monkeypatch):
    """Returns the messages. A fault is what the trial of that path raises."""
    messages = []

    def describe(gpus=1, capability=(8, 6), free=1 << 33, triton=True, triton_fault=None, plain_fault=None):
        def failing(fault):
            def attempt(device):
                if fault:
                    raise RuntimeError(fault)

            return attempt

        forget()
        monkeypatch.setattr(torch.cuda, "is_available", lambda: gpus > 0)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: capability)
        monkeypatch.setattr(devices, "free_bytes", lambda device: free)
        monkeypatch.setattr(devices, "find_spec", lambda name: triton)
        monkeypatch.setattr(devices, "_interpreted", lambda: False)
        monkeypatch.setattr(trial, "try_triton", failing(triton_fault))
        monkeypatch.setattr(trial, "try_plain", failing(plain_fault))
        monkeypatch.setattr(devices._log, "isEnabledFor", lambda level: level >= logging.INFO)
        monkeypatch.setattr(devices._log, "handle", lambda record: messages.append(record.getMessage()))
        return messages

    yield describe
    forget()


@pytest.mark.parametrize(
    ("facts", "device", "with_triton", "said"),
    [
        ({}, GPU, True, "with Triton's kernels"),
        ({"triton": False}, GPU, False, "plain torch.*not installed"),
        ({"capability": (7, 5)}, GPU, False, "older than"),
        ({"triton_fault": "Failed to find C compiler.\nmore"}, GPU, False, "find C compiler.$"),
        ({"triton_fault": "illegal access", "plain_fault": "illegal access"}, HOST, False, "illegal access. The CPU"),
        ({"free": 1 << 20}, HOST, False, "memory is full"),
    ],
)
def test_auto_takes_the_best_that_works_and_says_so_once(machine, facts, device, with_triton, said):
    messages = machine(**facts)
    for _ in range(2):
        assert devices.choose_device("auto") == device
        assert devices.uses_triton("auto", device) == with_triton
    assert len(messages) == 1
    assert re.search(said, messages[0])
    assert (devices.choose_device("reference"), devices.choose_device("cpu")) == (device, HOST)
    if not with_triton:
        with pytest.raises(InputError, match="the triton backend cannot run here"):
            devices.choose_device("triton")


def test_without_a_gpu_auto_is_silent_and_triton_is_refused(machine):
    messages = machine(gpus=0)
    assert (devices.choose_device("auto"), devices.uses_triton("auto", HOST), messages) == (HOST, False, [])
    with pytest.raises(InputError, match="sees no GPU"):
        devices.choose_device("triton")


def test_launched_processes_take_a_gpu_each_and_never_the_cpu_instead(machine, monkeypatch):
    for name, value in {"TORCHELASTIC_RUN_ID": "x", "RANK": "6", "WORLD_SIZE": "8", "LOCAL_RANK": "2"}.items():
        monkeypatch.setenv(name, value)
    for visible, index in ((4, 2), (1, 0)):
        machine(gpus=visible)
        assert devices.choose_device("auto") == torch.device("cuda", index)
    machine(free=0)
    with pytest.raises(InputError, match="give every process a GPU"):
        devices.choose_device("auto")


def test_the_kernels_pass_their_trial(device, monkeypatch):
    if device == HOST:
        monkeypatch.setattr(trial, "_SHAPES", trial._SHAPES[:1])
    trial.try_triton(device)
    assert devices.choose_device("triton") == device
    assert devices.uses_triton("auto", devices.choose_device("auto")) == (device != HOST)


@pytest.mark.parametrize("architecture", ["80", "90"])
def test_the_kernels_compile_once_for_any_number_of_voxels(device, architecture):
    command = [sys.executable, Path(__file__).with_name("compile_ahead.py"), architecture]
    done = subprocess.run(command, env=os.environ | {"TRITON_INTERPRET": "0"}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout)
    assert report["recompiled"] == 0
    kernels = report["kernels"]
    assert {own["name"] for own in kernels} == {
        "_convolve",
        "_correlate",
        "_gather",
        "_search",
        "_encode",
        "_fill_tables",
    }
    assert [own["name"] for own in kernels if own["tensor_cores"]] == ["_convolve", "_convolve", "_correlate"]
    assert all(own["bytes"] and own["shared"] <= 48 << 10 and not own["atomics"] for own in kernels)
