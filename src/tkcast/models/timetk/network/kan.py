"""The Kolmogorov–Arnold layer: a learned curve on every edge."""

import torch
from torch import Tensor, nn

from tkcast.models.timetk.network.spline import basis_size, change_of_basis, spline_features


def gaussian_basis(x: Tensor, intervals: int) -> Tensor:
    """Map [...] to [..., basis]: a Gaussian on the centre of each B-spline."""
    centres = torch.arange(-1, intervals + 2, dtype=x.dtype, device=x.device)
    return (-((x[..., None] + 1) * (intervals / 2) - centres).square()).exp()


class KANLayer(nn.Module):
    """Each edge is a linear term plus a curve of the input squashed by tanh. It starts linear."""

    def __init__(self, inputs: int, outputs: int, intervals: int, basis: str = "spline") -> None:
        super().__init__()
        self.intervals, self.basis = intervals, basis
        self.linear = nn.Linear(inputs, outputs)
        # [out, in × basis]: a matrix, so that it takes a low-rank adapter like any other.
        self.coefficients = nn.Parameter(torch.zeros(outputs, basis_size(intervals) * inputs))

    def forward(self, x: Tensor) -> Tensor:
        # Half precision cannot place an input finely enough between the knots.
        with torch.autocast(x.device.type, enabled=False):
            flat = x.flatten(0, -2).to(self.linear.bias.dtype)
            if self.basis == "rbf":
                curves = gaussian_basis(flat.tanh(), self.intervals).flatten(1) @ self.coefficients.T
                return (self.linear(flat) + curves).unflatten(0, x.shape[:-1])
            weights, bias = self.by_feature()
            features = spline_features(flat, self.intervals).flatten(0, 1)
            return torch.addmm(bias, features.T, weights.flatten(1).T).unflatten(0, x.shape[:-1])

    def by_feature(self) -> tuple[Tensor, Tensor]:
        """Return the weights [out, in, basis] on `spline_features`, and the bias."""
        bias = self.linear.bias
        by_power = self._curves() @ change_of_basis(self.intervals, bias.dtype, bias.device)
        constant, powers = by_power.split([1, by_power.shape[2] - 1], 2)
        # The linear term takes the constant's place, so that one matrix product serves the whole layer.
        return torch.cat([self.linear.weight[..., None], powers], 2), bias + constant.sum((1, 2))

    def roughness(self) -> Tensor:
        """Sum the squared second differences of the coefficients over all edges: 0 for straight curves."""
        return self._curves().diff(n=2).square().mean(2).sum()

    def _curves(self) -> Tensor:
        return self.coefficients.unflatten(1, (-1, basis_size(self.intervals)))
