"""`norm_relu` against torch's BatchNorm1d and ReLU in float64."""

from copy import deepcopy

import pytest
import torch

from fewclick.sparse.ops import norm_relu

both_backends = pytest.mark.parametrize("backend", ["cpu", "reference"])


def make_norm(channels, training=True, momentum=0.3):
    norm = torch.nn.BatchNorm1d(channels, eps=1e-2, momentum=momentum).train(training)
    with torch.no_grad():
        norm.weight.normal_()
        norm.bias.normal_()
        norm.running_mean.normal_()
        norm.running_var.uniform_(0.5, 2)
    return norm


def results(norm, x, out, upstream):
    gradients = torch.autograd.grad(out, [x, norm.weight, norm.bias], upstream.to(out.dtype))
    return [out.detach(), *gradients, norm.running_mean, norm.running_var]


@pytest.fixture
def compare(assert_near):
    def run(x, norm, backend, oracle=None, tolerance=2e-5):
        oracle = oracle or deepcopy(norm).double()
        x, exact = x.requires_grad_(), x.detach().double().requires_grad_()
        normalised = oracle(exact)
        # Rounding may put a value on either side of ReLU's corner, so no gradient is sent there.
        upstream = torch.randn(x.shape[::-1]).T * (normalised.abs() > 50 * tolerance)
        found = results(norm, x, norm_relu(x, norm, backend), upstream)
        assert_near(found, results(oracle, exact, normalised.relu(), upstream), tolerance)

    return run


@both_backends
@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize(
    ("rows", "channels"), [(2, 3), (31, 1), (32, 16), (33, 17), (64, 48), (65, 80), (300, 130), (9001, 3)]
)
def test_shapes(rows, channels, training, backend, compare):
    compare(torch.randn(rows, channels) * 2 + torch.randn(channels), make_norm(channels, training), backend)


@both_backends
@pytest.mark.parametrize("momentum", [0.1, 0.0, None])
def test_running_statistics_over_several_batches(momentum, backend, compare):
    norm = make_norm(5, momentum=momentum)
    oracle = deepcopy(norm).double()
    for rows in (3, 100, 40):
        compare(torch.randn(rows, 5) + rows / 20, norm, backend, oracle)
    compare(torch.randn(20, 5), norm.eval(), backend, oracle.eval())


@both_backends
@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize("rows", [0, 1])
def test_too_few_rows_use_the_running_statistics(rows, training, backend, compare):
    norm = make_norm(16, training)
    compare(torch.randn(rows, 16), norm, backend, deepcopy(norm).double().eval())


@both_backends
@pytest.mark.parametrize("rows", [1, 30])
def test_a_second_view_does_not_change_the_gradients_of_the_first(rows, backend, assert_near):
    norm, x, upstream = make_norm(16), torch.randn(rows, 16, requires_grad=True), torch.randn(rows, 16)
    alone = deepcopy(norm)
    out = norm_relu(x, norm, backend)
    norm_relu(torch.randn(50, 16) * 3 + 5, norm, backend)
    assert_near(results(norm, x, out, upstream)[:4], results(alone, x, norm_relu(x, alone, backend), upstream)[:4])


def test_a_large_mean_does_not_swamp_the_variance(compare):
    x, norm = torch.randn(20_000, 4) + torch.tensor([1e4, -1e4, 1e3, 0]), make_norm(4, momentum=1.0)
    compare(x, norm, "cpu", tolerance=1e-3)  # float32 holds the mean itself to 5e-4
    torch.testing.assert_close(norm.running_var, x.detach().double().var(dim=0).float(), rtol=1e-5, atol=0)


def test_an_outlier_in_the_first_row(compare):
    x = torch.randn(20_000, 4)
    x[0] = 300
    compare(x, make_norm(4), "cpu", tolerance=1e-3)  # sums are taken about that row, which costs digits


@both_backends
def test_constant_columns(backend, compare):
    compare(torch.tensor([0.0, 0.1, -3.0]).repeat(70, 1), make_norm(3), backend)


@both_backends
def test_non_contiguous_input(backend, compare):
    compare(torch.randn(17, 90).T, make_norm(17), backend)
    compare(torch.randn(90, 34)[:, ::2], make_norm(17), backend)


@pytest.mark.parametrize("threads", [1, 2, 3, 8])
@pytest.mark.parametrize("rows", [5, 7001])
def test_threads(rows, threads, compare, use_threads):
    use_threads(threads)
    compare(torch.randn(rows, 7), make_norm(7), "cpu")


@both_backends
def test_a_nan_is_not_hidden(backend):
    x = torch.randn(40, 3)
    x[7, 1] = torch.nan
    assert torch.equal(norm_relu(x, make_norm(3, training=False), backend).isnan(), x.isnan())


def test_repeat_runs_are_bit_identical(use_threads):
    use_threads(3)
    x, upstream, norm = torch.randn(9000, 17, requires_grad=True), torch.randn(9000, 17), make_norm(17)
    copies = [deepcopy(norm) for _ in range(3)]
    first, *others = (results(copy, x, norm_relu(x, copy, "cpu"), upstream) for copy in copies)
    assert all(all(map(torch.equal, first, other)) for other in others)


@both_backends
@pytest.mark.parametrize("shape", [(10, 3), (10, 8), (4,), (10, 4, 2)])
def test_wrong_shapes_are_refused(shape, backend):
    with pytest.raises(ValueError, match="shape"):
        norm_relu(torch.zeros(shape), make_norm(4), backend)
