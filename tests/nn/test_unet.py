from copy import deepcopy

import numpy as np
import pytest
import torch
from torch.nn.functional import batch_norm

from fewclick.nn import (
    EntropyBlock,
    EntropySettings,
    InverseConv,
    NormReLU,
    ResidualBlock,
    StridedConv,
    Topology,
    UNet,
    UNetSettings,
    voxelise,
)
from fewclick.sparse.ops import convolve

INPUTS, CLASSES = 6, 3
both_backends = pytest.mark.parametrize("backend", ["cpu", "reference"])
any_entropy_blocks = pytest.mark.parametrize("entropy_blocks", ["none", "encoder", "both"])


def small_net(**settings):
    return UNet(INPUTS, CLASSES, UNetSettings(widths=(8, 17, 20), **settings))


def parts(net, kind):
    return [module for module in net.modules() if isinstance(module, kind)]


def by_the_book(net, x, topology):
    """PointGroup's recursive U-Net in training mode, with the weights and entropy blocks of `net`."""

    def norm_relu(layer, x):
        return batch_norm(x, None, None, layer.norm.weight, layer.norm.bias, training=True, eps=1e-4).relu()

    def stage(layers, x, level):
        for block in parts(layers, ResidualBlock):
            inner = convolve(norm_relu(block.norm1, x), block.conv1.weight, level.same)
            inner = convolve(norm_relu(block.norm2, inner), block.conv2.weight, level.same)
            x = inner + (x if x.shape == inner.shape else x @ block.shortcut.weight.T)
        for block in parts(layers, EntropyBlock):
            x = block(x, level)
        return x

    def u(x, depth):
        level = topology[depth]
        x = stage(net.encoders[depth], x, level)
        if depth == len(topology) - 1:
            return x
        (down_norm, down), (up_norm, up) = net.downs[depth], net.ups[depth]
        below = u(convolve(norm_relu(down_norm, x), down.weight, level.down), depth + 1)
        joined = torch.cat([x, convolve(norm_relu(up_norm, below), up.weight, level.up)], dim=1)
        return stage(net.decoders[depth], joined, level)

    return norm_relu(net.finish, u(convolve(x, net.stem.weight, topology[0].same), 0))


@any_entropy_blocks
def test_the_wiring(entropy_blocks, make_grids):
    net, x = small_net(entropy_blocks=entropy_blocks).double(), torch.randn(150, INPUTS).double()
    topology = Topology(make_grids(90, 60, side=8), 3)
    with torch.no_grad():
        for norm in parts(net, torch.nn.BatchNorm1d):
            norm.weight.uniform_(0.5, 2)
            norm.bias.normal_()
        torch.testing.assert_close(net(x, topology), by_the_book(net, x, topology))


def settle(net, topology):
    """With its first running statistics, little gets through the network in eval mode."""
    for norm in parts(net, torch.nn.BatchNorm1d):
        norm.momentum = 0.9
    with torch.no_grad():
        for _ in range(6):
            net(torch.randn(len(topology[0]), INPUTS), topology)
    return net


def clear_of_corners(net, topology):
    """An input that takes no value so near a ReLU's corner that rounding would decide the gradient."""
    net, gaps = deepcopy(net).double(), []

    def measure(layer, arguments):
        gaps.append(layer.norm(arguments[0]).abs().min())

    for layer in parts(net, NormReLU):
        layer.register_forward_pre_hook(measure)
    for _ in range(200):
        x = torch.randn(len(topology[0]), INPUTS)
        gaps.clear()
        net(x.double(), topology)
        if min(gaps) > 5e-5:
            return x
    raise AssertionError("every input came near a corner")


@any_entropy_blocks
@pytest.mark.parametrize("training", [True, False])
def test_the_backends_agree(training, entropy_blocks, make_grids, with_gradients, assert_near):
    grids, results = make_grids(70, 0, 1, 40, side=7), []
    first = settle(small_net(entropy_blocks=entropy_blocks), Topology(grids, 3)).train(training)
    x = clear_of_corners(first, Topology(grids, 3))
    for net, backend, dtype in ((first, "cpu", torch.float32), (deepcopy(first).double(), "reference", torch.float64)):
        leaf = x.to(dtype).detach().requires_grad_()
        out = net(leaf, Topology(grids, 3, backend))
        results.append([*with_gradients(out, leaf, *net.parameters()), *net.buffers()])
    assert_near(*results, 2e-4)


@both_backends
@any_entropy_blocks
def test_every_parameter_gets_a_gradient(entropy_blocks, backend, make_grids, with_gradients):
    net = small_net(entropy_blocks=entropy_blocks)
    out = net(torch.randn(200, INPUTS), Topology(make_grids(200, side=9), 3, backend))
    for (name, _), gradient in zip(net.named_parameters(), with_gradients(out, *net.parameters())[1:], strict=True):
        assert gradient.isfinite().all() and gradient.abs().max() > 1e-3, name


