"""The training loss."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from tkcast.config.params import TrainParams

POINT_LOSSES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "mae": functional.l1_loss,
    "mse": functional.mse_loss,
    "huber": functional.huber_loss,
}


def forecast_loss(forecast: Tensor, labels: Tensor, params: TrainParams) -> Tensor:
    """Return the mean over all steps, of which those with a NaN label count for nothing."""
    present = ~labels.isnan()
    forecast, labels = forecast * present, labels.nan_to_num()
    error = forecast - labels
    loss = (1 - params.frequency_loss) * POINT_LOSSES[params.loss](forecast, labels)
    if params.frequency_loss:
        # Errors at neighbouring steps are correlated; in the frequency domain they are much less so.
        loss = loss + params.frequency_loss * _amplitudes(error).mean()
    if params.amplitude_loss:
        loss = loss + params.amplitude_loss * functional.l1_loss(_amplitudes(forecast), _amplitudes(labels))
    if params.difference_loss and labels.shape[1] > 1:
        changes = error.diff() * (present[:, 1:] & present[:, :-1])
        loss = loss + params.difference_loss * POINT_LOSSES[params.loss](changes, torch.zeros_like(changes))
    return loss


def _amplitudes(values: Tensor) -> Tensor:
    # A third of the cost of the complex `abs`; the small term keeps the root's slope finite at 0.
    spectrum = torch.view_as_real(torch.fft.rfft(values, norm="ortho")).square()
    return (spectrum[..., 0] + spectrum[..., 1] + 1e-12).sqrt()
