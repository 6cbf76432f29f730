"""The Transformer encoder."""

from torch import Tensor, nn
from torch.nn import functional


class Attention(nn.Module):
    """Plain Linear layers, since torch's fused encoder layer ignores adapters in evaluation."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query_key_value = nn.Linear(width, 3 * width)
        self.output = nn.Linear(width, width)

    def forward(self, tokens: Tensor, visible: Tensor | None) -> Tensor:
        query, key, value = self.query_key_value(tokens).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        mask = None if visible is None else visible[:, None, None, :]
        mixed = functional.scaled_dot_product_attention(query, key, value, attn_mask=mask)
        return self.output(mixed.transpose(1, 2).flatten(2))


class EncoderLayer(nn.Module):
    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.attention_norm, self.feed_forward_norm = nn.RMSNorm(width, 1e-6), nn.RMSNorm(width, 1e-6)
        self.attention = Attention(width, heads)
        self.feed_forward = nn.Sequential(nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width))
        self.dropout = nn.Dropout(dropout)

    def forward(self, tokens: Tensor, visible: Tensor | None) -> Tensor:
        tokens = tokens + self.dropout(self.attention(self.attention_norm(tokens), visible))
        return tokens + self.dropout(self.feed_forward(self.feed_forward_norm(tokens)))


class Encoder(nn.Module):
    def __init__(self, width: int, heads: int, layers: int, dropout: float) -> None:
        super().__init__()
        self.layers = nn.ModuleList(EncoderLayer(width, heads, dropout) for _ in range(layers))
        self.norm = nn.RMSNorm(width, 1e-6)

    def forward(self, tokens: Tensor, visible: Tensor | None) -> Tensor:
        """[B, T, D] to the same. Tokens that are not `visible` ([B, T]) are never attended to."""
        for layer in self.layers:
            tokens = layer(tokens, visible)
        return self.norm(tokens)
