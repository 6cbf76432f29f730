"""The training loss."""

import torch
from torch import Tensor


def forecast_loss(forecast: Tensor, labels: Tensor, frequency_share: float) -> Tensor:
    """Absolute error, blended with the size of the error's spectrum. NaN labels count for nothing.

    Errors at neighbouring steps are correlated; in the frequency domain they are much less so.
    """
    present = ~labels.isnan()
    error = (forecast - labels.nan_to_num()) * present
    loss = (1 - frequency_share) * error.abs().mean()
    if frequency_share:
        loss = loss + frequency_share * torch.fft.rfft(error, norm="ortho").abs().mean()
    return loss * present.numel() / present.sum().clamp(min=1)
