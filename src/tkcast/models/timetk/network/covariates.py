"""A vector for each time step, from its covariates."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from tkcast.config.params import ModelParams
from tkcast.models.timetk.network.embeddings.table import look_up
from tkcast.models.timetk.network.layers import stack


class CovariateEmbedding(nn.Module):
    """By default numbers pass through a KAN, whose curves suit responses such as load's U shape in temperature."""

    def __init__(self, numbers: int, cardinalities: list[int], params: ModelParams) -> None:
        super().__init__()
        self.numbers = stack(params.covariate_layer, [numbers, params.step_width], params) if numbers else None
        self.categories = nn.ParameterList(
            nn.Parameter(0.1 * torch.randn(count, params.step_width)) for count in cardinalities
        )

    def forward(self, numbers: Tensor, codes: Tensor) -> Tensor:
        """Map [B, steps, feature] to [B, steps, E]."""
        # Code 0 finds the row of zeros: a missing or unseen category adds nothing.
        parts = [look_up(functional.pad(table, (0, 0, 1, 0)), codes[..., i]) for i, table in enumerate(self.categories)]
        if self.numbers is not None:
            # Halved, so that tanh leaves room for values two or three deviations out.
            parts.append(self.numbers(numbers / 2))
        return sum(parts[1:], parts[0])
