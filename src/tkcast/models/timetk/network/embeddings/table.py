"""A learned lookup table, whole or factored."""

import torch
from torch import Tensor, nn

START = 0.02


class LookupTable(nn.Module):
    def __init__(self, rows: int, width: int, rank: int) -> None:
        super().__init__()
        factored = 0 < rank < width
        self.rows = nn.Parameter(START * torch.randn(rows, rank if factored else width))
        self.widen = nn.Linear(rank, width, bias=False) if factored else nn.Identity()

    def forward(self) -> Tensor:
        return self.widen(self.rows)


def look_up(table: Tensor, index: Tensor) -> Tensor:
    # On a CPU its backward pass is about twice as fast as `embedding`'s.
    return table.index_select(0, index.flatten()).view(*index.shape, -1)
