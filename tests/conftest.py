import logging
import shlex
import sys
from dataclasses import replace

import numpy as np
import pytest

import fewclick
from fewclick.cli import main
from fewclick.datasets.clicks import simulate_clicks
from fewclick.datasets.village import VILLAGE_CLASSES, generate_village
from fewclick.inference.boxes import Box
from fewclick.inference.mosaic import Mosaic
from fewclick.io.spill import Scratch
from fewclick.io.streams import open_stream


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs a command line in this process and an empty folder, and gives the exit code, stdout and stderr."""
    monkeypatch.chdir(tmp_path)
    log = logging.getLogger("fewclick")
    for attribute in ("handlers", "propagate", "level"):  # which the command sets
        monkeypatch.setattr(log, attribute, getattr(log, attribute))

    def run(line):
        monkeypatch.setattr(sys, "argv", ["fewclick", *shlex.split(line)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


@pytest.fixture(scope="session")
def village():
    return generate_village(seed=1, size_m=40, points_per_m2=8)


@pytest.fixture(scope="session")
def other_village():
    return generate_village(seed=2, size_m=40, points_per_m2=8)


@pytest.fixture(scope="session")
def village_clicks(village):
    return simulate_clicks(village, VILLAGE_CLASSES, 6, seed=0)


@pytest.fixture(scope="session")
def quick_model(village, village_clicks):
    return fewclick.train([village], village_clicks, recipe="quick")


@pytest.fixture(scope="session")
def small():
    """Settings that shrink the default recipe's steps to milliseconds."""
    return {"crops": 2, "crop_points": 400, "network.unet.widths": (16, 16)}


@pytest.fixture(scope="session")
def small_model(village, village_clicks, small):
    return fewclick.train([village], village_clicks, steps=60, settings=small)


@pytest.fixture(scope="session")
def rebuilt():
    """A copy of a cloud with only some rows, other coordinates or other fields (None removes one)."""

    def rebuild(cloud, rows=slice(None), xyz=None, **changes):
        fields = {name: values[rows] for name, values in cloud.fields.items()} | changes
        kept = {name: values for name, values in fields.items() if values is not None}
        return fewclick.Cloud(cloud.xyz[rows] if xyz is None else xyz, **kept)

    return rebuild


@pytest.fixture(scope="session")
def scene_of():
    """A whole cloud as one scene, whose points are in the cloud's order."""

    def build(cloud, sampling):
        with Scratch() as scratch:
            mosaic = Mosaic(sampling, VILLAGE_CLASSES, len(cloud), scratch)
            mosaic.add(open_stream(cloud))
            window = mosaic.window(Box())
        return replace(window.scene, site_of_point=window.scene.site_of_point[np.argsort(window.rows)])

    return build


@pytest.fixture(scope="session")
def accuracy():
    return lambda model, cloud: np.mean(model.predict(cloud).codes == cloud.fields["classification"])
