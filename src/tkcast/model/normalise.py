"""Reversible normalisations of each window, such as RevIN."""

from dataclasses import dataclass

import torch
from torch import Tensor

from tkcast.config.params import ModelParams
from tkcast.data.windows import Batch


@dataclass(frozen=True)
class Normalised:
    values: Tensor  # [B, L]
    level: Tensor  # [B, 1], or [B, H] with a trend
    spread: Tensor  # [B, 1]
    differenced: bool

    def restore(self, forecast: Tensor) -> Tensor:
        return (forecast.cumsum(1) if self.differenced else forecast) * self.spread + self.level

    def apply(self, labels: Tensor) -> Tensor:
        """The inverse of `restore`."""
        labels = (labels - self.level) / self.spread
        return labels.diff(prepend=torch.zeros_like(labels[:, :1])) if self.differenced else labels


def normalise(past: Tensor, batch: Batch, params: ModelParams, horizon: int) -> Normalised:
    past = _carried_forward(past, batch.past_present) if params.mask_missing else past * batch.past_present
    kind, lookback = params.instance_norm, past.shape[1]
    if kind == "none":
        return Normalised(past, torch.zeros_like(past[:, :1]), torch.ones_like(past[:, :1]), differenced=False)
    if kind == "difference":
        level, past = past[:, -1:], past.diff(prepend=past[:, :1])
    else:
        level = past.mean(1, keepdim=True)
        past = past - level
    if kind == "revin_trend":
        centred = torch.arange(lookback, device=past.device) - (lookback - 1) / 2
        slope = (past * centred).sum(1, keepdim=True) / centred.square().sum()
        # The line is continued ever less steeply: a long horizon would otherwise follow it off the chart.
        ahead = torch.arange(batch.clock.shape[1] - lookback, device=past.device)[-horizon:] + 1
        level = level + slope * (centred[-1] + lookback / 4 * torch.tanh(4 * ahead / lookback))
        past = past - slope * centred
    spread = (past.square().mean(1, keepdim=True) + 1e-5).sqrt()
    return Normalised(past / spread, level, spread, differenced=kind == "difference")


def _carried_forward(past: Tensor, present: Tensor) -> Tensor:
    """Absent steps take the last value present, so that no linear map meets an invented drop."""
    if present.all():
        return past
    steps = torch.arange(past.shape[1], device=past.device)
    return past.gather(1, torch.maximum((steps * present).cummax(1).values, present.int().argmax(1, keepdim=True)))