@both_backends
def test_batch_items_do_not_affect_each_other(backend, make_grids, assert_near):
    counts = 120, 3, 0, 1, 80
    net, grids, x = small_net(entropy_blocks="both"), make_grids(*counts, side=7), torch.randn(sum(counts), INPUTS)
    settle(net, Topology(grids, 3)).eval()
    with torch.no_grad():
        together = net(x, Topology(grids, 3, backend)).split(counts)
        alone = [net(own, Topology([grid], 3, backend)) for own, grid in zip(x.split(counts), grids, strict=True)]
    assert_near(together, alone)


def test_training_steps_are_bit_identical(make_grids, with_gradients):
    net, grids, x = small_net(), make_grids(1500, 700, side=16), torch.randn(2200, INPUTS)
    first, second = (with_gradients(net(x, Topology(grids, 3, "cpu")), *net.parameters()) for _ in range(2))
    assert all(map(torch.equal, first, second))


def test_a_stray_point_changes_nothing_else(assert_near):
    # The stray moves the grid's corner by more voxels than float32 can count.
    xyz = np.random.default_rng(0).uniform(0, 0.15, (200, 3)) + np.array([637_000, 5_402_000, 300])
    clean, with_stray = voxelise(xyz, 0.02), voxelise(np.vstack([xyz, np.zeros(3)]), 0.02)
    net, x = small_net(neighbours=(4,)).eval(), torch.randn(len(clean), INPUTS) * 100
    x_with_stray = torch.zeros(len(with_stray), INPUTS)
    x_with_stray[with_stray.voxel_of_point[:-1]] = x[clean.voxel_of_point]
    with torch.no_grad():
        found = net(x_with_stray, Topology([with_stray], 3))[with_stray.voxel_of_point[:-1]]
        assert_near([found], [net(x, Topology([clean], 3))[clean.voxel_of_point]])


def test_the_published_shape():
    net, widths = UNet(6, 20), [16, 32, 48, 64, 80, 96, 112]
    assert net.stem.weight.shape == (27, 6, 16)
    assert [conv.weight.shape for conv in parts(net, StridedConv)] == [(8, w, w + 16) for w in widths[:-1]]
    assert [conv.weight.shape for conv in parts(net, InverseConv)] == [(8, w + 16, w) for w in widths[:-1]]
    encoder, decoder = (
        [[block.conv1.weight.shape for block in parts(stage, ResidualBlock)] for stage in stages]
        for stages in (net.encoders, net.decoders)
    )
    assert encoder == [[(27, w, w), (27, w, w)] for w in widths]
    assert decoder == [[(27, 2 * w, w), (27, w, w)] for w in widths[:-1]]
    blocks = parts(net, EntropyBlock)
    assert blocks == [stage[-1] for stage in net.encoders]
    assert [block.k for block in blocks] == [16, 12, 8, 4, 4, 4, 4]
    assert [block.project.weight.shape for block in blocks] == [(27, w, 20) for w in widths]
    assert all(block.settings == EntropySettings() for block in blocks)


@pytest.mark.parametrize("voxels", [0, 1, 2, 300])
def test_the_published_network_trains_on_any_number_of_voxels(voxels, make_grids, with_gradients):
    net = UNet(6, 20)
    out = net(torch.randn(voxels, 6), Topology(make_grids(voxels, side=12), 7))
    assert out.shape == (voxels, 16)
    assert all(tensor.isfinite().all() for tensor in (*with_gradients(out, *net.parameters()), *net.buffers()))


@pytest.mark.parametrize(("entropy_blocks", "ks"), [("none", []), ("encoder", [9, 5, 5]), ("both", [9, 5, 5, 9, 5])])
def test_settings_reach_the_blocks(entropy_blocks, ks):
    switches = EntropySettings(residual=True)
    net = small_net(entropy_blocks=entropy_blocks, neighbours=(9, 5), entropy=switches, blocks=3)
    assert [(block.k, block.settings) for block in parts(net, EntropyBlock)] == [(k, switches) for k in ks]
    assert len(parts(net, ResidualBlock)) == 15


def test_one_level(make_grids):
    net = UNet(INPUTS, CLASSES, UNetSettings(widths=(5,), blocks=1))
    assert net(torch.randn(30, INPUTS), Topology(make_grids(30), 1)).shape == (30, 5)


@pytest.mark.parametrize(
    "settings", [{"widths": ()}, {"widths": (16, 0)}, {"blocks": 0}, {"neighbours": ()}, {"neighbours": (4, 0)}]
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        UNetSettings(**settings)
