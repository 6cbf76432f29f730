"""Cubic B-splines on a uniform grid over [-1, 1], without the Cox–de Boor recursion.

With u the distance from a B-spline's centre in knot spacings, its value is ((2 - u)₊³ - 4(1 - u)₊³) / 6.

A layer does not evaluate even that. Any sum of these splines is also one cubic plus a one-sided cube at each inner
knot, and those powers take a third of the work. So the coefficients stay those of B-splines, which are local and
train well, and a fixed matrix carries them over to the powers.
"""

import functools
from typing import Any

import torch
from torch import Tensor


def basis_size(intervals: int) -> int:
    return intervals + 3


def spline_basis(x: Tensor, intervals: int) -> Tensor:
    """[...] within [-1, 1] to [basis, ...]."""
    centres = torch.arange(-1, intervals + 2, dtype=x.dtype, device=x.device).view(-1, *[1] * x.ndim)
    distance = ((x + 1) * (intervals / 2) - centres).abs()
    return ((2 - distance).relu() ** 3 - 4 * (1 - distance).relu() ** 3) / 6


def spline_powers(x: Tensor, intervals: int) -> Tensor:
    """[in, N] within [-1, 1] to [basis - 1, in, N]: x, x², x³, then each knot's cube. The constant is left out."""
    return _Powers.apply(x, intervals)


@functools.cache
def change_of_basis(intervals: int, dtype: torch.dtype, device: torch.device) -> Tensor:
    """[power, basis]: each B-spline as a sum of the constant and the powers."""
    with torch.no_grad(), torch.inference_mode(False):
        x = torch.linspace(-1, 1, 8 * basis_size(intervals), dtype=torch.float64)
        powers = torch.cat([torch.ones_like(x)[None], spline_powers(x[None], intervals)[:, 0]])
        return torch.linalg.lstsq(powers.T, spline_basis(x, intervals).T, driver="gels").solution.to(device, dtype)


@functools.cache
def _knots(intervals: int, dtype: torch.dtype, device: torch.device) -> tuple[Tensor, Tensor]:
    """Each inner knot's side and shift. Its cube grows away from the middle, which keeps rounding errors small."""
    knots = (torch.arange(1, intervals, dtype=torch.float64) * (2 / intervals) - 1).to(device, dtype)[:, None, None]
    side = torch.where(knots < 0, -1, 1).to(dtype)
    return side, -side * knots


class _Powers(torch.autograd.Function):
    """Writes into one tensor and keeps one for the backward pass, where autograd would copy and keep several."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, intervals: int) -> Tensor:
        side, shift = _knots(intervals, x.dtype, x.device)
        powers = x.new_empty(basis_size(intervals) - 1, *x.shape)
        powers[0] = x
        torch.mul(torch.mul(x, x, out=powers[1]), x, out=powers[2])
        beyond = torch.mul(x, side, out=powers[3:]).add_(shift).clamp_(min=0)
        if not ctx.needs_input_grad[0]:
            beyond.pow_(3)
            return powers
        squared = beyond * beyond
        beyond.mul_(squared)
        ctx.save_for_backward(x, squared.mul_(3 * side))
        return powers

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        x, slopes = ctx.saved_tensors
        total = torch.addcmul(gradient[0], x, torch.addcmul(gradient[1], x, gradient[2], value=1.5), value=2)
        for part, slope in zip(gradient[3:], slopes, strict=True):
            total.addcmul_(part, slope)
        return total, None
