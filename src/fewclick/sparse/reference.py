"""Every operation in plain torch, differentiated by autograd: the kernels' oracle."""

from torch import Tensor
from torch.nn import functional

from fewclick.sparse.rows import take_rows
from fewclick.sparse.topology import Links


def _pair_lists(table: Tensor) -> list[tuple[Tensor, Tensor]]:
    targets = [(column >= 0).nonzero()[:, 0] for column in table.T]
    return [(column[target].long(), target) for column, target in zip(table.T, targets, strict=True)]


def convolve(x: Tensor, weight: Tensor, links: Links, residual: Tensor | None) -> Tensor:
    """Gather, multiply and scatter, one kernel offset at a time."""
    out = x.new_zeros(len(links.table), weight.shape[2]) if residual is None else residual.clone()
    for matrix, (source, target) in zip(weight, links.plan(_pair_lists), strict=True):
        out.index_add_(0, target, x.index_select(0, source) @ matrix)
    return out


def norm_relu(
    x: Tensor, scale: Tensor, shift: Tensor, mean: Tensor, variance: Tensor, momentum: float | None, eps: float
) -> Tensor:
    if momentum is None:  # torch reads these again in the backward pass, when another batch may have moved them
        mean, variance = mean.clone(), variance.clone()
    return functional.batch_norm(x, mean, variance, scale, shift, momentum is not None, momentum or 0, eps).relu_()


def gather_sum(values: Tensor, rows: Tensor, weights: Tensor) -> Tensor:
    gathered = take_rows(values, rows.clamp(min=0).flatten()).view(*rows.shape, values.shape[1])
    return (gathered * (weights * (rows >= 0))[:, :, None]).sum(dim=1)
