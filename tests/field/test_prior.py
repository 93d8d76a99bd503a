import json
from collections import Counter
from dataclasses import replace
from itertools import permutations
from pathlib import Path

import numpy as np
import pytest

import fewclick
from fewclick import Classes, InputError, Objects
from fewclick.field.scene_types import read_scene_types

STORED = Path(__file__).parent / "stored" / "prior-1.json"
PAPER = Path(__file__).parents[3] / "shared" / "papers" / "probabilistic-field.txt"


def random_scenes(seed, names):
    rng = np.random.default_rng(seed)
    return [Objects.from_labels(rng.random((25, 3)) * 3, rng.choice(list(names), 25), names) for _ in range(4)]


def test_counts_match_counting_every_pair():
    scenes = random_scenes(0, "abc")
    counts, pairs = fewclick.learn_prior_from_objects(scenes, reach_m=1.2).counts(), Counter()
    for own in scenes:
        for (a, here), (b, there) in permutations(zip(own.names, own.centres, strict=True), 2):
            pairs[a, b] += np.linalg.norm(here - there) <= 1.2
    assert counts.adjacencies.tolist() == [[pairs[a, b] for b in "abc"] for a in "abc"]
    assert counts.objects.tolist() == [sum(own.names.count(name) for own in scenes) for name in "abc"]


def test_shares_overall_and_by_scene_type(prior):
    assert prior.names == ("chair", "table", "toilet", "sink") and (prior.radius_m, prior.reach_m) == (0.05, 1)
    np.testing.assert_allclose(prior.counts().existence, [0.4, 0.2, 0.2, 0.2])
    assert prior.counts("wc").adjacency.tolist() == [[0] * 4, [0] * 4, [0, 0, 0, 1], [0, 0, 1, 0]]
    with pytest.raises(InputError, match="no scene type 'garage'; its scene types are Dining room, Bathroom / WC"):
        prior.counts("garage")


def test_merging_is_learning_from_everything_whatever_the_order_of_classes():
    first, second = random_scenes(1, "abc"), random_scenes(2, "dCa")
    parts = [fewclick.learn_prior_from_objects(own, "xxyy" if own is first else "YYzz") for own in (first, second)]
    together = [Objects.from_labels(own.centres, own.names, "abcd") for own in first + second]
    merged, whole = fewclick.merge_priors(parts), fewclick.learn_prior_from_objects(together, "xxyyyyzz")
    assert merged.names == whole.names and merged.scene_types == ["x", "y", "z"]
    for name in "xyz":
        assert merged.counts(name).scans == whole.counts(name).scans
        assert np.array_equal(merged.counts(name).objects, whole.counts(name).objects)
        assert np.array_equal(merged.counts(name).adjacencies, whole.counts(name).adjacencies)


def test_merging_refuses_other_reaches_and_forgets_codes_that_disagree(prior):
    with pytest.raises(InputError, match="reaches of 1 m and 2 m"):
        fewclick.merge_priors([prior, replace(prior, reach_m=2)])
    assert fewclick.merge_priors([prior, prior]).codes == (5, 7, 33, 34)
    assert fewclick.merge_priors([prior, replace(prior, codes=(7, 5, 33, 34))]).codes is None


