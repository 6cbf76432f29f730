"""The multi-offset time embedding."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class MultiOffsetEmbedding(nn.Module):
    """One table for each offset, indexed by `clock % offset` so that 18:00 meets 18:00.

    The tables are fused by softmax weights with a learned temperature.
    """

    def __init__(self, offsets: list[int], width: int) -> None:
        super().__init__()
        self.tables = nn.ParameterList(nn.Parameter(0.02 * torch.randn(offset, width)) for offset in offsets)
        self.logits = nn.Parameter(torch.linspace(0.1, -0.1, len(offsets)))
        self.log_temperature = nn.Parameter(torch.tensor(0.5).log())

    def weights(self) -> Tensor:
        return torch.softmax(self.logits / self.log_temperature.exp(), 0)

    def forward(self, clock: Tensor) -> Tensor:
        """[...] to [..., width]."""
        # A table whose length divides a longer one's is folded into it, which saves a lookup per step.
        fused: list[Tensor] = []
        for weight, table in reversed(list(zip(self.weights() * len(self.tables), self.tables, strict=True))):
            host = next((i for i, longer in enumerate(fused) if len(longer) % len(table) == 0), None)
            if host is None:
                fused.append(weight * table)
            else:
                fused[host] = fused[host] + (weight * table).repeat(len(fused[host]) // len(table), 1)
        first, *others = (functional.embedding(clock % len(table), table) for table in fused)
        return sum(others, first)


def latest_in_phase(offsets: list[int], lookback: int, gap: int, horizon: int) -> Tensor:
    """[H, offset]: for each forecast step, the last look-back step a whole number of offsets before it."""
    step = torch.arange(gap + 1, gap + horizon + 1)[:, None]
    lags = torch.tensor([offset for offset in offsets if offset <= lookback])
    return lookback - 1 - (-step) % lags
