"""The textbook B-spline recursion, against which the closed form is checked."""

import torch


def cox_de_boor(x, intervals, degree=3):
    """[...] to [..., basis], on a uniform grid over [-1, 1]."""
    knots = torch.arange(-degree, intervals + degree + 1, dtype=x.dtype) * (2 / intervals) - 1
    x = x[..., None]
    basis = ((x >= knots[:-1]) & (x < knots[1:])).to(x.dtype)
    for k in range(1, degree + 1):
        rising = (x - knots[: -k - 1]) / (knots[k:-1] - knots[: -k - 1])
        falling = (knots[k + 1 :] - x) / (knots[k + 1 :] - knots[1:-k])
        basis = rising * basis[..., :-1] + falling * basis[..., 1:]
    return basis


def textbook_forward(layer, x):
    basis = cox_de_boor(torch.tanh(x), layer.intervals).flatten(-2)
    return layer.linear(x) + basis @ layer.coefficients.T
