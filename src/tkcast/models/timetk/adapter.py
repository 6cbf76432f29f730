"""LoRA: a low-rank change to the attention and KAN matrices of networks whose own weights stay as they are."""

import copy
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

from tkcast.models.timetk.network.attention import Attention
from tkcast.models.timetk.network.kan import KANLayer
from tkcast.models.timetk.network.network import Network

Factors = dict[str, Tensor]
"""For each adapted matrix, `<its name>.up` [out, rank] and `<its name>.down` [rank, in]."""


@dataclass(frozen=True)
class Adapter:
    factors: list[Factors]
    """For each network."""
    fitted_until: int
    """The grid position after the last row that was used."""


def adapted_matrices(network: Network) -> list[str]:
    inner = {Attention: ("query_key_value.weight", "output.weight"), KANLayer: ("coefficients", "linear.weight")}
    return [f"{path}.{name}" for path, module in network.named_modules() for name in inner.get(type(module), ())]


def new_factors(network: Network, rank: int, generator: torch.Generator) -> Factors:
    """Make LoRA factors that change nothing until they are trained."""
    factors = {}
    for name in adapted_matrices(network):
        outputs, inputs = network.get_parameter(name).shape
        factors[f"{name}.up"] = torch.zeros(outputs, rank)
        factors[f"{name}.down"] = torch.randn(rank, inputs, generator=generator) / inputs**0.5
    return factors


def attached(network: Network, factors: Factors) -> Network:
    """Return a copy that reads `factors` at every forward pass, so that gradients reach them and nothing else."""
    network = copy.deepcopy(network)
    for name in adapted_matrices(network):
        path, _, matrix = name.rpartition(".")
        parametrize.register_parametrization(network.get_submodule(path), matrix, _LowRank(factors, name))
    return network


def merged(network: Network, factors: Factors) -> Network:
    """Return a plain copy with the change added in, which forecasts as fast as the original."""
    network = copy.deepcopy(network)
    for name in adapted_matrices(network):
        network.get_parameter(name).addmm_(factors[f"{name}.up"].detach(), factors[f"{name}.down"].detach())
    return network


class _LowRank(nn.Module):
    def __init__(self, factors: Factors, name: str) -> None:
        super().__init__()
        self.factors = factors[f"{name}.up"], factors[f"{name}.down"]

    def forward(self, weights: Tensor) -> Tensor:
        return weights.addmm(*self.factors)
