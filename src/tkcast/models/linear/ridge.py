"""The ridge regression from look-back to forecast: the network's starting point, and a baseline."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from tkcast.config.params import ModelParams
from tkcast.data.features.inputs import Batch
from tkcast.data.features.pairs import sample_pairs
from tkcast.data.features.windows import Windows
from tkcast.models.linear.normalise import normalise
from tkcast.models.linear.smoothing import smoothing_cycle, smoothing_weights

# More windows hardly change a linear fit. Chunks bound its memory.
MOST_WINDOWS, CHUNK, FOLDS = 32_768, 2048, 4
# Relative to the mean variance of the inputs.
PENALTIES = (0.0001, 0.001, 0.01, 0.1, 1, 100)
# In scaled units. It keeps a nearly flat window from being weighted up.
CALM_SPREAD = 0.1
# Smoothing's share falls from the largest, at few windows, to 0 at enough of them.
FEW_WINDOWS, ENOUGH_WINDOWS, LARGEST_SHARE = 100, 500, 0.7
# Times the regression's error. The profile was fitted on the same rows, which flatters that.
PLAINLY_WORSE = (1.75, 2.5)
BASELINE = ModelParams()

Pairs = tuple[np.ndarray, np.ndarray]


def fit_ridge(windows: Windows, origins: np.ndarray, params: ModelParams = BASELINE) -> Tensor:
    """Fit the weights [H, L] on the normalised look-back.

    They shrink towards its mean or its last value. Which, and how far, is chosen by cross-validation over stretches
    of the training rows: overlapping windows hold far less evidence than their number suggests. With only a few
    hundred, that choice is itself unreliable, and the weights are blended with seasonal smoothing.
    """
    weights = _cross_validated(windows, _folds(windows, origins, FOLDS), params)[0]
    share = smoothing_share(windows, origins, params)
    return weights.lerp(_smoothing(windows), share) if share else weights


def smoothing_share(windows: Windows, origins: np.ndarray, params: ModelParams) -> float:
    """Choose smoothing's share: large for few windows, 0 for enough of them or where a regression is plainly better."""
    share = np.interp(len(origins) * windows.sizes.targets, (FEW_WINDOWS, ENOUGH_WINDOWS), (LARGEST_SHARE, 0))
    if not share or not params.skip or params.instance_norm == "difference":
        return 0.0
    pairs = sample_pairs(origins, windows.sizes.targets, ENOUGH_WINDOWS)
    errors = ridge_forecast(_smoothing(windows), windows.batch(*pairs, far=False), params) - windows.labels(*pairs)
    ratio = np.sqrt(
        errors.square().nanmean().nan_to_num().item() / max(held_out_error(windows, origins, params), 1e-12)
    )
    return float(share * np.interp(ratio, PLAINLY_WORSE, (1, 0)))


def _smoothing(windows: Windows) -> Tensor:
    return smoothing_weights(smoothing_cycle(windows), windows.lookback, windows.gap, windows.horizon)


def held_out_error(windows: Windows, origins: np.ndarray, params: ModelParams) -> float:
    """Return the mean squared error in scaled units, forecasting each stretch of `origins` from a fit to the others."""
    folds, squares, count = _folds(windows, origins, FOLDS + 1), 0.0, 0
    for fold, weights in zip(folds, _cross_validated(windows, folds, params)[1], strict=True):
        for chunk in _chunks(fold):
            error = ridge_forecast(weights, windows.batch(*chunk, far=False), params) - windows.labels(*chunk)
            squares, count = squares + error.square().nansum().item(), count + int(error.isfinite().sum())
    return squares / max(count, 1)


def ridge_forecast(weights: Tensor, batch: Batch, params: ModelParams = BASELINE) -> Tensor:
    past = normalise(batch.past, batch, params)
    return past.restore(past.values @ weights.T)


def _folds(windows: Windows, origins: np.ndarray, count: int) -> list[Pairs]:
    origins, targets = sample_pairs(origins, windows.sizes.targets, MOST_WINDOWS)
    order = np.argsort(windows.panel.positions[origins], kind="stable")
    return [(origins[fold], targets[fold]) for fold in np.array_split(order, count)]


def _chunks(pairs: Pairs) -> Iterator[Pairs]:
    for start in range(0, len(pairs[0]), CHUNK):
        yield pairs[0][start : start + CHUNK], pairs[1][start : start + CHUNK]


def _cross_validated(windows: Windows, folds: list[Pairs], params: ModelParams) -> tuple[Tensor, list[Tensor]]:
    """Return the weights of the best choice from all the folds, and from all but each one."""
    moments, count = [_moments(windows, fold, params) for fold in folds], sum(len(fold[0]) for fold in folds)
    gram, cross = (torch.stack(parts).sum(0) for parts in zip(*moments, strict=True))
    mean, last = torch.zeros_like(cross), torch.zeros_like(cross)
    last[-1] = 1
    choices = [(prior, penalty) for prior in (mean, last) for penalty in PENALTIES]
    errors, without = torch.zeros(len(choices), dtype=gram.dtype), []
    for held_gram, held_cross in moments:
        solutions = _solutions(gram - held_gram, cross - held_cross, choices, count)
        errors += torch.stack([(weights * (held_gram @ weights - 2 * held_cross)).sum() for weights in solutions])
        without.append([weights.T.float() for weights in solutions])
    best = int(errors.argmin())
    return _solutions(gram, cross, [choices[best]], count)[0].T.float(), [fits[best] for fits in without]


def _moments(windows: Windows, pairs: Pairs, params: ModelParams) -> tuple[Tensor, Tensor]:
    gram = torch.zeros(windows.lookback, windows.lookback, dtype=torch.float64)
    cross = gram.new_zeros(windows.lookback, windows.horizon)
    for chunk in _chunks(pairs):
        batch = windows.batch(*chunk, far=False)
        past = normalise(batch.past, batch, params)
        # A wild window counts by its spread, not its variance, so that a few of them do not decide the fit.
        scale = past.spread / (past.spread + CALM_SPREAD).sqrt()
        inputs, labels = past.values * scale, past.apply(windows.labels(*chunk)) * scale
        if (held_out := torch.tensor(windows.is_held_out(chunk[0]))).any():
            # Few windows of a short series reach the far steps. Seasonal smoothing stands in for the rest.
            assumed = 0 if past.differenced else inputs @ _smoothing(windows).T
            labels = torch.where(held_out, assumed, labels)
        # Each window counts by the share of its labels that exist, and those stand in for the rest.
        gram += (inputs * labels.isfinite().float().mean(1, keepdim=True)).T @ inputs
        cross += inputs.T @ labels.nan_to_num()
    return gram, cross


def _solutions(gram: Tensor, cross: Tensor, choices: list[tuple[Tensor, float]], windows: int) -> list[Tensor]:
    """Solve for each choice. A weight's penalty grows with its lag, so a needlessly long look-back costs little."""
    freedom = torch.arange(len(gram), 0, -1, dtype=gram.dtype).rsqrt()[:, None]
    strengths, directions = torch.linalg.eigh(gram * freedom * freedom.T)
    directions, solutions = freedom * directions, []
    for prior, penalty in choices:
        # The second term matters where windows are few beside the number of weights.
        weight = gram.diagonal().mean() * (penalty + 2 / windows) + 1e-9
        solutions.append(
            prior + directions / (strengths.clamp(min=0) + weight) @ (directions.T @ (cross - gram @ prior))
        )
    return solutions
