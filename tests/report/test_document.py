import re
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest
import torch
from sklearn.metrics import confusion_matrix, jaccard_score, precision_score, recall_score

import fewclick
from fewclick import nn
from fewclick.api.embedding import embed_points
from fewclick.api.reporting import write_report
from fewclick.core.progress import unwatched
from fewclick.datasets.village import VILLAGE_CLASSES
from fewclick.geometry.scale import suitable_voxel_size
from fewclick.report.compared import Compared
from fewclick.report.insight import Angles, ErrorHistory, Likeness
from fewclick.report.panels import information_gain
from fewclick.report.tally import Tally

CLASSES = fewclick.Classes((2, 6, 9), ("<script>alert(1)</script>", '"><img src=x>', "é & 水"))


class Page(HTMLParser):
    """Its tags with their attributes, and the cells of each table that has an id."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.tables, self.rows, self.text = [], {}, None, path.read_text("utf-8")
        self.feed(self.text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))
        if tag == "table":
            self.rows = self.tables.setdefault(dict(attributes).get("id"), [])
        elif tag == "tr":
            self.rows.append([])
        elif tag in ("td", "th"):
            self.rows[-1].append("")

    def handle_endtag(self, tag):
        if tag == "table":
            self.rows = None

    def handle_data(self, data):
        if self.rows and self.rows[-1]:
            self.rows[-1][-1] += data.strip()

    def pictures(self):
        return [own["alt"].partition(":")[0] for tag, own in self.tags if tag == "img"]


def made_up(seed, count=400):
    rng = np.random.default_rng(seed)
    truth = rng.choice([0, 2, 6, 9], count)
    codes = np.where(rng.random(count) < 0.8 - 0.1 * seed, truth, rng.choice([1, 2, 6, 9], count))
    return Compared(f"<b>{seed}", fewclick.Cloud(rng.random((count, 3)) * [9, 9, 1]), truth, codes)


def report(folder, scans, classes=CLASSES, models=None):
    loads = [lambda scan=scan: scan for scan in scans]
    write_report(folder / "r.html", "</title><i>", loads, classes, models or {}, "auto", unwatched)
    return Page(folder / "r.html")


def test_the_tables_agree_with_scikit_learn_and_names_stay_text(tmp_path):
    scans = [made_up(seed) for seed in range(2)]
    page = report(tmp_path, scans)
    truth, codes = (np.concatenate([getattr(scan, own) for scan in scans]) for own in ("truth", "codes"))
    truth, codes = truth[truth > 0], codes[truth > 0]
    names, _, *columns, _ = zip(*page.tables["classes"][1:], strict=True)
    assert names == CLASSES.names
    for column, metric in zip(columns, (jaccard_score, recall_score, precision_score), strict=True):
        assert list(column) == [f"{100 * own:.1f}" for own in metric(truth, codes, labels=[2, 6, 9], average=None)]
    counts = [int(own["title"].split()[0]) for tag, own in page.tags if tag == "td" and "title" in own]
    assert counts == confusion_matrix(truth, codes, labels=[2, 6, 9, 1])[:3].ravel().tolist()
    assert [row[0] for row in page.tables["scans"][1:]] == ["<b>1", "<b>0"]
    assert page.pictures() == 2 * ["Scan", "Truth", "Prediction", "Errors"]
    assert "predict --confidence" in page.text
    assert not {tag for tag, _ in page.tags} & {"script", "link", "a"}
    assert all(own["src"].startswith("data:image/png;") for _, own in page.tags if "src" in own)


@pytest.mark.parametrize("count", [1, 400])
def test_written_probabilities_give_entropy(tmp_path, count):
    sure = np.resize(np.array([0.95, 0.5], np.float32), count)
    xyz, fields = made_up(0, count).cloud.xyz, {"fewclick_p2": sure, "fewclick_p6": 1 - sure}
    said, truth = (fewclick.Cloud(xyz, classification=np.full(count, code), **fields) for code in (2, 6))
    fewclick.evaluate_with_report(tmp_path / "r.html", said, truth)
    page = Page(tmp_path / "r.html")
    assert page.pictures()[-2:] == ["Entropy", "Information gain"]
    assert f"{(count + 1) // 2} confident errors" in page.text


def test_a_model_that_needed_an_up_axis_is_not_run_without_one(tmp_path, village, quick_model):
    fewclick.write(scan := tmp_path / "site.laz", village)
    with pytest.raises(fewclick.InputError, match="give --up"):
        fewclick.evaluate_with_report(
            tmp_path / "r.html", scan, scan, models=[replace(quick_model, record={"up": "y"})]
        )


def test_models_add_errors_over_training_angles_and_similarity(tmp_path, village, quick_model, small_model):
    truth, models = village.fields["classification"], {"first": quick_model, "last": small_model}
    first, last = (model.predict(village) for model in models.values())
    page = report(tmp_path, [Compared("village", village, truth, last.codes)], VILLAGE_CLASSES, models)
    wrong = [own.codes != truth for own in (first, last)]
    sure = [own & (said.confidence >= 0.9) for own, said in zip(wrong, (first, last), strict=True)]
    expected = [sure[0], wrong[0], sure[1], wrong[1], sure[0] & sure[1], wrong[0] & wrong[1]]
    assert page.tables["history"][0] == ["Class", "first", "last", "first & last"]
    assert page.tables["history"][-1] == ["All", *(f"{own.sum():,}" for own in expected)]
    means = [int(own) for own in re.findall(r"mean (\d+)°", page.text)]
    assert len(means) == len(small_model.classes)
    assert np.mean(means) < 80
    assert "The anchors are clicks" in page.text


def test_the_head_makes_the_models_probabilities_of_the_embeddings(other_village, small_model):
    model, points = replace(small_model, quick=None), np.array([900, 5, 4000])
    head = model.network.build("cpu").head
    probabilities = head(torch.from_numpy(embed_points(model, other_village, points))).softmax(dim=1).detach()
    assert np.allclose(probabilities, model.predict(other_village).probabilities[points], atol=1e-4)


def test_the_pictured_gain_is_the_entropy_blocks():
    xyz = np.random.default_rng(0).random((500, 3))
    grid = nn.voxelise(xyz, suitable_voxel_size(xyz))
    z = torch.randn(len(grid), 3, generator=torch.Generator().manual_seed(0))
    gain = nn.EntropyBlock(4, 3).information_gain(z, nn.Topology([grid], 1)[0].nearest(16)).numpy()[:, 0]
    entropy = torch.distributions.Categorical(logits=z).entropy().numpy()
    assert np.allclose(information_gain(xyz, entropy[grid.voxel_of_point]), gain[grid.voxel_of_point], atol=1e-5)


def test_doubt_counts_only_scored_points_that_were_predicted():
    truth, codes = np.array([2, 2, 6, 6, 6, 0]), np.array([2, 6, 2, 6, 7, 2])
    tally = Tally.of(truth, codes, np.array([1, 0.95, 0.5, 0.7, 0, 1]), np.array([0, 0.2, 1, 0.4, 0, 0]))
    assert list(vars((tally + tally).doubt(CLASSES)).values()) == pytest.approx([0.4, 0.2, 0.6, 25])


def test_three_stages_have_the_columns_of_the_papers_table_7():
    assert ErrorHistory("abc").spans == [(0,), (1,), (2,), (0, 1), (1, 2), (0, 1, 2)]


def test_angles_and_cosines_ignore_lengths():
    angles, likeness, points = Angles(), Likeness(), np.array([[3.0, 0], [0, 2], [-5, 0]])
    angles.add(np.array([2, 2, 6]), points, np.array([[7.0, 0]] * 3), 10)
    assert (angles.sums_deg[[2, 6]] / angles.counts[[2, 6]].sum(axis=1)).tolist() == [45, 180]
    likeness.stand_ins.add(np.array([6, 2]), points[:2])
    likeness.uncertain.add(np.array([9]), points[2:])
    assert likeness.cosines().tolist() == [[0], [-1]]
