"""Stacks of layers, built by the name that params.yaml gives them."""

from itertools import pairwise
from typing import TypeVar

import torch
from torch import Tensor, nn

from tkcast.config.params import ModelParams
from tkcast.models.timetk.network.kan import KANLayer

M = TypeVar("M", bound=nn.Module)


def stack(kind: str, widths: list[int], params: ModelParams) -> nn.Sequential:
    """Build layers through `widths`: `kan`, `mlp`, or one `linear` map from the first to the last."""
    if kind == "linear":
        return nn.Sequential(nn.Linear(widths[0], widths[-1]))
    if kind == "kan":
        return nn.Sequential(*(KANLayer(*pair, params.kan_grid, params.kan_basis) for pair in pairwise(widths)))
    return nn.Sequential(*[layer for pair in pairwise(widths) for layer in (nn.GELU(), nn.Linear(*pair))][1:])


def norm(params: ModelParams) -> nn.Module:
    return nn.RMSNorm(params.width, 1e-6) if params.norm == "rms" else nn.LayerNorm(params.width)


def zeroed(layer: M) -> M:
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


class Gated(nn.Module):
    """Several stacks, blended by a gate on their input."""

    def __init__(self, inputs: int, experts: list[nn.Sequential]) -> None:
        super().__init__()
        self.experts, self.gate = nn.ModuleList(experts), nn.Linear(inputs, len(experts))

    def forward(self, x: Tensor) -> Tensor:
        outputs = torch.stack([expert(x) for expert in self.experts], -1)
        return (outputs * self.gate(x).softmax(-1)[..., None, :]).sum(-1)
