"""The ridge regression from look-back to forecast: the network's starting point, and a baseline."""

import numpy as np
import torch
from torch import Tensor

from tkcast.config.params import ModelParams
from tkcast.data.windows import Batch, Windows, sample_pairs
from tkcast.model.normalise import normalise

MOST_WINDOWS, CHUNK, FOLDS = 32_768, 2048, 4
PENALTIES = (0.003, 0.03, 0.3, 3, 30, 3000)
BASELINE = ModelParams()


def fit_ridge(windows: Windows, origins: np.ndarray, params: ModelParams = BASELINE) -> Tensor:
    """[H, L] weights on the normalised look-back.

    They shrink towards its mean or its last value. Which, and how far, is chosen by cross-validation over stretches
    of the training rows: overlapping windows hold far less evidence than their number suggests.
    """
    origins, targets = sample_pairs(origins, windows.sizes.targets, MOST_WINDOWS)
    folds = np.array_split(np.argsort(windows.panel.positions[origins], kind="stable"), FOLDS)
    moments = [_moments(windows, origins[fold], targets[fold], params) for fold in folds]
    gram, cross = (torch.stack(parts).sum(0) for parts in zip(*moments, strict=True))
    mean, last = torch.zeros_like(cross), torch.zeros_like(cross)
    last[-1] = 1
    choices = [(prior, penalty) for prior in (mean, last) for penalty in PENALTIES]
    errors = torch.zeros(len(choices), dtype=gram.dtype)
    for held_gram, held_cross in moments:
        for index, weights in enumerate(_solutions(gram - held_gram, cross - held_cross, choices, len(origins))):
            errors[index] += (weights * (held_gram @ weights - 2 * held_cross)).sum()
    return _solutions(gram, cross, [choices[int(errors.argmin())]], len(origins))[0].T.float()


def ridge_forecast(weights: Tensor, batch: Batch, params: ModelParams = BASELINE) -> Tensor:
    past = normalise(batch.past, batch, params, len(weights))
    return past.restore(past.values @ weights.T)


def _moments(windows: Windows, origins: np.ndarray, targets: np.ndarray, params: ModelParams) -> tuple[Tensor, Tensor]:
    gram = torch.zeros(windows.lookback, windows.lookback, dtype=torch.float64)
    cross = gram.new_zeros(windows.lookback, windows.horizon)
    for start in range(0, len(origins), CHUNK):
        chunk = origins[start : start + CHUNK], targets[start : start + CHUNK]
        batch = windows.batch(*chunk)
        past = normalise(batch.past, batch, params, windows.horizon)
        inputs, labels = past.values * past.spread, past.apply(windows.labels(*chunk, skip_spikes=True)) * past.spread
        # Each window counts by the share of its labels that exist, and those stand in for the rest.
        gram += (inputs * labels.isfinite().float().mean(1, keepdim=True)).T @ inputs
        cross += inputs.T @ labels.nan_to_num()
    return gram, cross


def _solutions(gram: Tensor, cross: Tensor, choices: list[tuple[Tensor, float]], windows: int) -> list[Tensor]:
    strengths, directions = torch.linalg.eigh(gram)
    solutions = []
    for prior, penalty in choices:
        # The second term matters where windows are few beside the number of weights.
        weight = gram.diagonal().mean() * (penalty + len(gram) / windows) + 1e-9
        solutions.append(
            prior + directions / (strengths.clamp(min=0) + weight) @ (directions.T @ (cross - gram @ prior))
        )
    return solutions
