"""Self-attention, from plain Linear layers: torch's fused encoder layer ignores adapters in evaluation."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from tkcast.config.params import ModelParams

BIAS_WIDTH = 16


class Attention(nn.Module):
    def __init__(self, params: ModelParams) -> None:
        super().__init__()
        self.heads, self.dropout = params.heads, params.attention_dropout
        self.query_key_value = nn.Linear(params.width, 3 * params.width)
        self.output = nn.Linear(params.width, params.width)
        self.log_temperature = nn.Parameter(torch.zeros(params.heads, 1, 1)) if params.attention_temperature else None

    def forward(self, tokens: Tensor, bias: Tensor | None = None) -> Tensor:
        """Attend over [B, T, D]. `bias` is added to the scores, and is minus infinity where attention is barred."""
        query, key, value = self._projected(tokens)
        mask, dropout = None if bias is None else bias.to(query.dtype), self.dropout * self.training
        mixed = functional.scaled_dot_product_attention(query, key, value, mask, dropout)
        return self.output(mixed.transpose(1, 2).flatten(2))

    def weights(self, tokens: Tensor, bias: Tensor) -> Tensor:
        """Compute the attention weights [B, heads, T, T], which `forward` never holds."""
        query, key, _ = self._projected(tokens)
        return (query @ key.transpose(2, 3) / math.sqrt(query.shape[-1]) + bias).softmax(-1)

    def _projected(self, tokens: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        query, key, value = self.query_key_value(tokens).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        if self.log_temperature is not None:
            query = query * (-self.log_temperature).exp().to(query.dtype)
        return query, key, value


class AttentionBias(nn.Module):
    """Which tokens each may attend to, and how much their distance counts."""

    def __init__(self, params: ModelParams) -> None:
        super().__init__()
        self.causal, self.span = params.causal, params.attention_span
        by_distance = [nn.Linear(1, BIAS_WIDTH), nn.GELU(), nn.Linear(BIAS_WIDTH, params.heads)]
        self.by_distance = nn.Sequential(*by_distance) if params.relative_bias else None

    def forward(self, visible: Tensor) -> Tensor:
        """Map [B, T] to a bias [B, heads or 1, T, T]. A token always sees itself, so that no row is wholly barred."""
        count = visible.shape[1]
        places = torch.arange(count, device=visible.device)
        distance = places[:, None] - places
        near = distance.abs() < max(math.ceil(self.span * count), 2)
        allowed = (near & (distance >= 0) if self.causal else near) & visible[:, None, None, :] | (distance == 0)
        if self.by_distance is None:
            return torch.where(allowed, 0.0, -math.inf)
        bias = self.by_distance(torch.arange(1 - count, count, device=visible.device)[:, None] / count)
        return torch.where(allowed, bias[distance + count - 1].permute(2, 0, 1), -math.inf)
