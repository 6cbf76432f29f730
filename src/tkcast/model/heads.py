"""KAN heads. They start at zero, so that an untrained network forecasts as its linear skip does."""

import math

import torch
from torch import Tensor, nn

from tkcast.config.params import ModelParams
from tkcast.data.windows import InputSizes
from tkcast.model.kan import KANLayer
from tkcast.model.offsets import latest_in_phase

DECODED_PER_STEP = 8


class WindowHead(nn.Module):
    """The whole horizon at once, from all the tokens."""

    def __init__(self, sizes: InputSizes, params: ModelParams, tokens: int) -> None:
        super().__init__()
        self.narrow = nn.Linear(tokens * params.width, params.kan_width)
        self.kan = KANLayer(params.kan_width, sizes.horizon, params.kan_grid, start_at_zero=True)

    def forward(self, encoded: Tensor) -> Tensor:
        return self.kan(self.narrow(encoded.flatten(1)))


class StepHead(nn.Module):
    """Each step ahead from its token, its covariates, and the look-back at each offset before it."""

    lags: Tensor

    def __init__(self, sizes: InputSizes, params: ModelParams, offsets: list[int], patch: int) -> None:
        super().__init__()
        self.horizon, self.tokens = sizes.horizon, math.ceil(sizes.horizon / patch)
        self.register_buffer("lags", latest_in_phase(offsets, sizes.lookback, sizes.gap, sizes.horizon), False)
        self.decode = nn.Linear(params.width, patch * DECODED_PER_STEP)
        self.mix = nn.Linear(DECODED_PER_STEP + params.step_width + 2 * self.lags.shape[1] + 2, params.step_width)
        self.kan = KANLayer(params.step_width, 1, params.kan_grid, start_at_zero=True)

    def forward(self, encoded: Tensor, steps: Tensor, past: Tensor, pattern: Tensor, linear: Tensor) -> Tensor:
        ahead = slice(-self.horizon, None)
        decoded = self.decode(encoded[:, -self.tokens :]).reshape(len(encoded), -1, DECODED_PER_STEP)
        features = [decoded[:, : self.horizon], steps[:, ahead], past[:, self.lags], pattern[:, self.lags]]
        features += [linear[..., None], pattern[:, ahead, None]]
        return self.kan(self.mix(torch.cat(features, -1)))[..., 0]