def test_the_first_format_still_opens_and_corrects(prior, mistaken, tmp_path):
    fewclick.write_prior(tmp_path / "now.json", prior)
    for stored in map(fewclick.read_prior, (STORED, tmp_path / "now.json")):
        assert (stored.names, stored.codes, stored.reach_m) == (prior.names, prior.codes, 1)
        assert np.array_equal(stored.counts("wc").adjacencies, prior.counts("wc").adjacencies)
        assert np.array_equal(stored.sizes, prior.sizes)
        assert [own.after for own in fewclick.refine(mistaken.cloud, stored, mistaken.prediction).changes] == ["chair"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_prior_saved_again_by_an_editor_opens(encoding, tmp_path):
    (tmp_path / "p.json").write_text(STORED.read_text(), encoding, newline="\r\n")
    assert fewclick.read_prior(tmp_path / "p.json").counts().objects.sum() == 120


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format_version": 2, "sizes": "later"}, "newer fewclick"),
        ({"kind": "other"}, "damaged"),
        ({"classes": ["chair"]}, "damaged"),
        ({"reach_m": -1}, "damaged at reach_m"),
        ({"scene_types": {}}, "damaged"),
        ({"scene_types": {"": {"scans": 1, "objects": [1, 1, 1, -1], "adjacencies": [[0] * 4] * 4}}}, "damaged"),
        ({"scene_types": {"": {"scans": 1, "objects": [1] * 4, "adjacencies": [[0], [0, 0]]}}}, "damaged"),
    ],
)
def test_damaged_and_newer_priors_are_refused(changes, message, tmp_path):
    (tmp_path / "p.json").write_text(json.dumps(json.loads(STORED.read_text()) | changes))
    with pytest.raises(InputError, match=f"p.json: .*{message}"):
        fewclick.read_prior(tmp_path / "p.json")


def test_the_built_in_prior_is_matched_by_name():
    prior = fewclick.read_prior("scannet")
    names = "wall", "Shower_Curtain", "otherfurniture", "couch", "CHAIR", "5"
    found = [prior.names[at] if at >= 0 else None for at in prior.indices_of(Classes(range(6), names))]
    assert found == [None, "shower curtain", "other furniture", "sofa", "chair", None]
    with pytest.raises(InputError, match="shares no class"):
        prior.indices_of(Classes((5, 6), ("vegetation", "building")))


@pytest.mark.skipif(not PAPER.exists(), reason="needs the paper's text")
def test_the_built_in_prior_is_the_papers():
    text, prior = PAPER.read_text("utf-8"), fewclick.read_prior("scannet")
    table = [line.split("\t")[1:] for line in text.split("TABLE III: Adj")[1].splitlines()[3:21]]
    np.testing.assert_allclose(100 * prior.counts().adjacency, np.array(table, float), atol=0.3)
    for name, count in zip(prior.names, prior.counts().objects, strict=True):
        assert f"\t{name}\t{count / 100:.2f}" in text


def test_scene_types_from_scannets_files(tmp_path):
    scans = [tmp_path / "scene0001_00" / "scene0001_00_vh_clean_2.labels.ply", tmp_path / "scene0002_00.laz"]
    scans[0].parent.mkdir()
    (scans[0].parent / "scene0001_00.txt").write_bytes(b"fx = 1\r\nsceneType = Living room / Lounge\r\n")
    assert read_scene_types(scans) == ["Living room / Lounge", ""]
    assert read_scene_types([Path("scene0001_00.laz")], tmp_path) == ["Living room / Lounge"]
    with pytest.raises(InputError, match=r"sceneType for .*scene0002_00"):
        read_scene_types(scans, tmp_path)


def test_a_macs_decomposed_accents_find_their_row(tmp_path):
    (tmp_path / "types.csv").write_text("scan,type\nentrée,Hall\n", "utf-8")
    assert read_scene_types([Path("entre\u0301e.laz")], tmp_path / "types.csv") == ["Hall"]


def test_scene_types_from_a_table(tmp_path):
    table = tmp_path / "types.csv"
    table.write_text("Scene type;Scan\nCafé;a\\one.LAZ\nHall;b/one\n;two.laz\n", "cp1252")
    assert read_scene_types([Path("a/one.laz"), Path("b/one.laz"), Path("two.laz")], table) == ["Café", "Hall", ""]
    with pytest.raises(InputError, match=r"no row for three\.laz"):
        read_scene_types([Path("three.laz")], table)
    table.write_text("scan,type\none,a\none,b\n")
    with pytest.raises(InputError, match="row 3"):
        read_scene_types([Path("one.laz")], table)
