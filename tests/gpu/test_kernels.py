"""The kernels for GPUs against the plain torch twin in float64, and their tables against the CPU's."""

import numpy as np
import pytest
import torch

from fewclick.geometry.voxels import voxelise
from fewclick.sparse import ops, plain
from fewclick.sparse.topology import Topology, voxelise_batch

HOST = torch.device("cpu")


@pytest.fixture(params=["triton", "plain"])
def family(request, monkeypatch):
    """The device, and how far from exact the results of training may be."""
    if request.param == "triton":
        device = request.getfixturevalue("device")
        return device, 2e-3 if device == HOST else 1.5e-2
    monkeypatch.setattr(plain, "_VALUES_AT_ONCE", 1 << 16)
    monkeypatch.setattr(ops, "_family", lambda backend, x: "reference" if backend == "reference" else "plain")
    return torch.device("cuda" if torch.cuda.is_available() else "cpu"), 2e-5


def levels(pieces, device):
    grids = [voxelise(xyz, 1) for xyz in pieces]
    return Topology(grids, 1, "triton", device)[0], Topology(grids, 1, "reference")[0]


def differentiate(function, inputs, device, dtype):
    leaves = [own.to(device, dtype).requires_grad_() for own in inputs]
    out = function(*leaves)
    upstream = torch.randn(out.shape[::-1], generator=torch.Generator().manual_seed(1)).T  # not contiguous
    return [out.detach(), *torch.autograd.grad(out, leaves, upstream.to(device, dtype))]


def assert_near(found, expected, tolerance):
    for one, other in zip(found, expected, strict=True):
        size = float(other.abs().max()) if other.numel() else 0
        torch.testing.assert_close(one.cpu().double(), other, rtol=0, atol=tolerance * size + 1e-12)


@pytest.mark.parametrize(
    ("kind", "points", "inputs", "outputs"),
    [("same", 170, 5, 19), ("same", 1, 1, 1), ("down", 700, 32, 16), ("up", 90, 70, 67), ("same", 0, 3, 2)],
)
def test_convolutions_and_their_gradients(family, make_pieces, kind, points, inputs, outputs):
    device, tolerance = family
    ours, twin = (getattr(level, kind) for level in levels(make_pieces(points), device))
    (rows, offsets), sources = twin.forward.table.shape, len(twin.backward.table)
    given = torch.randn(sources, inputs), torch.randn(offsets, inputs, outputs), torch.randn(rows, outputs)
    found = differentiate(lambda x, w, r: ops.convolve(x, w, ours, r), given, device, torch.float32)
    expected = differentiate(lambda x, w, r: ops.convolve(x, w, twin, r), given, HOST, torch.float64)
    assert_near(found, expected, tolerance)


def test_prediction_is_exact_in_float32(family, make_pieces):
    device, _ = family
    ours, twin = levels(make_pieces(60, 30), device)
    x, weight = torch.randn(len(twin), 20), torch.randn(27, 20, 7)
    with torch.no_grad():
        found = ops.convolve(x.to(device), weight.to(device), ours.same)
    assert_near([found], [ops.convolve(x.double(), weight.double(), twin.same)], 2e-6)


@pytest.mark.parametrize(("k", "channels"), [(1, 1), (12, 1), (5, 37)])
def test_sums_over_neighbours_and_their_gradients(family, make_pieces, k, channels):
    device, _ = family
    ours, twin = (level.nearest(k) for level in levels(make_pieces(170, 3, 1), device))
    values, weights = torch.randn(len(twin.rows), channels), torch.randn(twin.rows.shape)
    found = differentiate(lambda own: ops.gather_sum(own, ours, weights.to(device)), [values], device, torch.float32)
    expected = differentiate(lambda own: ops.gather_sum(own, twin, weights), [values], HOST, torch.float64)
    assert_near(found, expected, 2e-6)


def both(pieces, size, depth, device):
    return voxelise_batch(pieces, size, depth, "triton", device), voxelise_batch(pieces, size, depth, "cpu", HOST)


def assert_same_voxels(ours, theirs):
    assert torch.equal(ours.voxel_of_point.cpu(), theirs.voxel_of_point)
    assert torch.equal(ours.point_counts.cpu(), theirs.point_counts)
    for one, other in zip(ours.topology, theirs.topology, strict=True):
        assert (one.cells.tolist(), one.items.tolist()) == (other.cells.tolist(), other.items.tolist())
        for kind in ("same", "down", "up"):
            assert torch.equal(getattr(one, kind).forward.table.cpu(), getattr(other, kind).forward.table)


def test_voxels_and_tables_equal_those_of_the_cpu(device, make_pieces):
    on_borders = np.float32([[0, 0, 0], [49, 98, 147], [48.9, 98, 147], [0, 0, 0]])
    at_both_ends = np.float32([[0, 0, 0], [2**18 - 1, 0, 0], [0, 2**18 - 1, 2**18 - 1]]) * 49  # must not wrap around
    pieces = [*(49 * xyz for xyz in make_pieces(130, 1)), on_borders, at_both_ends, on_borders]
    ours, theirs = both(pieces, 49, 4, device)
    assert isinstance(ours.topology[0].cells, torch.Tensor)
    assert_same_voxels(ours, theirs)


@pytest.mark.parametrize("odd", [np.zeros((0, 3)), [[0, 0, 0], [0, 2**18, 0]], [[0, 0, 0], [0, 0, 1e9]]])
def test_empty_and_very_wide_pieces_are_voxelised_on_the_host(device, make_pieces, odd):
    assert_same_voxels(*both([np.float32(odd), *make_pieces(9)], 1, 2, device))


@pytest.mark.parametrize(("counts", "k", "stretch"), [((110, 2, 1), 12, 1), ((70,), 3, 9_001), ((1,), 1, 1)])
def test_nearest_neighbours_equal_those_of_the_cpu(device, make_pieces, counts, k, stretch, scale):
    pieces = [xyz * max(stretch // scale, 1) for xyz in make_pieces(*counts)]
    ours, theirs = (own.topology[0] for own in both(pieces, 1, 1, device))
    assert isinstance(ours.cells, torch.Tensor)
    assert torch.equal(ours.nearest(k).rows.cpu(), theirs.nearest(k).rows)
    assert torch.equal(ours.nearest(k).squared_distances.cpu(), theirs.nearest(k).squared_distances)
