"""The fixed sinusoidal code of a step's place in the window."""

import torch
from torch import Tensor, nn

from tkcast.config.params import ModelParams


class Sinusoidal(nn.Module):
    table: Tensor

    def __init__(self, params: ModelParams, offsets: list[int], width: int, span: int) -> None:
        super().__init__()
        angles = torch.arange(span)[:, None] * 10_000 ** (-torch.arange(0, width, 2) / width)
        table = torch.stack([angles.sin(), angles.cos()], -1).flatten(1)[:, :width]
        self.register_buffer("table", table, persistent=False)

    def forward(self, clock: Tensor, place: Tensor, content: Tensor) -> Tensor:
        return self.table[place]
