"""The Kolmogorov–Arnold layer: a learned curve on every edge."""

import torch
from torch import Tensor, nn

from tkcast.model.spline import basis_size, change_of_basis, spline_powers


def gaussian_basis(x: Tensor, intervals: int) -> Tensor:
    """[...] to [basis, ...]: a Gaussian on the centre of each B-spline."""
    centres = torch.arange(-1, intervals + 2, dtype=x.dtype, device=x.device).view(-1, *[1] * x.ndim)
    return (-((x + 1) * (intervals / 2) - centres).square()).exp()


class KANLayer(nn.Module):
    """Each edge is a linear term plus a curve of the input squashed by tanh. It starts linear."""

    def __init__(self, inputs: int, outputs: int, intervals: int, basis: str = "spline") -> None:
        super().__init__()
        self.intervals, self.basis = intervals, basis
        self.linear = nn.Linear(inputs, outputs)
        # [out, basis × in]: a matrix, so that it takes a low-rank adapter like any other.
        self.coefficients = nn.Parameter(torch.zeros(outputs, basis_size(intervals) * inputs))

    def forward(self, x: Tensor) -> Tensor:
        # Half precision cannot place an input finely enough between the knots.
        with torch.autocast(x.device.type, enabled=False):
            flat = x.flatten(0, -2).to(self.coefficients.dtype)
            squashed, weights, linear = torch.tanh(flat.T.contiguous()), self.coefficients, self.linear(flat)
            if self.basis == "rbf":
                features = gaussian_basis(squashed, self.intervals)
            else:
                features, size = spline_powers(squashed, self.intervals), basis_size(self.intervals)
                # One matrix product over all the edges, where a product for each output would be slow.
                by_spline = weights.unflatten(1, (size, -1)).transpose(0, 1).flatten(1)
                by_power = (change_of_basis(self.intervals, flat.dtype, flat.device) @ by_spline).unflatten(
                    1, (len(weights), -1)
                )
                weights, linear = by_power[1:].transpose(0, 1).flatten(1), linear + by_power[0].sum(1)
            return torch.addmm(linear, features.flatten(0, 1).T, weights.T).unflatten(0, x.shape[:-1])

    def roughness(self) -> Tensor:
        """Squared second differences of the coefficients, summed over edges: 0 for straight curves."""
        curves = self.coefficients.unflatten(1, (basis_size(self.intervals), -1))
        return curves.diff(n=2, dim=1).square().mean(1).sum()
