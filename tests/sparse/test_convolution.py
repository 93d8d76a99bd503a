"""The Numba convolution against the plain torch twin in float64."""

import pytest
import torch

from fewclick.sparse import cpu, ops
from fewclick.sparse.topology import Topology

KINDS = ["same", "down", "up"]


def conv_map_of(grids, kind, backend):
    return getattr(Topology(grids, 1, backend)[0], kind)


def operands(conv_map, inputs, outputs):
    rows, offsets = conv_map.forward.table.shape
    x = torch.randn(len(conv_map.backward.table), inputs)
    return x, torch.randn(offsets, inputs, outputs), torch.randn(rows, outputs)


def on(conv_map):
    return lambda x, weight, residual=None: ops.convolve(x, weight, conv_map, residual)


@pytest.fixture
def compare(make_grids, differentiate, assert_near):
    def run(counts, kind, inputs, outputs, residual=False, layout=lambda tensor: tensor):
        kernel, twin = (conv_map_of(make_grids(*counts), kind, backend) for backend in ("cpu", "reference"))
        tensors = [layout(tensor) for tensor in operands(kernel, inputs, outputs)[: 2 + residual]]
        before = [tensor.clone() for tensor in tensors]
        found = differentiate(on(kernel), *tensors)
        assert all(map(torch.equal, tensors, before))
        assert_near(found, differentiate(on(twin), *tensors, dtype=torch.float64))

    return run


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("inputs", "outputs"),
    [(1, 1), (1, 16), (16, 1), (3, 17), (17, 3), (16, 16), (31, 32), (48, 80), (80, 13), (64, 65), (130, 47), (7, 130)],
)
def test_channel_counts(inputs, outputs, kind, compare):
    compare((70, 45), kind, inputs, outputs, residual=inputs % 2)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("counts", [(0,), (1,), (2,), (7,), (9,), (0, 97, 0, 1), (1024,), (1025,), (1500, 1100)])
def test_sizes(counts, kind, compare):
    compare(counts, kind, 5, 18, residual=sum(counts) % 2)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("threads", [1, 2, 3, 8, 31])
@pytest.mark.parametrize("voxels", [2, 40, 1700])
def test_threads(voxels, threads, kind, compare, use_threads):
    use_threads(threads)
    compare((voxels,), kind, 16, 6, residual=True)


def test_a_plan_outlives_a_change_of_threads(make_grids, use_threads, differentiate, assert_near):
    conv_map, results = conv_map_of(make_grids(1500), "same", "cpu"), []
    tensors = operands(conv_map, 4, 16)
    for threads in (3, 1, 8):
        use_threads(threads)
        results.append(differentiate(on(conv_map), *tensors))
    assert_near(results[1] + results[2], results[0] * 2)


LAYOUTS = {
    "transposed": lambda tensor: tensor.mT.contiguous().mT,
    "every other": lambda tensor: tensor.repeat_interleave(2, dim=-1)[..., ::2],
    "expanded": lambda tensor: tensor[:1].expand_as(tensor),
    "unaligned": lambda tensor: torch.cat([torch.zeros(1), tensor.flatten()])[1:].view_as(tensor),
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("inputs", "outputs"), [(16, 16), (1, 19)])
def test_memory_layouts(inputs, outputs, layout, kind, compare):
    compare((60,), kind, inputs, outputs, residual=True, layout=LAYOUTS[layout])


@pytest.mark.parametrize("wanted", range(3))
def test_one_gradient_alone(wanted, make_grids, differentiate):
    conv_map = conv_map_of(make_grids(50), "same", "cpu")
    tensors = operands(conv_map, 3, 4)
    _, alone = differentiate(lambda one: on(conv_map)(*tensors[:wanted], one, *tensors[wanted + 1 :]), tensors[wanted])
    assert torch.equal(alone, differentiate(on(conv_map), *tensors)[1 + wanted])


def test_a_nan_reaches_only_its_neighbours(make_grids):
    conv_map = conv_map_of(make_grids(200), "same", "cpu")
    x, weight, _ = operands(conv_map, 3, 17)
    x[0] = x[-1] = torch.nan
    touched = torch.isin(conv_map.forward.table, torch.tensor([0, 199])).any(dim=1)
    assert torch.equal(ops.convolve(x, weight, conv_map).isnan().any(dim=1), touched)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("threads", [2, 5])
def test_repeat_runs_are_bit_identical(threads, kind, make_grids, use_threads, differentiate):
    use_threads(threads)
    conv_maps = [conv_map_of(make_grids(3000), kind, "cpu") for _ in range(3)]
    tensors = operands(conv_maps[0], 17, 32)
    first, *others = (differentiate(on(conv_map), *tensors) for conv_map in conv_maps)
    assert all(all(map(torch.equal, first, other)) for other in others)


@pytest.mark.parametrize("backend", ["cpu", "reference"])
@pytest.mark.parametrize(
    ("x", "weight", "residual", "blamed"),
    [
        ((19, 3), (27, 3, 4), (20, 4), "input"),
        ((21, 3), (27, 3, 4), (20, 4), "input"),
        ((20, 2), (27, 3, 4), (20, 4), "input"),
        ((20, 3, 1), (27, 3, 4), (20, 4), "input"),
        ((20, 3), (8, 3, 4), (20, 4), "weight"),
        ((20, 3), (27, 3), (20, 4), "weight"),
        ((20, 3), (3, 3, 3, 3, 4), (20, 4), "weight"),
        ((20, 3), (27, 3, 4), (19, 4), "residual"),
        ((20, 3), (27, 3, 4), (20, 1), "residual"),
    ],
)
def test_wrong_shapes_are_refused(x, weight, residual, blamed, backend, make_grids):
    with pytest.raises(ValueError, match=blamed):
        on(conv_map_of(make_grids(20), "same", backend))(*map(torch.zeros, (x, weight, residual)))


@pytest.mark.parametrize(
    ("backend", "dtype", "kernel_calls"),
    [
        ("auto", torch.float32, 1),
        ("cpu", torch.float32, 1),
        ("auto", torch.float64, 0),
        ("reference", torch.float32, 0),
    ],
)
def test_the_backend_decides_what_runs(backend, dtype, kernel_calls, make_grids, monkeypatch):
    calls, kernel = [], cpu.convolve
    monkeypatch.setattr(cpu, "convolve", lambda *arguments: calls.append(1) or kernel(*arguments))
    conv_map = conv_map_of(make_grids(20), "same", backend)
    assert on(conv_map)(*(tensor.to(dtype) for tensor in operands(conv_map, 3, 4))).dtype == dtype
    assert len(calls) == kernel_calls


def test_the_cpu_backend_refuses_float64(make_grids):
    conv_map = conv_map_of(make_grids(20), "same", "cpu")
    with pytest.raises(ValueError, match="float32"):
        on(conv_map)(*(tensor.double() for tensor in operands(conv_map, 3, 4)))


def test_torchs_default_type_does_not_matter(make_grids):
    conv_map = conv_map_of(make_grids(20), "same", "cpu")
    tensors = operands(conv_map, 3, 4)
    expected = on(conv_map)(*tensors)
    torch.set_default_dtype(torch.float64)
    try:
        assert torch.equal(on(conv_map)(*tensors), expected)
    finally:
        torch.set_default_dtype(torch.float32)
