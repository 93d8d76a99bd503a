"""Damaged files give points or a message that names them. `FEWCLICK_FUZZ=5000` runs that many for each seed file."""

import os
import re

import numpy as np
import pypcd4
import pytest
import trimesh

from fewclick.core.cloud import Cloud
from fewclick.core.errors import InputError
from fewclick.io.finding import find_scans
from fewclick.io.labels.clicks import read_labels
from fewclick.io.scans import read, write
from fewclick.io.telling import scans_among

RUNS = int(os.environ.get("FEWCLICK_FUZZ", "80"))
WORDS = [b"0", b"-1", b"4000000000", b"9" * 30, b"nan", b"1e999", b"", b"list", b'"', b"#", b"\r", b"\n", b",", b"\0"]
NEW = ["ply", "pcd", "csv", "xyz", "pts", "npy", "npz", "bin", "las", "laz"]
RANDOM = np.random.default_rng(0)
CLOUD = Cloud(
    RANDOM.normal(size=(24, 3)).round(2),
    rgb=RANDOM.integers(0, 256, (24, 3), "u1"),
    classification=RANDOM.choice([2, 6], 24),
    fewclick_confidence=RANDOM.random(24, "f4"),
)


def pcd(encoding):
    rows = np.hstack([CLOUD.xyz, np.ones((24, 1))])
    return lambda path: pypcd4.PointCloud.from_xyzrgb_points(rows).save(path, pypcd4.Encoding(encoding))


SEEDS = {
    **{f"new.{own}": lambda path: write(path, CLOUD) for own in NEW},
    "ascii.ply": lambda path: trimesh.creation.box().export(path, encoding="ascii"),
    "mesh.ply": lambda path: trimesh.creation.box().export(path),
    "ascii.pcd": pcd("ascii"),
    "compressed.pcd": pcd("binary_compressed"),
    "plain.npy": lambda path: np.save(path, CLOUD.xyz),
    "deflated.npz": lambda path: np.savez_compressed(path, points=CLOUD.xyz, label=np.ones(24)),
    "european.csv": lambda path: path.write_bytes(b'Site\r\nid;X;Y;Z;label\r\n"a;b";1,5;2;3;4\r\nc;4;5,25;6;\r\n'),
    "picks.txt": lambda path: path.write_bytes(b"ground,1.5,2,3\nlow wall,4,5.25,6\n"),
}


def damaged(data, random):
    for _ in range(random.integers(1, 4)):
        at = random.integers(min(len(data), 400 if random.random() < 0.7 else len(data)) + 1)
        word = re.compile(rb"[\w.]*").match(data, at).end()
        data = [
            data[:at] + random.bytes(1) + data[at + 1 :],
            data[:at] + b"\xff\xff\xff\x7f" + data[at + 4 :],
            data[:at] + WORDS[random.integers(len(WORDS))] + data[word:],
            data[:at] + data[at + random.integers(20) :],
            data[:at] + data[max(at - 30, 0) :],
            data[:at],
        ][random.choice(6, p=[0.3, 0.15, 0.35, 0.07, 0.08, 0.05])]
    return data


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", SEEDS)
def test_damage_gives_points_or_a_message(tmp_path, predict, name):
    SEEDS[name](path := tmp_path / name)
    sound, out, random, refusals = path.read_bytes(), tmp_path / "out" / name, np.random.default_rng(1), 0
    for _ in range(RUNS):
        path.write_bytes(damaged(sound, random))
        scans_among([path])
        try:
            if path.suffix in (".csv", ".txt") and random.random() < 0.5:
                assert np.isfinite(read_labels(path).xyz).all()
                continue
            write(out, cloud := read(*find_scans([path])), prediction := predict(cloud), confidence=name != "new.bin")
        except InputError as error:
            assert name in str(error)
            refusals += 1
        else:
            after = read(out)
            np.testing.assert_equal((after.xyz, after.fields["classification"]), (cloud.xyz, prediction.codes))
    assert 0 < refusals < RUNS
