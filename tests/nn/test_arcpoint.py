"""The heads against Algorithm 2 and Eq. 1 of the paper, written as loops in float64."""

import math

import numpy as np
import pytest
import torch
from torch.nn.functional import cross_entropy, normalize

from fewclick.nn import ArcPoint, HeadSettings, arcpoint

CHANNELS, CLASSES = 6, 4
LABELS = [(3, 0), (17, 2), (0, 1), (29, 2), (11, 3)]


def cosine(a, b):
    return a @ b / (a.norm() * b.norm())


def algorithm_2(x, w, labels, kind="arcpoint", scale=16, margin=0.1, quantile=0.9, side="above", remembered=()):
    """The logits, and the class that each guided row is led to. `labels` are (row, class)."""
    cosines = [[cosine(point, prototype) for prototype in w] for point in x]
    anchors = [(x[row], y) for row, y in labels] + list(remembered)
    unlabelled, guided = [row for row in range(len(x)) if row not in dict(labels)], {}
    if kind == "arcpoint" and anchors and unlabelled:
        h = {}
        for row in unlabelled:
            p = (scale * torch.stack(cosines[row])).softmax(0)
            h[row] = -(p * p.log()).sum().item()  # line 3
        threshold = np.quantile(list(h.values()), quantile)
        for row in unlabelled:
            if h[row] > threshold if side == "above" else h[row] < threshold:  # line 4
                guided[row] = max((cosine(anchor, x[row]).item(), y) for anchor, y in anchors)[1]  # line 5
    for row, y in {*labels, *guided.items()}:
        cosines[row][y] = torch.cos(torch.acos(cosines[row][y]) + margin)  # lines 2 and 6
    return scale * torch.stack([torch.stack(row) for row in cosines]), guided  # line 7


def columns(labels):
    return torch.tensor(labels, dtype=torch.int64).view(-1, 2).unbind(dim=1)


def make_head(**settings):
    return ArcPoint(CHANNELS, CLASSES, HeadSettings(**settings) if settings else None)


def features(rows=40):
    return torch.randn(rows, CHANNELS) * torch.rand(rows, 1).mul(4).exp()


@pytest.fixture
def compare(with_gradients, assert_near):
    def run(x, labels, head=None, remembered=(), **settings):
        head = head or make_head(**settings)
        leaves = x.requires_grad_(), head.classifier.weight
        exact = [leaf.detach().double().requires_grad_() for leaf in leaves]
        logits, guided = algorithm_2(*exact, labels, remembered=remembered, **settings)
        found = head.with_margins(x, *columns(labels))
        assert sorted(zip(found.guided_rows.tolist(), found.guided_classes.tolist(), strict=True)) == [*guided.items()]
        assert_near(with_gradients(found.logits, *leaves), with_gradients(logits, *exact))
        return guided

    return run


def test_the_published_head(compare):
    assert len(compare(features(205), LABELS)) == 20


@pytest.mark.parametrize("kind", ["arcpoint", "arcface"])
@pytest.mark.parametrize(("scale", "margin"), [(16, 0.1), (3, 0.5), (30, 0)])
def test_kind_scale_and_margin(kind, scale, margin, compare):
    assert bool(compare(features(), LABELS, kind=kind, scale=scale, margin=margin)) == (kind == "arcpoint")


@pytest.mark.parametrize("side", ["above", "below"])
@pytest.mark.parametrize("quantile", [0, 0.1, 0.3, 0.5, 0.7, 0.9, 1])
@pytest.mark.parametrize("rows", [36, 39])  # the quantile falls on a point, then between two
def test_the_quantiles_of_table_4(rows, quantile, side, compare):
    compare(features(rows), LABELS, quantile=quantile, side=side, scale=8)


def test_anchors_do_not_count_in_the_quantile(compare):
    assert len(compare(features(), [(row, row % CLASSES) for row in range(30)], quantile=0.5)) == 5


@pytest.mark.parametrize("side", ["above", "below"])
def test_equal_entropies_guide_nothing(side):
    x = torch.eye(CHANNELS)[:1].repeat(32, 1)
    assert not len(make_head(side=side).with_margins(x, *columns(LABELS)).guided_rows)


@pytest.mark.parametrize(
    ("rows", "labels"), [(40, []), (1, []), (1, [(0, 2)]), (2, [(1, 2)]), (3, [(0, 1), (1, 1), (2, 0)])]
)
@pytest.mark.parametrize("kind", ["arcpoint", "arcface"])
def test_no_anchor_or_nothing_to_guide(kind, rows, labels, compare):
    assert not compare(features(rows), labels, kind=kind)


def test_no_rows():
    assert make_head().with_margins(features(0), *columns([])).logits.shape == (0, CLASSES)


def test_one_label_twice_gets_one_margin(compare):
    compare(features(), LABELS + LABELS[:2])


def test_two_labels_on_one_row_get_a_margin_each(compare):
    # With no guided rows, since either label would be right for those nearest to this anchor.
    compare(features(), [*LABELS, (3, 2)], quantile=1)


