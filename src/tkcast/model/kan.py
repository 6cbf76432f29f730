"""The Kolmogorov–Arnold layer: a learned curve on every edge."""

import torch
from torch import Tensor, nn

from tkcast.model.spline import basis_size, spline_basis


class KANLayer(nn.Module):
    """Each edge is a linear term plus a cubic spline of the input squashed by tanh. It starts linear."""

    def __init__(self, inputs: int, outputs: int, intervals: int, *, start_at_zero: bool = False) -> None:
        super().__init__()
        self.intervals = intervals
        self.linear = nn.Linear(inputs, outputs)
        # [out, basis × in]: a matrix, so that it takes a low-rank adapter like any other.
        self.coefficients = nn.Parameter(torch.zeros(outputs, basis_size(intervals) * inputs))
        if start_at_zero:
            zeroed(self.linear)

    def forward(self, x: Tensor) -> Tensor:
        flat = x.flatten(0, -2)
        basis = spline_basis(torch.tanh(flat.T.contiguous()), self.intervals).flatten(0, 1)
        return (self.linear(flat) + (self.coefficients @ basis).T).unflatten(0, x.shape[:-1])

    def roughness(self) -> Tensor:
        """Squared second differences of the coefficients, summed over edges: 0 for straight curves."""
        curves = self.coefficients.unflatten(1, (basis_size(self.intervals), -1))
        return curves.diff(n=2, dim=1).square().mean(1).sum()


def zeroed(layer: nn.Linear) -> nn.Linear:
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer
