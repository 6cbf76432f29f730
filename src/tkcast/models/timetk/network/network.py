"""The one network, of which every preset is a configuration.

Shapes: B windows, L look-back steps, F steps from the origin to the last one forecast, H of them
forecast, T tokens, D token width, E step width.
"""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from tkcast.config.params import ModelParams
from tkcast.data.features.inputs import Batch, InputSizes
from tkcast.data.features.pairs import every_target
from tkcast.data.features.windows import Windows
from tkcast.models.linear.normalise import TrendTerm, normalise
from tkcast.models.linear.smoothing import smoothing_weights
from tkcast.models.timetk.network.covariates import CovariateEmbedding
from tkcast.models.timetk.network.embeddings import TimeEmbedding
from tkcast.models.timetk.network.embeddings.shifted import ShiftedTables
from tkcast.models.timetk.network.encoder import Encoder
from tkcast.models.timetk.network.expectation import Expectation
from tkcast.models.timetk.network.gate import OffsetGate
from tkcast.models.timetk.network.heads import Encoded, make_head
from tkcast.models.timetk.network.tokens import Tokens

# Sized to stay within a processor's cache.
FORECAST_STEPS_WITH_COVARIATES, FORECAST_TOKENS = 6144, 1024


class Network(nn.Module):
    """Forecasts one target of one series; all of them share the weights."""

    calibration: Tensor
    """A slope and an intercept, applied last."""
    smoothing: Tensor
    """The share of a forecast that comes from seasonal smoothing, and its cycle."""

    def __init__(self, sizes: InputSizes, params: ModelParams) -> None:
        super().__init__()
        self.sizes, self.params = sizes, params
        known = sizes.has_known
        self.covariates = CovariateEmbedding(sizes.known_numbers, sizes.known_cardinalities, params) if known else None
        self.step_time = TimeEmbedding(sizes, params, params.step_width) if known and params.expectation else None
        self.expectation = Expectation(sizes, params) if known and params.expectation else None
        self.skip = nn.Linear(sizes.lookback, sizes.horizon) if params.skip else None
        self.trend = TrendTerm(sizes.horizon) if params.instance_norm == "revin_trend" else None
        self.tokens = Tokens(sizes, params)
        self.encoder = Encoder(params, sizes.targets)
        self.head = make_head(sizes, params, self.tokens.count)
        self.gate = OffsetGate(sizes, params) if sizes.references else None
        self.register_buffer("calibration", torch.tensor([1.0, 0.0]))
        self.register_buffer("smoothing", torch.tensor([0.0, 1.0]))

    @torch.no_grad()
    def start_from(self, ridge: Tensor | None) -> None:
        if self.skip is not None and ridge is not None:
            self.skip.weight.copy_(ridge)
            self.skip.bias.zero_()

    def frozen(self) -> "Network":
        """Make it ready for forecasts, with weights that will not change again."""
        for module in self.modules():
            if isinstance(module, ShiftedTables) and self.params.cache_embeddings:
                module.cache()
        return self.eval().requires_grad_(False)

    def forward(self, batch: Batch, *, mixed_precision: bool = False) -> Tensor:
        """Forecast [B, H] in scaled units, as departures from the seasonal profile."""
        lookback, horizon, steps = self.sizes.lookback, self.sizes.horizon, self._steps(batch)
        expected = self.expectation(batch, steps) if self.expectation else torch.zeros_like(batch.seasonal)
        past = normalise(batch.past - expected[:, :lookback], batch, self.params)
        linear = self.skip(past.values) if self.skip else torch.zeros_like(expected[:, -horizon:])
        linear = linear + self.trend(past) if self.trend else linear
        with torch.autocast(linear.device.type, torch.bfloat16, enabled=mixed_precision):
            tokens, visible = self.tokens(batch, past, linear, steps)
            tokens = self.encoder(tokens.to(linear.dtype), visible)
            correction = self.head(
                Encoded(tokens, visible, past.values, linear, steps, expected + batch.seasonal), batch
            )
        forecast = past.restore(self._smoothed(linear + correction, past.values)) + expected[:, -horizon:]
        if self.gate is not None:
            forecast = self.gate(forecast, batch, past, tokens.float(), steps)
        return forecast if self.training else forecast * self.calibration[0] + self.calibration[1]

    def _smoothed(self, forecast: Tensor, past: Tensor) -> Tensor:
        """Blend in seasonal smoothing, but not in training, where the network would learn to undo it."""
        if self.training or not self.smoothing[0]:
            return forecast
        weights = smoothing_weights(int(self.smoothing[1]), self.sizes.lookback, self.sizes.gap, self.sizes.horizon)
        return forecast.lerp(past @ weights.T.to(past.device), self.smoothing[0])

    def _steps(self, batch: Batch) -> Tensor | None:
        """Encode what is known of each step as [B, L + F, E]."""
        if self.covariates is None:
            return None
        steps = self.covariates(batch.known_numbers, batch.known_codes)
        if self.step_time is not None:
            steps = self.step_time(steps, batch.clock, torch.arange(self.sizes.span, device=steps.device), batch.target)
        return functional.silu(steps)


def forecasts_of(networks: Sequence[Network], windows: Windows, origins: np.ndarray, targets: np.ndarray) -> Tensor:
    """Forecast [network, window, H] in scaled units, with networks of one design."""
    return forecasts_from(networks, *gather_batches(networks[0], windows, origins, targets))


def gather_batches(
    network: Network, windows: Windows, origins: np.ndarray, targets: np.ndarray
) -> tuple[Iterable[Batch], np.ndarray]:
    """Gather the inputs of those windows, and the place of each among them."""
    wanted, size = np.arange(len(origins)), max(FORECAST_TOKENS // network.tokens.count, 16)
    size = min(size, max(FORECAST_STEPS_WITH_COVARIATES // network.sizes.span, 32)) if network.sizes.has_known else size
    if network.params.channel_attention:
        count = network.sizes.targets
        distinct, place = np.unique(origins, return_inverse=True)
        wanted, size = place * count + targets, max(size // count, 1) * count
        origins, targets = every_target(distinct, count)
    return windows.batches(origins, targets, size), wanted


@torch.inference_mode()
def forecasts_from(networks: Sequence[Network], batches: Iterable[Batch], wanted: np.ndarray) -> Tensor:
    return torch.cat([torch.stack([network(batch) for network in networks]) for batch in batches], 1)[:, wanted]
