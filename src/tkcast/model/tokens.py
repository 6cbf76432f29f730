"""Patch tokens: the look-back, and the steps ahead if anything is known of them."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from tkcast.config.params import ModelParams
from tkcast.data.windows import Batch, InputSizes
from tkcast.model.covariates import CovariateEmbedding
from tkcast.model.normalise import Normalised
from tkcast.model.offsets import MultiOffsetEmbedding

VALUES_PER_STEP = 3
COVARIATES_PER_STEP = 4


class Tokens(nn.Module):
    token_steps: Tensor

    def __init__(self, sizes: InputSizes, params: ModelParams, offsets: list[int], patch: int) -> None:
        super().__init__()
        self.patch, self.lookback, self.horizon = patch, sizes.lookback, sizes.horizon
        self.known = nn.Linear(params.step_width, COVARIATES_PER_STEP) if sizes.has_known else None
        self.observed = _Observed(sizes, params) if sizes.has_observed else None
        covariates = COVARIATES_PER_STEP * (sizes.has_known + sizes.has_observed)
        self.past = nn.Linear(patch * (VALUES_PER_STEP + covariates), params.width)
        self.future = nn.Linear(patch * (1 + COVARIATES_PER_STEP), params.width) if sizes.has_known else None
        # The step whose clock each token takes: a past patch's last, a future patch's first.
        first_ahead = sizes.lookback + sizes.gap
        ahead = range(first_ahead, first_ahead + sizes.horizon, patch) if sizes.has_known else []
        steps = [*reversed(range(sizes.lookback - 1, -1, -patch)), *ahead]
        self.register_buffer("token_steps", torch.tensor(steps), persistent=False)
        self.count = len(steps)
        self.place = nn.Parameter(0.02 * torch.randn(self.count, params.width))
        self.time = MultiOffsetEmbedding(offsets, params.width)
        self.target = nn.Parameter(0.02 * torch.randn(sizes.targets, params.width))
        self.level = nn.Linear(2, params.width)

    def forward(self, batch: Batch, past: Normalised, linear: Tensor, steps: Tensor | None) -> tuple[Tensor, Tensor]:
        """Tokens [B, T, D], and which may be attended to [B, T]: not those without a single value."""
        channels = [torch.stack([past.values, batch.past_residual, batch.past_imputed.to(linear.dtype)], -1)]
        known = None if self.known is None else self.known(steps)
        if known is not None:
            channels.append(known[:, : self.lookback])
        if self.observed is not None:
            channels.append(self.observed(batch))
        tokens = self.past(patches(torch.cat(channels, -1), self.patch, pad_front=True))
        if known is not None and self.future is not None:
            ahead = torch.cat([linear[..., None], known[:, -self.horizon :]], -1)
            tokens = torch.cat([tokens, self.future(patches(ahead, self.patch, pad_front=False))], 1)
        # RevIN hides the level and the scale, which do bear on the shape.
        level = self.level(torch.cat([batch.past_trend[:, -1:].clamp(-1, 2) - 0.5, past.spread.log()], 1))
        window = level + functional.embedding(batch.target, self.target)
        tokens = tokens + self.place + self.time(batch.clock[:, self.token_steps]) + window[:, None]
        visible = patches(batch.past_present[..., None], self.patch, pad_front=True).any(-1)
        visible = visible | ~visible.any(1, keepdim=True)
        return tokens, functional.pad(visible, (0, self.count - visible.shape[1]), value=True)


class _Observed(nn.Module):
    def __init__(self, sizes: InputSizes, params: ModelParams) -> None:
        super().__init__()
        width = params.step_width
        self.embedding = CovariateEmbedding(sizes.past_numbers, sizes.past_cardinalities, width, params.kan_grid)
        self.narrow = nn.Linear(width, COVARIATES_PER_STEP)

    def forward(self, batch: Batch) -> Tensor:
        return self.narrow(functional.silu(self.embedding(batch.past_numbers, batch.past_codes)))


def patches(steps: Tensor, patch: int, *, pad_front: bool) -> Tensor:
    """[B, steps, C] to [B, patches, patch × C]. Padding goes at the end that is further from the origin."""
    padding = -steps.shape[1] % patch
    if padding:
        steps = functional.pad(steps, (0, 0, padding, 0) if pad_front else (0, 0, 0, padding))
    return steps.reshape(len(steps), steps.shape[1] // patch, -1)