def test_two_labels_on_one_row_guide_to_one_of_them():
    found = make_head(quantile=0).with_margins(features(), *columns([(3, 1), (3, 2)]))
    assert len(found.guided_rows) == 38
    assert set(found.guided_classes.tolist()) <= {1, 2}


def test_similarities_in_pieces(compare, monkeypatch):
    monkeypatch.setattr(arcpoint, "_SIMILARITIES_AT_ONCE", 16)
    compare(features(), LABELS, quantile=0.2)


def test_cross_entropy_on_the_anchors_is_eq_1():
    head, x, (rows, classes) = make_head(), features(), columns(LABELS)
    total = 0
    for row, y in LABELS:
        angles = [math.acos(cosine(x[row], prototype).item()) for prototype in head.classifier.weight]
        own = math.exp(16 * math.cos(angles[y] + 0.1))
        total -= math.log(own / (own + sum(math.exp(16 * math.cos(a)) for j, a in enumerate(angles) if j != y)))
    loss = cross_entropy(head.with_margins(x, rows, classes).logits[rows], classes)
    assert loss.item() == pytest.approx(total / len(LABELS), rel=1e-5)


@pytest.mark.parametrize("kind", ["arcpoint", "arcface"])
def test_there_is_no_margin_at_inference(kind, assert_near):
    head, x = make_head(kind=kind), features()
    with torch.no_grad():
        assert_near([head(x)], [algorithm_2(x.double(), head.classifier.weight.double(), [])[0]])


def test_the_softmax_head_is_a_linear_layer():
    head, x = make_head(kind="softmax"), features()
    expected, found = x @ head.classifier.weight.T + head.classifier.bias, head.with_margins(x, *columns(LABELS))
    torch.testing.assert_close(head(x), expected)
    torch.testing.assert_close(found.logits, expected)
    assert not len(found.guided_rows)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("on_the_axes", [True, False])  # off them, rounding may take a cosine past 1
def test_cosines_of_one_get_no_margin_and_no_nan(sign, on_the_axes, with_gradients):
    head = make_head()
    if on_the_axes:
        head.classifier.weight.data = torch.eye(CLASSES, CHANNELS)
    x = (sign * 3 * head.classifier.weight.detach()).requires_grad_()
    found = head.with_margins(x, torch.arange(CLASSES), torch.arange(CLASSES))
    logits, *gradients = with_gradients(found.logits, x, head.classifier.weight)
    torch.testing.assert_close(logits.diagonal(), torch.full((CLASSES,), sign * 16.0))
    assert all(gradient.abs().max() < 1e3 for gradient in gradients)


def test_rows_of_zeros_stay_finite(with_gradients):
    # The backbone ends in a ReLU, so they do occur.
    head, x = make_head(), features().index_fill(0, torch.tensor([3, 5]), 0).requires_grad_()
    results = with_gradients(head.with_margins(x, *columns(LABELS)).logits, x, head.classifier.weight)
    assert all(result.isfinite().all() for result in results)


def test_the_bank_guides_to_classes_that_a_crop_lacks(compare):
    head, remembered = make_head(bank=2, quantile=0.2), []
    for y in [0, 1, 0, 3, 0, 0, 1, 2]:
        x = features(25)
        guided = compare(x, [(4, y)], head, remembered, quantile=0.2)
        same_class = [anchor for anchor in remembered if anchor[1] == y]
        remembered = [anchor for anchor in remembered if anchor[1] != y] + same_class[-1:]
        remembered.append((x[4].detach().double(), y))
    assert set(guided.values()) == {0, 1, 2, 3}
    assert compare(features(25), [], head, remembered, quantile=0.2)


def test_an_empty_bank_guides_nothing(compare):
    assert not compare(features(), [], make_head(bank=3))


def test_more_anchors_than_the_bank_holds():
    head, x = make_head(bank=2), features().requires_grad_()
    head.with_margins(x, *columns([(row, 1) for row in range(5)]))
    torch.testing.assert_close(head.bank[1].sum(dim=0), normalize(x[3:5]).sum(dim=0))
    assert not head.bank[[0, 2, 3]].any()
    assert not head.bank.requires_grad


def test_only_training_fills_the_bank():
    head = make_head(bank=2).eval()
    head.with_margins(features(), *columns(LABELS))
    assert not len(head.with_margins(features(), *columns([])).guided_rows)


def test_the_bank_is_saved_with_the_head():
    head, loaded, x = make_head(bank=2), make_head(bank=2), features()
    head.with_margins(features(), *columns(LABELS))
    loaded.load_state_dict(head.state_dict())
    assert all(map(torch.equal, head.with_margins(x, *columns([])), loaded.with_margins(x, *columns([]))))


@pytest.mark.parametrize(
    "settings",
    [{"quantile": 1.1}, {"quantile": -0.1}, {"quantile": math.nan}, {"scale": 0}, {"margin": -1}, {"bank": -1}],
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        HeadSettings(**settings)
