"""Sparse convolution as an implicit GEMM: a block of output rows gathers its inputs straight into the product.

Tensors stay float32 in memory. Training rounds the factors to bfloat16 in registers, for the tensor cores, and sums
in float32. Prediction multiplies in float32, so that a model predicts the same on every device.
"""

from dataclasses import dataclass

from torch import Tensor

from fewclick.sparse.gpu.launch import INTERPRETED, blocks, device_function, kernel, power_of_two, tl
from fewclick.sparse.topology import Links

_HALF = tl.constexpr(tl.float16 if INTERPRETED else tl.bfloat16)  # the interpreter multiplies bfloat16 as integers
_GRADIENT_ROWS = 64
_GRADIENT_PROGRAMS = 4096
_LEAST_SPLIT_ROWS = 512


def _by_offset(table: Tensor) -> Tensor:
    return table.T.contiguous()


def _width(channels: int) -> int:
    return min(max(power_of_two(channels), 16), 64)


@dataclass(frozen=True)
class Convolution:
    halved: bool

    def convolve(self, x: Tensor, weight: Tensor, links: Links, mirrored: bool, residual: Tensor | None) -> Tensor:
        (offsets, inputs, outputs), rows = weight.shape, len(links.table)
        out = x.new_empty(rows, outputs)
        height, width = 128 if self.halved else 64, _width(outputs)
        _convolve(
            (blocks(rows, height), blocks(outputs, width)),
            *(x, weight, links.plan(_by_offset), out if residual is None else residual, out),
            *(rows, offsets, int(mirrored), int(residual is not None)),
            inputs=inputs,
            outputs=outputs,
            offset_stride=weight.stride(0),
            input_stride=weight.stride(1),
            output_stride=weight.stride(2),
            height=height,
            width=width,
            depth=32 if self.halved and blocks(inputs, 16) % 2 == 0 else 16,
            halved=self.halved,
        )
        return out

    def weight_gradient(self, x: Tensor, grad: Tensor, links: Links) -> Tensor:
        (rows, offsets), inputs, outputs = links.table.shape, x.shape[1], grad.shape[1]
        height, width = _width(inputs), _width(outputs)
        tiles = offsets * blocks(inputs, height) * blocks(outputs, width)
        # Split-K: a weight has too few tiles to fill a GPU, so runs of rows are summed apart.
        splits = min(blocks(rows, _LEAST_SPLIT_ROWS), blocks(_GRADIENT_PROGRAMS, tiles))
        sums = x.new_empty(splits, offsets, inputs, outputs)
        _correlate(
            (tiles, splits),
            *(x, grad, links.plan(_by_offset), sums, rows, offsets, blocks(rows, max(splits, 1) * _GRADIENT_ROWS)),
            inputs=inputs,
            outputs=outputs,
            height=height,
            width=width,
            depth=_GRADIENT_ROWS,
            halved=self.halved,
        )
        return sums[0] if splits == 1 else sums.sum(dim=0)


@device_function
def _add_product(total: tl.tensor, left: tl.tensor, right: tl.tensor, halved: tl.constexpr) -> tl.tensor:
    if halved:
        total = tl.dot(left.to(_HALF), right.to(_HALF), total)
    else:
        total = tl.dot(left, right, total, input_precision="ieee")
    return total


@kernel("rows", "offsets", "mirrored", "with_residual")
def _convolve(
    x: tl.tensor,
    weight: tl.tensor,
    sources: tl.tensor,
    residual: tl.tensor,
    out: tl.tensor,
    rows: tl.tensor,
    offsets: tl.tensor,
    mirrored: tl.tensor,
    with_residual: tl.tensor,
    inputs: tl.tensor,
    outputs: tl.tensor,
    offset_stride: tl.tensor,
    input_stride: tl.tensor,
    output_stride: tl.tensor,
    height: tl.constexpr,
    width: tl.constexpr,
    depth: tl.constexpr,
    halved: tl.constexpr,
) -> None:
    row = tl.program_id(0).to(tl.int64) * height + tl.arange(0, height)
    column = tl.program_id(1) * width + tl.arange(0, width)
    is_row, is_column = row < rows, column[None, :] < outputs
    total = tl.full((height, width), 0, tl.float32)
    # One flat loop with no branch, so that Triton can fetch the next rows while it multiplies these.
    for turn in range(offsets * ((inputs + depth - 1) // depth)):
        offset, channel = turn % offsets, turn // offsets * depth + tl.arange(0, depth)
        is_channel = channel < inputs
        source = tl.load(sources + offset.to(tl.int64) * rows + row, is_row, -1).to(tl.int64)[:, None]
        left = tl.load(x + source * inputs + channel[None, :], (source >= 0) & is_channel[None, :], 0.0)
        matrix = weight + tl.where(mirrored != 0, offsets - 1 - offset, offset) * offset_stride
        entry = channel[:, None] * input_stride + column[None, :] * output_stride
        total = _add_product(total, left, tl.load(matrix + entry, is_channel[:, None] & is_column, 0.0), halved)
    place, inside = row[:, None] * outputs + column[None, :], is_row[:, None] & is_column
    tl.store(out + place, total + tl.load(residual + place, inside & (with_residual != 0), 0.0), inside)


@kernel("rows", "offsets", "turns")
def _correlate(
    x: tl.tensor,
    grad: tl.tensor,
    sources: tl.tensor,
    sums: tl.tensor,
    rows: tl.tensor,
    offsets: tl.tensor,
    turns: tl.tensor,
    inputs: tl.tensor,
    outputs: tl.tensor,
    height: tl.constexpr,
    width: tl.constexpr,
    depth: tl.constexpr,
    halved: tl.constexpr,
) -> None:
    # Offsets count fastest, so the programs that read the same rows run together and share them in cache.
    offset, tile = tl.program_id(0) % offsets, tl.program_id(0) // offsets
    split, across = tl.program_id(1).to(tl.int64), (outputs + width - 1) // width
    channel, column = tile // across * height + tl.arange(0, height), tile % across * width + tl.arange(0, width)
    is_channel, is_column = channel[:, None] < inputs, column[None, :] < outputs
    total = tl.full((height, width), 0, tl.float32)
    for turn in range(turns):
        row = (split * turns + turn) * depth + tl.arange(0, depth)
        source = tl.load(sources + offset.to(tl.int64) * rows + row, row < rows, -1).to(tl.int64)
        left = tl.load(x + source[None, :] * inputs + channel[:, None], (source[None, :] >= 0) & is_channel, 0.0)
        right = tl.load(grad + row[:, None] * outputs + column[None, :], (source[:, None] >= 0) & is_column, 0.0)
        total = _add_product(total, left, right, halved)
    place = ((split * offsets + offset) * inputs + channel[:, None]) * outputs + column[None, :]
    tl.store(sums + place, total, is_channel & is_column)
