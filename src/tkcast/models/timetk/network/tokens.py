"""Patch tokens: the look-back, and the steps ahead if anything is known of them."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from tkcast.config.params import ModelParams
from tkcast.data.features.inputs import Batch, InputSizes
from tkcast.models.linear.normalise import Normalised
from tkcast.models.timetk.network.covariates import CovariateEmbedding
from tkcast.models.timetk.network.embeddings import TimeEmbedding
from tkcast.models.timetk.network.embeddings.ema import EMAEmbedding
from tkcast.models.timetk.network.embeddings.table import look_up

COVARIATES_PER_STEP = 4


class Tokens(nn.Module):
    token_steps: Tensor

    def __init__(self, sizes: InputSizes, params: ModelParams) -> None:
        super().__init__()
        assert params.patch is not None
        self.sizes, self.params, self.patch = sizes, params, params.patch
        self.ema = EMAEmbedding(params, sizes.lookback) if "ema" in params.embeddings else None
        self.known = nn.Linear(params.step_width, COVARIATES_PER_STEP) if sizes.has_known else None
        self.observed = _Observed(sizes, params) if sizes.has_observed else None
        channels = (
            (1 if params.inputs == "values" else 2) + params.mask_missing + (self.ema.channels if self.ema else 0)
        )
        channels += COVARIATES_PER_STEP * (sizes.has_known + sizes.has_observed)
        self.past = nn.Linear(self.patch * channels, params.width)
        self.future = nn.Linear(self.patch * (1 + COVARIATES_PER_STEP), params.width) if sizes.has_known else None
        # The step whose time each token takes: a past patch's last, a future patch's first.
        ahead = range(sizes.span - sizes.horizon, sizes.span, self.patch) if sizes.has_known else []
        steps = [*reversed(range(sizes.lookback - 1, -1, -self.patch)), *ahead]
        self.register_buffer("token_steps", torch.tensor(steps), persistent=False)
        self.count = len(steps)
        # A clock does not say where in the window a token lies, and the other embeddings do.
        placed = {"position", "sinusoidal"} & set(params.embeddings)
        self.place = None if placed else nn.Parameter(0.02 * torch.randn(self.count, params.width))
        self.time = TimeEmbedding(sizes, params, params.width)
        self.target = nn.Parameter(0.02 * torch.randn(sizes.targets, params.width))
        self.level = nn.Linear(2, params.width) if params.inputs == "both" else None

    def forward(self, batch: Batch, past: Normalised, linear: Tensor, steps: Tensor | None) -> tuple[Tensor, Tensor]:
        """Build the tokens [B, T, D], and mark those that may be attended to [B, T]: not those without a value."""
        known = None if self.known is None else self.known(steps)
        tokens = self.past(patches(self._past_steps(batch, past, known), self.patch, pad_front=True))
        if known is not None and self.future is not None:
            ahead = torch.cat([linear[..., None], known[:, -self.sizes.horizon :]], -1)
            tokens = torch.cat([tokens, self.future(patches(ahead, self.patch, pad_front=False))], 1)
        window = look_up(self.target, batch.target)
        if self.level is not None:
            # Normalising hides the level and the scale, which do bear on the shape.
            window = window + self.level(torch.cat([batch.past_trend[:, -1:].clamp(0, 1) - 0.5, past.spread.log()], 1))
        tokens = tokens + window[:, None] if self.place is None else tokens + window[:, None] + self.place
        tokens = self.time(tokens, batch.clock[:, self.token_steps], self.token_steps, batch.target)
        present = batch.past_present | (not self.params.mask_missing)
        visible = patches(present[..., None], self.patch, pad_front=True).any(-1)
        return tokens, functional.pad(visible, (0, self.count - visible.shape[1]), value=True)

    def _past_steps(self, batch: Batch, past: Normalised, known: Tensor | None) -> Tensor:
        values = {
            "values": [past.values],
            "components": [batch.past_residual, batch.past_trend],
            "both": [past.values, batch.past_residual],
        }[self.params.inputs]
        if self.params.mask_missing:
            values.append(batch.past_imputed.to(past.values.dtype))
        channels = [value[..., None] for value in values]
        if self.ema is not None:
            channels.append(self.ema(past.values))
        if known is not None:
            channels.append(known[:, : self.sizes.lookback])
        if self.observed is not None:
            channels.append(self.observed(batch))
        return torch.cat(channels, -1)


class _Observed(nn.Module):
    def __init__(self, sizes: InputSizes, params: ModelParams) -> None:
        super().__init__()
        self.embedding = CovariateEmbedding(sizes.past_numbers, sizes.past_cardinalities, params)
        self.narrow = nn.Linear(params.step_width, COVARIATES_PER_STEP)

    def forward(self, batch: Batch) -> Tensor:
        return self.narrow(functional.silu(self.embedding(batch.past_numbers, batch.past_codes)))


def patches(steps: Tensor, patch: int, *, pad_front: bool) -> Tensor:
    """Cut [B, steps, C] into [B, patches, patch × C]. Padding goes at the end that is further from the origin."""
    padding = -steps.shape[1] % patch
    if padding:
        steps = functional.pad(steps, (0, 0, padding, 0) if pad_front else (0, 0, 0, padding))
    return steps.unflatten(1, (-1, patch)).flatten(2)
