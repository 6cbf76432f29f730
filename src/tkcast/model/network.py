"""The Time-TK network.

Shapes: B windows, L look-back steps, F steps from the origin to the last one forecast, H of them
forecast, T tokens, D token width, E step width.
"""

import numpy as np
import torch
from torch import Tensor, nn

from tkcast.config.params import ModelParams
from tkcast.data.windows import Batch, InputSizes, Windows
from tkcast.model.encoder import Encoder
from tkcast.model.expectation import Expectation
from tkcast.model.heads import StepHead, WindowHead
from tkcast.model.normalise import normalise
from tkcast.model.tokens import Tokens

FORECAST_BATCH = 64


class Network(nn.Module):
    """Forecasts one target of one series; all of them share the weights."""

    def __init__(self, sizes: InputSizes, params: ModelParams) -> None:
        super().__init__()
        offsets, patch = params.offsets, params.patch
        assert offsets is not None
        assert patch is not None
        self.sizes = sizes
        self.expectation = Expectation(sizes, params, offsets) if sizes.has_known else None
        self.skip = nn.Linear(sizes.lookback, sizes.horizon)
        self.tokens = Tokens(sizes, params, offsets, patch)
        self.encoder = Encoder(params.width, params.heads, params.layers, params.dropout)
        self.head = (
            StepHead(sizes, params, offsets, patch) if sizes.has_known else WindowHead(sizes, params, self.tokens.count)
        )

    @torch.no_grad()
    def start_from(self, ridge: Tensor) -> None:
        self.skip.weight.copy_(ridge)
        self.skip.bias.zero_()

    def forward(self, batch: Batch) -> Tensor:
        """[B, H] in scaled units, as departures from the seasonal profile."""
        steps, expected = self.expectation(batch) if self.expectation else (None, torch.zeros_like(batch.seasonal))
        past = normalise(batch.past - expected[:, : self.sizes.lookback], batch.past_present)
        linear = self.skip(past.values)
        encoded = self.encoder(*self.tokens(batch, past, linear, steps))
        if steps is None:
            correction = self.head(encoded)
        else:
            correction = self.head(encoded, steps, past.values, expected + batch.seasonal, linear)
        return past.restore(linear + correction) + expected[:, -self.sizes.horizon :]

    @torch.no_grad()
    def forecast(self, windows: Windows, origins: np.ndarray, targets: np.ndarray) -> Tensor:
        parts = (slice(start, start + FORECAST_BATCH) for start in range(0, len(origins), FORECAST_BATCH))
        return torch.cat([self(windows.batch(origins[part], targets[part])) for part in parts])
