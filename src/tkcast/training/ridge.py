"""The ridge regression from look-back to forecast: the network's starting point, and a baseline."""

import numpy as np
import torch
from torch import Tensor

from tkcast.data.windows import Windows, sample_pairs

MOST_WINDOWS, CHUNK = 32_768, 2048
PENALTY = 0.003


def fit_ridge(windows: Windows, origins: np.ndarray) -> Tensor:
    """[H, L] weights from a centred look-back to the centred forecast."""
    origins, targets = sample_pairs(origins, windows.sizes.targets, MOST_WINDOWS)
    gram = torch.zeros(windows.lookback, windows.lookback, dtype=torch.float64, device=windows.device)
    cross = gram.new_zeros(windows.lookback, windows.horizon)
    for start in range(0, len(origins), CHUNK):
        chunk = origins[start : start + CHUNK], targets[start : start + CHUNK]
        past, labels = windows.batch(*chunk).past.double(), windows.labels(*chunk, skip_spikes=True).double()
        mean = past.mean(1, keepdim=True)
        present = ~labels.isnan()
        # Each window counts by the share of its labels that exist, and those stand in for the rest.
        weighted = (past - mean) * present.double().mean(1, keepdim=True)
        gram += weighted.T @ (past - mean)
        cross += (past - mean).T @ (labels - mean).nan_to_num()
    # The second term matters where windows are few beside the number of weights.
    penalty = gram.diagonal().mean() * (PENALTY + windows.lookback / len(origins)) + 1e-9
    return torch.linalg.solve(gram + penalty * torch.eye(len(gram), device=gram.device), cross).T.float()


def ridge_forecast(weights: Tensor, past: Tensor) -> Tensor:
    mean = past.mean(1, keepdim=True)
    return (past - mean) @ weights.T + mean
