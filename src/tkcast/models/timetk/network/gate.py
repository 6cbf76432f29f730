"""A gate on the input that moves each step's forecast towards the references from far offsets."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from tkcast.config.params import ModelParams
from tkcast.data.features.inputs import Batch, InputSizes
from tkcast.models.linear.normalise import Normalised
from tkcast.models.timetk.network.layers import zeroed

WIDTH = 24
# In spreads of the window. A reference that lies further off pulls no harder.
FURTHEST = 6
# In scaled units. It keeps a flat look-back from making every reference seem far off.
CALM_SPREAD = 0.1


class OffsetGate(nn.Module):
    """It starts closed, so an untrained network forecasts as it would without it."""

    distance: Tensor

    def __init__(self, sizes: InputSizes, params: ModelParams) -> None:
        super().__init__()
        self.from_references = nn.Linear(2 * sizes.references + 1, WIDTH)
        self.from_window = nn.Linear(params.width, WIDTH, bias=False)
        self.from_covariates = nn.Linear(params.step_width, WIDTH, bias=False) if sizes.has_known else None
        self.from_distance = nn.Linear(3, WIDTH, bias=False)
        self.shares = zeroed(nn.Linear(WIDTH, sizes.references + 1))
        steps = torch.arange(sizes.gap + 1, sizes.gap + sizes.horizon + 1.0)
        self.register_buffer("distance", torch.stack([steps / steps[-1], steps.rsqrt(), 1 / steps], 1), False)

    def forward(self, forecast: Tensor, batch: Batch, past: Normalised, tokens: Tensor, steps: Tensor | None) -> Tensor:
        """Move the forecast [B, H], given the encoded tokens [B, T, D] and each step's vector [B, L + F, E]."""
        spread, present = (past.spread + CALM_SPREAD)[..., None], batch.references_present.to(forecast.dtype)
        apart = ((batch.references - forecast[..., None]) / spread).clamp(-FURTHEST, FURTHEST) * present
        rise = ((forecast - batch.past.mean(1, keepdim=True))[..., None] / spread).clamp(-FURTHEST, FURTHEST)
        hidden = self.from_references(torch.cat([apart, present, rise], -1).detach())
        hidden = hidden + self.from_window(tokens.mean(1))[:, None] + self.from_distance(self.distance)
        if self.from_covariates is not None and steps is not None:
            hidden = hidden + self.from_covariates(steps[:, -forecast.shape[1] :])
        shares = self.shares(functional.silu(hidden))
        return forecast + spread[..., 0] * ((shares[..., 1:] * apart).sum(-1) + shares[..., 0])
