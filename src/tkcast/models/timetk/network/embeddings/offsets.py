"""Multi-offset tables: one for each offset, which always counts time steps rather than tokens."""

import math

import torch
from torch import Tensor, nn

from tkcast.config.params import ModelParams
from tkcast.models.timetk.network.embeddings.fusion import FUSIONS, SoftmaxFusion
from tkcast.models.timetk.network.embeddings.table import LookupTable, look_up


class PhaseTables(nn.Module):
    """Indexed by `clock % offset`, so that 18:00 meets 18:00."""

    def __init__(self, params: ModelParams, offsets: list[int], width: int, span: int) -> None:
        super().__init__()
        self.offsets = offsets
        self.tables = nn.ModuleList(LookupTable(offset, width, params.table_rank) for offset in offsets)
        self.fusion = FUSIONS[params.fusion](len(offsets), width)

    def forward(self, clock: Tensor, place: Tensor, content: Tensor) -> Tensor:
        tables = [table() for table in self.tables]
        if not isinstance(self.fusion, SoftmaxFusion):
            return self.fusion(torch.stack([look_up(table, clock % len(table)) for table in tables], -2), content)
        # A table whose length divides a longer one's is folded into it, which saves a lookup per step.
        fused: list[Tensor] = []
        for weight, table in reversed(list(zip(self.fusion.weights(), tables, strict=True))):
            host = next((i for i, longer in enumerate(fused) if len(longer) % len(table) == 0), None)
            if host is None:
                fused.append(weight * table)
            else:
                fused[host] = (fused[host].unflatten(0, (-1, len(table))) + weight * table).flatten(0, 1)
        first, *others = (look_up(table, clock % len(table)) for table in fused)
        return sum(others, first)


class PositionTables(nn.Module):
    """Indexed by `place // offset`, which gives the window at several scales."""

    def __init__(self, params: ModelParams, offsets: list[int], width: int, span: int) -> None:
        super().__init__()
        self.offsets = offsets
        self.tables = nn.ModuleList(
            LookupTable(math.ceil(span / offset), width, params.table_rank) for offset in offsets
        )
        self.fusion = FUSIONS[params.fusion](len(offsets), width)

    def forward(self, clock: Tensor, place: Tensor, content: Tensor) -> Tensor:
        parts = [look_up(table(), place // offset) for table, offset in zip(self.tables, self.offsets, strict=True)]
        return self.fusion(torch.stack(parts, -2), content)


def latest_in_phase(offsets: list[int], lookback: int, gap: int, horizon: int) -> Tensor:
    """Find for each forecast step the last look-back step a whole number of offsets before it [H, offset]."""
    step = torch.arange(gap + 1, gap + horizon + 1)[:, None]
    lags = torch.tensor([offset for offset in offsets if offset <= lookback], dtype=torch.int64)
    return lookback - 1 - (-step) % lags
