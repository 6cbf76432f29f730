"""Reversible normalisations of each window, such as RevIN."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from tkcast.config.params import ModelParams
from tkcast.data.features.inputs import Batch
from tkcast.data.features.windows import last_present


@dataclass(frozen=True)
class Normalised:
    values: Tensor  # [B, L]
    level: Tensor  # [B, 1]
    spread: Tensor  # [B, 1]
    differenced: bool

    def restore(self, forecast: Tensor) -> Tensor:
        return (forecast.cumsum(1) if self.differenced else forecast) * self.spread + self.level

    def apply(self, labels: Tensor) -> Tensor:
        """Normalise values: the inverse of `restore`."""
        labels = (labels - self.level) / self.spread
        return labels.diff(prepend=torch.zeros_like(labels[:, :1])) if self.differenced else labels


def normalise(past: Tensor, batch: Batch, params: ModelParams) -> Normalised:
    past = _carried_forward(past, batch.past_present) if params.mask_missing else past * batch.past_present
    kind = params.instance_norm
    if kind == "none":
        return Normalised(past, torch.zeros_like(past[:, :1]), torch.ones_like(past[:, :1]), differenced=False)
    if kind == "difference":
        level, past = past[:, -1:], past.diff(prepend=past[:, :1])
    else:
        level = past.mean(1, keepdim=True)
        past = past - level
    spread = (past.square().mean(1, keepdim=True) + 1e-5).sqrt()
    return Normalised(past / spread, level, spread, differenced=kind == "difference")


class TrendTerm(nn.Module):
    """Carries the look-back's rise on, by a learned share for each step ahead.

    A fixed continuation would take a window's part of a cycle for a trend, and follow it off the chart.
    """

    def __init__(self, horizon: int) -> None:
        super().__init__()
        self.share = nn.Parameter(torch.zeros(horizon))

    def forward(self, past: Normalised) -> Tensor:
        place = torch.linspace(-0.5, 0.5, past.values.shape[1], device=past.values.device)
        return (past.values @ place / place.square().sum())[:, None] * self.share


def _carried_forward(past: Tensor, present: Tensor) -> Tensor:
    """Give absent steps the last value present, so that no linear map meets an invented drop."""
    if not torch.compiler.is_exporting() and present.all():
        return past
    return past.gather(1, torch.maximum(last_present(present), present.int().argmax(1, keepdim=True)))
