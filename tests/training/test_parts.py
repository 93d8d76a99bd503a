from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.spatial.distance import pdist

from fewclick import InputError
from fewclick.inference.inputs import Inputs
from fewclick.training.augment import Augmentation
from fewclick.training.crops import Cropper, Lesson
from fewclick.training.losses import batch_losses
from fewclick.training.recipe import RECIPES
from fewclick.training.start import fresh_network, inherit

SMALL_PAPER = RECIPES["paper"].changed({"network.unet.widths": "8,8", "network.unet.blocks": 1, "network.head.bank": 0})


def lesson(seed, rows=(), classes=()):
    """The first feature tells scan and row."""
    xyz = (np.random.default_rng(seed).random((2000, 3)) * [50, 50, 2]).astype(np.float32)
    features = np.column_stack([10_000 * seed + np.arange(2000), xyz[:, 2]]).astype(np.float32)
    return Lesson(Inputs(xyz, features), np.array(rows, int), np.array(classes, int))


def test_every_batch_holds_labels_and_unclicked_scans_are_drawn():
    cropper, scans = Cropper([lesson(0), lesson(1, [5, 5, 900], [0, 1, 2])], 2, 50), set()
    for seed in range(40):
        batch = cropper.draw(np.random.default_rng(seed))
        anchors = set(zip(batch.features[batch.anchor_rows.numpy(), 0], batch.anchor_classes.tolist(), strict=True))
        assert anchors in ({(10_005, 0), (10_005, 1)}, {(10_900, 2)}, {(10_005, 0), (10_005, 1), (10_900, 2)})
        scans |= set(batch.features[:, 0] // 10_000)
    assert scans == {0, 1}


def test_turns_and_flips_are_rigid_and_distortion_is_smooth():
    xyz, rng = lesson(0).inputs.xyz[:300], np.random.default_rng(0)
    rigid = [Augmentation(noise=0, elastic=0).move(xyz, 1, rng) for _ in range(8)]
    np.testing.assert_allclose(pdist(rigid[0]), pdist(xyz), atol=1e-3)
    np.testing.assert_allclose(rigid[0][:, 2] - rigid[0][0, 2], xyz[:, 2] - xyz[0, 2], atol=1e-4)
    assert {np.sign(np.linalg.det(own[1:4] - own[0])) for own in rigid} == {-1, 1}
    strain = pdist(Augmentation(noise=0).move(xyz, 1, rng)) / pdist(xyz) - 1
    assert 0.01 < strain.std() < 0.2


@pytest.mark.parametrize("guided_weight", [0, 0.5])
def test_the_loss_is_equations_1_and_2(guided_weight):
    recipe, lessons = replace(SMALL_PAPER, guided_weight=guided_weight), [lesson(0, [1, 2, 3], [0, 1, 2])]
    batch = Cropper(lessons, 2, 200).draw(np.random.default_rng(0))
    network, rng = fresh_network(lessons, 3, recipe.network, 0, "cpu"), np.random.default_rng(1)
    views = batch.pieces, [recipe.augmentation.move(xyz, 1, rng) for xyz in batch.pieces]
    entropies, probabilities = [], []
    for pieces in views:
        embedding = network(pieces, network.standardise(batch.features))
        head = network.head.with_margins(embedding, batch.anchor_rows, batch.anchor_classes)
        p = head.logits.softmax(dim=1).detach().numpy()
        probabilities.append(p)
        clicks, guided = p[batch.anchor_rows.numpy(), batch.anchor_classes], p[head.guided_rows, head.guided_classes]
        entropies.append(-np.log(clicks).mean() - guided_weight * np.log(guided).mean())
    distance = np.mean([np.linalg.norm(a - b) for a, b in zip(*probabilities, strict=True)])
    assert distance > 0.01
    for siamese, expected in ((False, entropies[0]), (True, sum(entropies) + distance)):
        losses = batch_losses(network, batch, recipe, siamese, np.random.default_rng(1))
        assert losses["siamese"].item() == pytest.approx(siamese * distance, rel=1e-4)
        assert sum(losses.values()).item() == pytest.approx(expected, rel=1e-4)


def test_inherited_weights_follow_their_classes():
    earlier, later = (fresh_network([lesson(0)], n, SMALL_PAPER.network, n, "cpu") for n in (2, 3))
    inherit(later, earlier, [2, 0])
    assert torch.equal(later.head.classifier.weight[[2, 0]], earlier.head.classifier.weight)
    assert torch.equal(
        later.unet.encoders[1][1].project.weight[..., [2, 0]], earlier.unet.encoders[1][1].project.weight
    )
    assert torch.equal(later.unet.stem.weight, earlier.unet.stem.weight)


def test_settings_are_typed_and_checked():
    changed = RECIPES["paper"].changed({"network.head.quantile": "0.5", "network.unet.entropy.gain_term": "false"})
    assert (changed.network.head.quantile, changed.network.unet.entropy.gain_term) == (0.5, False)
    for settings, cause in [
        ({"network.head.gamma": 1}, "no setting 'network.head.gamma'.*network.head.quantile"),
        ({"network.head.kind": "cosface"}, "network.head.kind.*arcface"),
        ({"network.head.quantile": 2}, "quantile must be from 0 to 1"),
        ({"teacher_weight": 1}, "must be 'patches'"),
    ]:
        with pytest.raises(InputError, match=cause):
            RECIPES["paper"].changed(settings)
