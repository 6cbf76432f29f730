"""Reversible instance normalisation (RevIN): each window on its own level and scale."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Normalised:
    values: Tensor  # [B, L]
    mean: Tensor  # [B, 1]
    spread: Tensor  # [B, 1]

    def restore(self, forecast: Tensor) -> Tensor:
        return forecast * self.spread + self.mean


def normalise(past: Tensor, present: Tensor) -> Normalised:
    """Absent steps take the last value present, so that the linear skip never meets an invented drop."""
    steps = torch.arange(past.shape[1], device=past.device)
    first_present = present.int().argmax(1, keepdim=True)
    past = past.gather(1, torch.maximum((steps * present).cummax(1).values, first_present))
    mean = past.mean(1, keepdim=True)
    spread = ((past - mean).square().mean(1, keepdim=True) + 1e-5).sqrt()
    return Normalised((past - mean) / spread, mean, spread)
