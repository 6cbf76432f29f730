"""A copy of a network that ONNX can hold, made smaller or faster as the options say."""

import copy
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from tkcast.data.features.inputs import Batch
from tkcast.models.contender import ExportOptions
from tkcast.models.timetk.export.stand_ins import CachedEmbedding, Int8Linear, PlainKAN
from tkcast.models.timetk.network.attention import Attention
from tkcast.models.timetk.network.embeddings.fusion import GateFusion
from tkcast.models.timetk.network.embeddings.offsets import PhaseTables, PositionTables
from tkcast.models.timetk.network.embeddings.shifted import ShiftedTables
from tkcast.models.timetk.network.embeddings.table import LookupTable
from tkcast.models.timetk.network.kan import KANLayer
from tkcast.models.timetk.network.network import Network

# A factored table keeps a quarter of its width. A cached one holds at most a week of minutes.
RANK_SHARE, LONGEST_CACHE = 4, 10_080


class MeanOfNetworks(nn.Module):
    def __init__(self, networks: Sequence[Network]) -> None:
        super().__init__()
        self.networks = nn.ModuleList(networks)

    def forward(self, batch: Batch) -> Tensor:
        return torch.stack([network(batch) for network in self.networks]).mean(0)


@torch.no_grad()
def portable(network: Network, options: ExportOptions) -> tuple[Network, ExportOptions]:
    """Return a copy that ONNX can hold, and the options that found something in it to change."""
    network = copy.deepcopy(network)
    # Tracing cannot branch on a tensor, and can on a number.
    share, cycle = network.smoothing.tolist()
    del network.smoothing
    vars(network)["smoothing"] = share, cycle
    for module in network.modules():
        if isinstance(module, ShiftedTables):
            module.cached = None
    _replace(network, KANLayer, lambda layer: PlainKAN(layer) if layer.basis == "spline" else None)
    embeddings = PhaseTables, PositionTables, ShiftedTables
    cached = options.cache_embeddings and _replace(network, embeddings, lambda e: _cached(e, network.sizes.span))
    factored = options.low_rank and _replace(network, LookupTable, lambda table: _factored(table()))
    for attention in (module for module in network.modules() if options.int8 and isinstance(module, Attention)):
        _replace(attention, nn.Linear, Int8Linear)
    return network.eval().requires_grad_(False), ExportOptions(factored, cached, options.int8)


def _replace(root: nn.Module, kind: Any, stand_in: Callable[[Any], nn.Module | None]) -> bool:
    parts = [(path, stand_in(module)) for path, module in root.named_modules() if isinstance(module, kind)]
    for path, part in parts:
        if part is not None:
            root.set_submodule(path, part)
    return any(part is not None for _, part in parts)


def _cached(embedding: PhaseTables | PositionTables | ShiftedTables, span: int) -> CachedEmbedding | None:
    """Tabulate an embedding, unless its gate reads the values too or its offsets seldom come round together."""
    if isinstance(embedding, ShiftedTables):
        period: int | None = embedding.period
    elif isinstance(embedding.fusion, GateFusion):
        return None
    else:
        period = math.lcm(*embedding.offsets) if isinstance(embedding, PhaseTables) else None
    if period and period > LONGEST_CACHE:
        return None
    index = torch.arange(period or span)
    return CachedEmbedding(_table(embedding(index, index, None)), period)


def _factored(values: Tensor) -> LookupTable | None:
    """Return the nearest table of a quarter of the rank, if that is smaller."""
    rows, width = values.shape
    rank = max(width // RANK_SHARE, 1)
    if rank * (rows + width) >= rows * width:
        return None
    left, strengths, right = torch.linalg.svd(values, full_matrices=False)
    return _table(left[:, :rank] * strengths[:rank], right[:rank].T)


def _table(rows: Tensor, widen: Tensor | None = None) -> LookupTable:
    with torch.random.fork_rng([]):
        table = LookupTable(len(rows), rows.shape[1] if widen is None else len(widen), rows.shape[1])
    table.load_state_dict({"rows": rows} | ({} if widen is None else {"widen.weight": widen}))
    return table
