"""Shifted time tables: each time is embedded along with the times just ahead of it, or just behind."""

import torch
from torch import Tensor, nn

from tkcast.config.params import ModelParams
from tkcast.models.timetk.network.embeddings.table import LookupTable, look_up


class ShiftedTables(nn.Module):
    """Only the clock shifts, never the values. The index is the phase in the longest offset, since an absolute
    one would be untrained for every future date."""

    shifts: Tensor

    def __init__(self, params: ModelParams, offsets: list[int], width: int, span: int) -> None:
        super().__init__()
        assert params.shifts is not None
        self.period, count = max(offsets), params.shifts
        self.tables = nn.ModuleList(LookupTable(self.period, width, params.table_rank) for _ in range(count))
        self.weigh = nn.Sequential(
            nn.Linear(count * width, width // 2 + 1), nn.GELU(), nn.Linear(width // 2 + 1, count)
        )
        self.log_temperature = nn.Parameter(torch.zeros(()))
        step = params.shift_step if params.shift_direction == "ahead" else -params.shift_step
        self.register_buffer("shifts", step * torch.arange(count), persistent=False)
        self.cached: Tensor | None = None

    def cache(self) -> None:
        """Fuse the tables once, for weights that will not change again."""
        self.cached = self._fused(torch.arange(self.period, device=self.shifts.device)).detach()

    def forward(self, clock: Tensor, place: Tensor, content: Tensor) -> Tensor:
        if self.cached is None or self.training:
            return self._fused(clock)
        return look_up(self.cached, clock % self.period)

    def _fused(self, clock: Tensor) -> Tensor:
        shifted = zip(self.tables, self.shifts, strict=True)
        parts = torch.stack([look_up(table(), (clock + shift) % self.period) for table, shift in shifted], -2)
        weights = (self.weigh(parts.flatten(-2)) / self.log_temperature.exp()).softmax(-1)
        return (parts * weights[..., None]).sum(-2)
