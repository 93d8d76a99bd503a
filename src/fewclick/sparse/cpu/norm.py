"""Batch normalisation and ReLU in two passes each way.

A row of 16 channels is too short a loop to vectorise, so the kernels walk the flattened matrix in runs of several
rows, beside per-channel values repeated as often. Those values are NumPy's, whose small sums cost less than torch's.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fewclick.core.arrays import Floats
from fewclick.geometry.jit import inner, prange, thread_count, threaded

_RUN_VALUES = 512
_RUNS_IN_FLOAT32 = 64  # longer sums continue in float64


class Scaling(NamedTuple):
    """relu((x − mean) · gain + shift), where gain is the learned scale times `sharpness`."""

    mean: Floats
    gain: Floats
    shift: Floats
    sharpness: Floats


def moments(x: Tensor) -> tuple[Floats, Floats]:
    """Each column's mean and biased variance."""
    # Sums are taken about the first row, so that a large mean does not swamp a small variance.
    rows = x.numpy()
    flat = rows.ravel()
    mean, square = _column_sums(False, thread_count(), flat, flat, flat, rows[0]) / len(rows)
    return (mean + rows[0]).astype(np.float32), np.maximum(square - mean * mean, 0).astype(np.float32)


def affine_relu(x: Tensor, scaling: Scaling) -> Tensor:
    out = torch.empty_like(x)
    _affine_relu(x.numpy().ravel(), scaling.mean, scaling.gain, scaling.shift, out.numpy().ravel())
    return out


def norm_gradients(x: Tensor, out: Tensor, grad: Tensor, scaling: Scaling, of_batch: bool) -> tuple[Tensor, ...]:
    """Of x, the scale and the shift. With `of_batch`, the mean and sharpness are x's own, and so move with it."""
    flat = x.numpy().ravel(), out.numpy().ravel(), grad.numpy().ravel()
    grad_shift, centred = _column_sums(True, thread_count(), *flat, scaling.mean).astype(np.float32)
    grad_scale, row_share = centred * scaling.sharpness, 1 / x.shape[0] if of_batch else 0
    slope, level, grad_x = grad_scale * scaling.sharpness * row_share, grad_shift * row_share, torch.empty_like(x)
    _norm_gradient(*flat, scaling.mean, scaling.gain, slope, level, grad_x.numpy().ravel())
    return grad_x, torch.from_numpy(grad_scale), torch.from_numpy(grad_shift)


@inner
def _repeated(values: Floats) -> Floats:
    rows = 8 * (_RUN_VALUES // 8 // len(values) + 1)
    run = np.empty(rows * len(values), np.float32)
    for row in range(rows):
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
            for row in range(run // len(centre)):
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
