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
    """Evaluate the B-splines at [...] within [-1, 1], as [basis, ...]."""
    centres = torch.arange(-1, intervals + 2, dtype=x.dtype, device=x.device).view(-1, *[1] * x.ndim)
    distance = ((x + 1) * (intervals / 2) - centres).abs()
    return ((2 - distance).relu() ** 3 - 4 * (1 - distance).relu() ** 3) / 6


def spline_features(x: Tensor, intervals: int) -> Tensor:
    """Expand [N, in] to [in, basis, N]: x itself, then with t = tanh(x) the powers t, t², t³ and each knot's cube."""
    return _Features.apply(x, intervals)


@functools.cache
def change_of_basis(intervals: int, dtype: torch.dtype, device: torch.device) -> Tensor:
    """Express each B-spline as a sum of the constant and the powers [basis, power]."""
    with torch.no_grad(), torch.inference_mode(False):
        t = torch.linspace(-0.999, 0.999, 8 * basis_size(intervals), dtype=torch.float64)
        powers = spline_features(t.atanh()[:, None], intervals)[0]
        powers[0] = 1
        solution = torch.linalg.lstsq(powers.T, spline_basis(t, intervals).T, driver="gels").solution
        return solution.T.contiguous().to(device, dtype)


@functools.cache
def inner_knots(intervals: int, dtype: torch.dtype, device: torch.device) -> tuple[Tensor, Tensor]:
    """Return each inner knot's side and shift. Its cube grows away from the middle, which keeps rounding small."""
    knots = (torch.arange(1, intervals, dtype=torch.float64) * (2 / intervals) - 1).to(device, dtype)[:, None]
    side = torch.ones_like(knots)
    side[: len(knots) // 2] = -1
    return side, -side * knots


class _Features(torch.autograd.Function):
    """Writes into one tensor and keeps one more for the backward pass, where autograd would copy and keep several."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, intervals: int) -> Tensor:
        side, shift = inner_knots(intervals, x.dtype, x.device)
        features = x.new_empty(x.shape[1], basis_size(intervals), len(x))
        features[:, 0] = x.T
        t = torch.tanh(features[:, 0], out=features[:, 1])
        torch.mul(torch.mul(t, t, out=features[:, 2]), t, out=features[:, 3])
        beyond = torch.mul(t[:, None], side, out=features[:, 4:]).add_(shift).clamp_(min=0)
        if not ctx.needs_input_grad[0]:
            beyond.pow_(3)
            return features
        squared = beyond * beyond
        beyond.mul_(squared)
        ctx.save_for_backward(features, squared)
        return features

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        features, squared = ctx.saved_tensors
        t, t_squared, knots = features[:, 1], features[:, 2], squared.shape[1]
        total = torch.addcmul(gradient[:, 1], t, gradient[:, 2], value=2).addcmul_(t_squared, gradient[:, 3], value=3)
        for knot in range(knots):
            total.addcmul_(gradient[:, 4 + knot], squared[:, knot], value=-3 if knot < knots // 2 else 3)
        return total.addcmul_(total, t_squared, value=-1).add_(gradient[:, 0]).T, None
