"""The differentiable sparse operations. Each has one autograd wrapper around a backend's kernels."""

from typing import Any, Literal, Protocol

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from fewclick.core.backend import Backend
from fewclick.sparse import cpu, plain, reference
from fewclick.sparse.cpu.norm import Scaling, affine_relu, moments, norm_gradients
from fewclick.sparse.devices import uses_triton
from fewclick.sparse.topology import ConvMap, Links, Neighbours


class ConvKernels(Protocol):
    """Kernels are functions of contiguous tensors, which are called with autograd off."""

    def convolve(self, x: Tensor, weight: Tensor, links: Links, mirrored: bool, residual: Tensor | None) -> Tensor:
        """residual + Σk x[table[:, k]] @ weight[k], reading `weight` (any strides) from its end if `mirrored`."""

    def weight_gradient(self, x: Tensor, grad: Tensor, links: Links) -> Tensor:
        """For each offset k, x[table[:, k]].T @ grad."""


class GatherKernels(Protocol):
    def gather_sum(self, values: Tensor, links: Links, weights: Tensor) -> Tensor:
        """Σj weights[:, j] · values[table[:, j]], skipping rows of −1."""

    def scatter_sum(self, grad: Tensor, links: Links, weights: Tensor) -> Tensor:
        """The transpose of `gather_sum`."""


def _family(backend: Backend, x: Tensor) -> Literal["cpu", "triton", "plain", "reference"]:
    """Of the kernels that serve `x`."""
    if backend == "cpu" and not (x.is_cpu and x.dtype == torch.float32):
        raise ValueError(f"the cpu backend takes float32 on the CPU, not {x.dtype} on {x.device}")
    if backend == "triton" and x.dtype != torch.float32:
        raise ValueError(f"the triton backend takes float32, not {x.dtype}")
    if backend == "reference" or x.dtype != torch.float32:
        return "reference"
    return "triton" if uses_triton(backend, x.device) else "cpu" if x.is_cpu else "plain"


def _require_shape(name: str, tensor: Tensor, *shape: int) -> None:
    """The kernels do not check bounds, so this is what keeps them inside their arrays."""
    if tensor.shape != shape:
        raise ValueError(f"{name} has shape {tuple(tensor.shape)}, but {shape} is needed")


def convolve(x: Tensor, weight: Tensor, conv_map: ConvMap, residual: Tensor | None = None) -> Tensor:
    """x: inputs × C, weight: offsets × C × D, residual and result: outputs × D."""
    outputs, offsets = conv_map.forward.table.shape
    _require_shape("the input", x, len(conv_map.backward.table), weight.shape[1])
    _require_shape("the weight", weight, offsets, *weight.shape[-2:])
    if residual is not None:
        _require_shape("the residual", residual, outputs, weight.shape[2])
    if (family := _family(conv_map.backend, x)) == "reference":
        return reference.convolve(x, weight, conv_map.forward, residual)
    kernels: ConvKernels = cpu if family == "cpu" else plain
    if family == "triton":
        from fewclick.sparse.gpu.convolution import Convolution

        kernels = Convolution(halved=torch.is_grad_enabled())
    return _apply(_Convolve, kernels, conv_map, x.contiguous(), weight, residual)


def norm_relu(x: Tensor, norm: torch.nn.BatchNorm1d, backend: Backend) -> Tensor:
    """relu(norm(x)) for x: N × C. A single row has no variance, so it is normalised by the running statistics."""
    _require_shape("the input", x, len(x), norm.num_features)
    assert norm.running_mean is not None and norm.running_var is not None
    momentum = _momentum(norm) if norm.training and len(x) > 1 else None
    settings = norm.weight, norm.bias, norm.running_mean, norm.running_var, momentum, norm.eps
    if _family(backend, x) != "cpu":  # on a GPU, torch's own kernels suit this layout
        return reference.norm_relu(x, *settings)
    return _apply(_NormRelu, x.contiguous(), *settings)


def _momentum(norm: torch.nn.BatchNorm1d) -> float:
    """With no momentum set, every batch counts equally, which is what torch's `update_bn` asks for."""
    if norm.momentum is not None:
        return norm.momentum
    assert norm.num_batches_tracked is not None
    return 1 / int(norm.num_batches_tracked.add_(1))


def gather_sum(values: Tensor, neighbours: Neighbours, weights: Tensor) -> Tensor:
    """Σj weights[i, j] · values[neighbours.rows[i, j]] for values: N × C. The N × K weights are constants."""
    _require_shape("the values", values, len(neighbours.rows), values.shape[-1])
    _require_shape("the weights", weights, *neighbours.rows.shape)
    weights = weights.detach().to(values.dtype).contiguous()
    if (family := _family(neighbours.backend, values)) == "reference":
        return reference.gather_sum(values, neighbours.rows, weights)
    kernels: GatherKernels = cpu if family == "cpu" else plain
    if family == "triton":
        from fewclick.sparse.gpu import gather

        kernels = gather
    return _apply(_GatherSum, kernels, values.contiguous(), neighbours.links, weights)


def _apply(function: Any, *arguments: Any) -> Tensor:
    result: Tensor = function.apply(*arguments)
    return result


class _Convolve(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, kernels: ConvKernels, conv_map: ConvMap, x: Tensor, weight: Tensor, residual: Tensor | None
    ) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.kernels, ctx.conv_map = kernels, conv_map
        return kernels.convolve(x, weight, conv_map.forward, False, None if residual is None else residual.contiguous())

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight), conv_map, grad = ctx.saved_tensors, ctx.conv_map, grad.contiguous()
        _, _, needs_x, needs_weight, needs_residual = ctx.needs_input_grad
        return (
            None,
            None,
            ctx.kernels.convolve(grad, weight.mT, conv_map.backward, conv_map.mirrored, None) if needs_x else None,
            ctx.kernels.weight_gradient(x, grad, conv_map.forward) if needs_weight else None,
            grad if needs_residual else None,
        )


class _NormRelu(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        x: Tensor,
        scale: Tensor,
        shift: Tensor,
        running_mean: Tensor,
        running_variance: Tensor,
        momentum: float | None,
        eps: float,
    ) -> Tensor:
        usual_mean, usual_variance, rows = running_mean.numpy(), running_variance.numpy(), x.shape[0]
        if momentum is None:
            mean, variance = usual_mean.copy(), usual_variance
        else:
            mean, variance = moments(x)
            usual_mean += momentum * (mean - usual_mean)
            usual_variance += momentum * (variance * (rows / (rows - 1)) - usual_variance)
        sharpness = (variance + eps) ** -0.5
        ctx.scaling = Scaling(mean, scale.numpy() * sharpness, shift.numpy(), sharpness)
        ctx.of_batch, out = momentum is not None, affine_relu(x, ctx.scaling)
        ctx.save_for_backward(x, out)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, out = ctx.saved_tensors
        return *norm_gradients(x, out, grad.contiguous(), ctx.scaling, ctx.of_batch), None, None, None, None


class _GatherSum(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, kernels: GatherKernels, values: Tensor, links: Links, weights: Tensor) -> Tensor:
        ctx.save_for_backward(weights)
        ctx.kernels, ctx.links = kernels, links
        return kernels.gather_sum(values, links, weights)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        return None, ctx.kernels.scatter_sum(grad.contiguous(), ctx.links, *ctx.saved_tensors), None, None
