"""The Transformer encoder."""

from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from tkcast.config.params import ModelParams
from tkcast.models.timetk.network.attention import Attention, AttentionBias
from tkcast.models.timetk.network.layers import norm, stack, zeroed


class ChannelAttention(nn.Module):
    """Lets each target's token attend to the other targets' at the same time. It starts by adding nothing."""

    def __init__(self, params: ModelParams, targets: int) -> None:
        super().__init__()
        self.targets, self.norm, self.attention = targets, norm(params), Attention(params)
        zeroed(self.attention.output)

    def forward(self, tokens: Tensor) -> Tensor:
        """Attend across targets. The batch must hold every target of each origin, in order."""
        across = self.norm(tokens).unflatten(0, (-1, self.targets)).transpose(1, 2)
        return self.attention(across.flatten(0, 1)).view(across.shape).transpose(1, 2).flatten(0, 1)


class EncoderLayer(nn.Module):
    def __init__(self, params: ModelParams, targets: int) -> None:
        super().__init__()
        self.attention_norm, self.attention = norm(params), Attention(params)
        self.channels = ChannelAttention(params, targets) if params.channel_attention else None
        self.feed_forward_norm = norm(params)
        self.feed_forward = stack(params.feed_forward, [params.width, params.feed_forward_width, params.width], params)
        self.dropout = nn.Dropout(params.dropout)

    def forward(self, tokens: Tensor, bias: Tensor) -> Tensor:
        tokens = tokens + self.dropout(self.attention(self.attention_norm(tokens), bias))
        if self.channels is not None:
            tokens = tokens + self.dropout(self.channels(tokens))
        return tokens + self.dropout(self.feed_forward(self.feed_forward_norm(tokens)))


class Encoder(nn.Module):
    def __init__(self, params: ModelParams, targets: int) -> None:
        super().__init__()
        self.bias = AttentionBias(params)
        self.layers = nn.ModuleList(EncoderLayer(params, targets) for _ in range(params.layers))
        self.norm = norm(params)
        self.checkpointing = False

    def forward(self, tokens: Tensor, visible: Tensor) -> Tensor:
        """Encode [B, T, D]. Tokens that are not `visible` ([B, T]) are not attended to."""
        bias, recompute = self.bias(visible), self.checkpointing and self.training
        for layer in self.layers:
            tokens = checkpoint(layer, tokens, bias, use_reentrant=False) if recompute else layer(tokens, bias)
        return self.norm(tokens)
