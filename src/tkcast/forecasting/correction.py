"""A recursive ridge regression from a model's recent residuals to those of its next forecast.

It is run afresh for each forecast, on the model's own residuals from the same time of earlier days. So it keeps no
state that could be lost, and never corrects a new champion for the faults of the last.
Shapes: P pairs of series and target, K origins a day apart with the present one last, H steps.
"""

import warnings

import numpy as np
import pandas as pd

from tkcast.data.observations import with_targets
from tkcast.data.series.panel import Panel
from tkcast.data.time_grid.cadence import WEEK
from tkcast.models.fitted import FittedModel, in_chunks
from tkcast.significance import FEWEST_DAYS, chance_difference

DAYS, JUDGED_DAYS, FEATURE_WEEKS = 8 * WEEK, 3 * WEEK, 4
FORGETTING, PENALTY_DAYS = 0.98, 4
LEAST_GAIN = 0.03
# In median absolute residuals: where a label starts to count less, and the most that an input counts for.
ORDINARY, WILDEST = 1.5, 12


def corrections(table: pd.DataFrame, model: FittedModel, panel: Panel, day: int) -> np.ndarray:
    """What to add to each row of a forecast table: 0 unless correcting has lately helped beyond noise."""
    now = int(panel.grid.positions(pd.DatetimeIndex(table["origin"])).max())
    # On the rows that the networks were trained on, residuals flatter them and show nothing of whether this helps.
    unseen_days = (now + 1 - model.preparation.fitted_until) // day
    if unseen_days < FEWEST_DAYS or panel.end.max() <= now - DAYS * day:
        return np.zeros(len(table))
    panel, window = with_targets(panel)[0], model.params.window
    steps = np.arange(window.gap + 1, window.lead + 1)
    residuals = _residuals(model, panel, now - day * np.arange(DAYS, -1, -1))
    expected = next_residuals(residuals, -(-steps // day), min(unseen_days, JUDGED_DAYS))
    index = pd.MultiIndex.from_product([panel.series, panel.columns.target, steps])
    added = pd.Series(expected.ravel(), index).reindex(pd.MultiIndex.from_frame(table[["series", "target", "step"]]))
    return np.where(table["origin"] == table["origin"].max(), added.fillna(0), 0)


def next_residuals(residuals: np.ndarray, delays: np.ndarray, judged_days: int) -> np.ndarray:
    """[P, K, H] to [P, H]: those expected of the last origin, or zeros while the regression does not help."""
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        unit = np.nanmedian(np.abs(residuals), axis=(1, 2), keepdims=True)
        scaled = residuals / np.where(unit > 0, unit, np.nan)
        predicted = predict_recursively(scaled, delays)
        errors = np.nanmean(np.abs([scaled, scaled - predicted]).clip(max=WILDEST), axis=(1, 3))
    before, after = errors[:, -judged_days - 1 :][:, ~np.isnan(errors[0, -judged_days - 1 :])]
    gains = before - after
    helps = len(gains) >= FEWEST_DAYS and gains.mean() > max(chance_difference(gains), LEAST_GAIN * before.mean())
    return np.nan_to_num(predicted[:, -1] * unit[:, 0]) * helps


def _residuals(model: FittedModel, panel: Panel, origins: np.ndarray) -> np.ndarray:
    """[P, K, H], from the grid positions `origins`; NaN where the label has not come."""
    windows, (first, stop) = model.windows(panel, panel.end), panel.observed_span
    series, place = np.nonzero((origins[:-1] >= first[:, None]) & (origins[:-1] < stop[:, None]))
    residuals = np.full((len(first), windows.sizes.targets, len(origins), windows.horizon), np.nan)
    padded = windows.panel
    for rows, targets in in_chunks(padded.rows(series, origins[place]), windows):
        cell = padded.series_of_row[rows], targets, np.searchsorted(origins, padded.positions[rows])
        residuals[cell] = windows.actual(rows, targets) - model.forecast_as_issued(windows, rows, targets)
    return residuals.reshape(-1, len(origins), windows.horizon)


def predict_recursively(residuals: np.ndarray, delays: np.ndarray) -> np.ndarray:
    """Each origin's residuals [P, K, H] from those known by then. Step h's label comes `delays[h]` origins later."""
    features = np.nan_to_num(_features(residuals.clip(-WILDEST, WILDEST), delays))
    size, steps = features.shape[-1], np.arange(len(delays))
    gram, cross, predicted = np.zeros((size, size)), np.zeros(size), np.zeros_like(residuals)
    for now in range(residuals.shape[1]):
        arrived = slice(None), (now - delays)[delays <= now], steps[delays <= now]
        known = ~np.isnan(residuals[arrived])
        gram, cross = FORGETTING * gram, FORGETTING * cross
        if known.any():
            inputs, labels = features[arrived][known], residuals[arrived][known]
            # Huber's weights, and each day the same in all, however many series there are.
            weights = 1 / np.maximum(np.abs(labels - predicted[arrived][known]), ORDINARY) / len(labels)
            gram, cross = gram + inputs.T * weights @ inputs, cross + inputs.T @ (weights * labels)
        predicted[:, now] = features[:, now] @ np.linalg.solve(gram + PENALTY_DAYS * ORDINARY * np.eye(size), cross)
    return predicted


def _features(residuals: np.ndarray, delays: np.ndarray) -> np.ndarray:
    """[P, K, H, feature]: the step's latest residual, its last week's, its same weekday's, and the freshest of all."""

    def lagged(lags: np.ndarray) -> np.ndarray:
        origins = np.arange(residuals.shape[1])[:, None] - lags
        return np.where(origins >= 0, residuals[:, origins.clip(min=0), np.arange(len(lags))], np.nan)

    days = np.stack([lagged(delays + back) for back in range(WEEK)])
    weeks = np.stack([lagged(WEEK * (-(-delays // WEEK) + back)) for back in range(FEATURE_WEEKS)])
    freshest = days[0][..., delays == delays.min()]
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        shared = [np.nanmean(part, axis=2, keepdims=True) for part in (freshest, freshest[..., -2:])]
        medians = np.nanmedian(days, 0), np.nanmedian(weeks, 0)
    return np.stack(np.broadcast_arrays(days[0], weeks[0], *medians, *shared), -1)
