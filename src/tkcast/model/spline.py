"""Cubic B-splines on a uniform grid over [-1, 1], in closed form.

With u the distance from a basis function's centre in knot spacings, its value is
((2 - u)₊³ - 4(1 - u)₊³) / 6. That replaces the three rounds of the Cox–de Boor recursion.
"""

from typing import Any

import torch
from torch import Tensor


def basis_size(intervals: int) -> int:
    return intervals + 3


def spline_basis(x: Tensor, intervals: int) -> Tensor:
    """[...] within [-1, 1] to [basis, ...]. With the basis outermost, each operation runs over long rows."""
    return _CubicBasis.apply(x, intervals)


class _CubicBasis(torch.autograd.Function):
    """Keeps one tensor of slopes for the backward pass, where autograd would keep six."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, intervals: int) -> Tensor:
        centres = torch.arange(-1, intervals + 2, dtype=x.dtype, device=x.device)
        distance = (x + 1).mul_(intervals / 2) - centres.view(-1, *[1] * x.ndim)
        if not ctx.needs_input_grad[0]:
            outer = distance.abs_().neg_().add_(2).clamp_(min=0)
            inner = (outer - 1).clamp_(min=0).pow_(3)
            return outer.pow_(3).sub_(inner, alpha=4).div_(6)
        outer = distance.abs().neg_().add_(2).clamp_(min=0)
        inner = (outer - 1).clamp_(min=0)
        outer_squared, inner_squared = outer * outer, inner * inner
        ctx.save_for_backward(torch.sub(outer_squared, inner_squared, alpha=4).copysign_(distance))
        ctx.slope_factor = -intervals / 4
        return outer_squared.mul_(outer).addcmul_(inner_squared, inner, value=-4).div_(6)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        (slope,) = ctx.saved_tensors
        return (gradient * slope).sum(0).mul_(ctx.slope_factor), None
