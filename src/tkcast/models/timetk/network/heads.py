"""From encoded tokens to the horizon. Each readout gathers features, and `model.head` maps them."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from tkcast.config.params import ModelParams
from tkcast.data.features.inputs import Batch, InputSizes
from tkcast.models.timetk.network.embeddings.offsets import latest_in_phase
from tkcast.models.timetk.network.layers import Gated, stack, zeroed

DECODED_PER_STEP = 8


@dataclass(frozen=True)
class Encoded:
    tokens: Tensor  # [B, T, D]
    visible: Tensor  # [B, T]
    past: Tensor  # [B, L] normalised
    linear: Tensor  # [B, H] the skip's forecast
    steps: Tensor | None  # [B, L + F, E]
    pattern: Tensor  # [B, L + F] profile and expectation


def make_head(sizes: InputSizes, params: ModelParams, tokens: int) -> nn.Module:
    if params.readout == "steps" and sizes.has_known:
        return StepHead(sizes, params)
    return {"last": LastTokenHead, "pooling": PoolingHead}.get(params.readout, WindowHead)(sizes, params, tokens)


def _mapping(inputs: int, outputs: int, params: ModelParams) -> nn.Module:
    """Build the head. Beside a linear skip it starts at zero, so an untrained network forecasts as the skip does."""
    # A KAN layer bends on its edges, where an MLP needs a hidden layer to.
    hidden = [params.head_width] * max(params.head_layers - 1, params.head == "mlp")
    experts = [stack(params.head, [inputs, *hidden, outputs], params) for _ in range(params.head_experts)]
    for expert in experts if params.skip else []:
        zeroed(expert[-1])
    return Gated(inputs, experts) if len(experts) > 1 else experts[0]


class WindowHead(nn.Module):
    """The whole horizon at once, from all the tokens."""

    def __init__(self, sizes: InputSizes, params: ModelParams, tokens: int) -> None:
        super().__init__()
        narrowed, features = params.head != "linear", tokens * params.width
        self.narrow = nn.Linear(features, params.head_width) if narrowed else nn.Identity()
        self.mapping = _mapping(params.head_width if narrowed else features, sizes.horizon, params)

    def forward(self, encoded: Encoded, batch: Batch) -> Tensor:
        return self.mapping(self.narrow(encoded.tokens.flatten(1)))


class LastTokenHead(nn.Module):
    """From the last token, the last value of the trend, and the last difference."""

    def __init__(self, sizes: InputSizes, params: ModelParams, tokens: int) -> None:
        super().__init__()
        self.with_trend = params.inputs != "values"
        self.mapping = _mapping(params.width + 2, sizes.horizon, params)

    def forward(self, encoded: Encoded, batch: Batch) -> Tensor:
        level = batch.past_trend if self.with_trend else encoded.past
        return self.mapping(torch.cat([encoded.tokens[:, -1], level[:, -1:], encoded.past[:, -2:].diff()], 1))


class PoolingHead(nn.Module):
    """From a mean of the tokens, weighted by attention."""

    def __init__(self, sizes: InputSizes, params: ModelParams, tokens: int) -> None:
        super().__init__()
        self.score = nn.Linear(params.width, 1, bias=False)
        self.mapping = _mapping(params.width, sizes.horizon, params)

    def forward(self, encoded: Encoded, batch: Batch) -> Tensor:
        weights = self.score(encoded.tokens).masked_fill(~encoded.visible[..., None], -1e4).softmax(1)
        return self.mapping((encoded.tokens * weights).sum(1))


class StepHead(nn.Module):
    """Each step ahead from its token, its covariates, and the look-back's values at each offset before it."""

    lags: Tensor

    def __init__(self, sizes: InputSizes, params: ModelParams) -> None:
        super().__init__()
        assert params.patch is not None
        self.horizon, self.tokens = sizes.horizon, math.ceil(sizes.horizon / params.patch)
        offsets = params.offsets if params.offsets and params.offset_values else []
        self.register_buffer("lags", latest_in_phase(offsets, sizes.lookback, sizes.gap, sizes.horizon), False)
        self.decode = nn.Linear(params.width, params.patch * DECODED_PER_STEP)
        self.mix = nn.Linear(DECODED_PER_STEP + params.step_width + 2 * self.lags.shape[1] + 2, params.step_width)
        self.mapping = _mapping(params.step_width, 1, params)

    def forward(self, encoded: Encoded, batch: Batch) -> Tensor:
        assert encoded.steps is not None
        ahead, pattern = slice(-self.horizon, None), encoded.pattern
        decoded = self.decode(encoded.tokens[:, -self.tokens :]).flatten(1).unflatten(1, (-1, DECODED_PER_STEP))
        features = [decoded[:, : self.horizon], encoded.steps[:, ahead], encoded.past[:, self.lags]]
        features += [pattern[:, self.lags], encoded.linear[..., None], pattern[:, ahead, None]]
        return self.mapping(self.mix(torch.cat(features, -1)))[..., 0]
