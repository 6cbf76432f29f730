"""Embeddings of time. A new one is a file here and a line in `TIME_EMBEDDINGS`."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from tkcast.config.params import ModelParams
from tkcast.data.features.inputs import InputSizes
from tkcast.models.timetk.network.embeddings.offsets import PhaseTables, PositionTables
from tkcast.models.timetk.network.embeddings.shifted import ShiftedTables
from tkcast.models.timetk.network.embeddings.sinusoidal import Sinusoidal

# Each is built from (params, offsets, width, steps in a window), and called with the clock [B, S], the
# place in the window [S] and what is being embedded [B, S, width].
TIME_EMBEDDINGS: dict[str, Callable[[ModelParams, list[int], int, int], nn.Module]] = {
    "phase": PhaseTables,
    "position": PositionTables,
    "shifted": ShiftedTables,
    "sinusoidal": Sinusoidal,
}


class TimeEmbedding(nn.Module):
    """Adds each of `model.embeddings`. A group of targets with its own offsets has its own tables."""

    group_of_target: Tensor

    def __init__(self, sizes: InputSizes, params: ModelParams, width: int) -> None:
        super().__init__()
        assert params.offsets is not None
        kinds, span = [kind for kind in params.embeddings if kind in TIME_EMBEDDINGS], sizes.span
        self.groups = nn.ModuleList(
            nn.ModuleList(TIME_EMBEDDINGS[kind](params, offsets, width, span) for kind in kinds)
            for offsets in [params.offsets, *(group.offsets for group in params.offset_groups)]
        )
        numbers = {name: number for number, group in enumerate(params.offset_groups, 1) for name in group.targets}
        groups = torch.tensor([numbers.get(name, 0) for name in sizes.target_names])
        self.register_buffer("group_of_target", groups, persistent=False)

    def forward(self, content: Tensor, clock: Tensor, place: Tensor, target: Tensor) -> Tensor:
        embedded, *others = (
            sum((embedding(clock, place, content) for embedding in group.children()), content) for group in self.groups
        )
        for number, other in enumerate(others, 1):
            embedded = torch.where((self.group_of_target[target] == number)[:, None, None], other, embedded)
        return embedded
