"""Batch normalisation and ReLU in two passes each way.

A row of 16 channels is too short a loop to vectorise, so the kernels walk the flattened matrix in runs of 32 rows,
beside per-channel values repeated 32 times.
"""

import numpy as np
import torch
from torch import Tensor

from fewclick.core.arrays import Floats
from fewclick.geometry.jit import inner, prange, thread_count, threaded

_RUN_ROWS = 32
_RUNS_IN_FLOAT32 = 64  # longer sums continue in float64


def _flat(*tensors: Tensor) -> list[Floats]:
    return [tensor.detach().numpy().reshape(-1) for tensor in tensors]


def moments(x: Tensor) -> tuple[Tensor, Tensor]:
    # Sums are taken about the first row, so that a large mean does not swamp a small variance.
    first_row, about = x[0].detach(), torch.from_numpy(_column_sums(False, thread_count(), *_flat(x, x, x, x[0])))
    mean, square = about / len(x)
    return (mean + first_row).float(), (square - mean * mean).clamp_(min=0).float()


def relu_sums(x: Tensor, out: Tensor, grad: Tensor, mean: Tensor) -> tuple[Tensor, Tensor]:
    plain, centred = torch.from_numpy(_column_sums(True, thread_count(), *_flat(x, out, grad, mean)).astype(np.float32))
    return plain, centred


def affine_relu(x: Tensor, mean: Tensor, gain: Tensor, shift: Tensor) -> Tensor:
    out = torch.empty_like(x)
    _affine_relu(*_flat(x, mean, gain, shift, out))
    return out


def norm_gradient(
    x: Tensor, out: Tensor, grad: Tensor, mean: Tensor, gain: Tensor, slope: Tensor, level: Tensor
) -> Tensor:
    grad_x = torch.empty_like(x)
    _norm_gradient(*_flat(x, out, grad, mean, gain, slope, level, grad_x))
    return grad_x


@inner
def _repeated(values: Floats) -> Floats:
    run = np.empty(_RUN_ROWS * len(values), np.float32)
    for row in range(_RUN_ROWS):
        for channel in range(len(values)):
            run[np.uint64(row * len(values) + channel)] = values[channel]
    return run


@threaded
def _column_sums(of_grad: bool, threads: int, x: Floats, out: Floats, grad: Floats, centre: Floats) -> Floats:
    """Sums of v and of v · (x − centre), where v is grad · (out > 0) if `of_grad`, and else x − centre."""
    centres = _repeated(centre)
    run, stretch = len(centres), len(centres) * _RUNS_IN_FLOAT32
    totals = np.zeros((threads, 2, run))
    for thread in prange(threads):
        plain, centred = np.zeros(run, np.float32), np.zeros(run, np.float32)
        runs = -(-len(x) // (run * threads))
        begin = int(np.int64(thread)) * runs * run
        end = min(len(x), begin + runs * run)
        for first in range(begin, end, stretch):
            for start in range(first, min(first + stretch, end), run):
                xs, outs, grads = x[start : start + run], out[start:], grad[start:]
                if of_grad:
                    for at in range(len(xs)):
                        value = grads[at] * np.float32(outs[at] > 0)
                        plain[at] += value
                        centred[at] += value * (xs[at] - centres[at])
                else:
                    for at in range(len(xs)):
                        value = xs[at] - centres[at]
                        plain[at] += value
                        centred[at] += value * value
            for at in range(run):
                totals[thread, 0, at] += plain[at]
                totals[thread, 1, at] += centred[at]
                plain[at], centred[at] = 0, 0
    sums = np.zeros((2, len(centre)))
    for thread in range(threads):
        for kind in range(2):
            for row in range(_RUN_ROWS):
                for channel in range(len(centre)):
                    sums[kind, channel] += totals[thread, kind, np.uint64(row * len(centre) + channel)]
    return sums


@threaded
def _affine_relu(x: Floats, mean: Floats, gain: Floats, shift: Floats, out: Floats) -> None:
    means, gains, shifts = _repeated(mean), _repeated(gain), _repeated(shift)
    run = len(means)
    for index in prange(-(-len(x) // run)):
        start = np.int64(index) * run
        xs, outs = x[start : start + run], out[start:]
        for at in range(len(xs)):
            value = (xs[at] - means[at]) * gains[at] + shifts[at]
            outs[at] = np.float32(0) if value < 0 else value


@threaded
def _norm_gradient(
    x: Floats, out: Floats, grad: Floats, mean: Floats, gain: Floats, slope: Floats, level: Floats, grad_x: Floats
) -> None:
    means, gains, slopes, levels = _repeated(mean), _repeated(gain), _repeated(slope), _repeated(level)
    run = len(means)
    for index in prange(-(-len(x) // run)):
        start = np.int64(index) * run
        xs, outs, grads, results = x[start : start + run], out[start:], grad[start:], grad_x[start:]
        for at in range(len(xs)):
            passed = grads[at] * np.float32(outs[at] > 0)
            results[at] = (passed - (xs[at] - means[at]) * slopes[at] - levels[at]) * gains[at]
