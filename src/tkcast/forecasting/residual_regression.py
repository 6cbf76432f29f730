"""A recursive ridge regression from a model's recent residuals to those of its next forecast.

Shapes: N separate regressions, P pairs of series and target, K origins a day apart with the present one last, H steps.
"""

import itertools
import warnings

import numpy as np

from tkcast.data.time_grid.cadence import WEEK
from tkcast.significance import FEWEST_DAYS, chance_difference

# The same weekday's residual is the median of this many weeks.
FEATURE_WEEKS = 4
# Each day counts this much less than the next. The penalty is worth this many ordinary days without any effect.
FORGETTING, PENALTY_DAYS = 0.98, 4
# A smaller share of the error is not worth the risk.
LEAST_GAIN = 0.03
# A sample is noisier than the whole, so it need show only this share of that gain.
SCREENING_SHARE = 0.5
# In median absolute residuals: where a label starts to count less, and the most that an input counts for.
ORDINARY, WILDEST = 1.5, 12


def next_residuals(
    residuals: np.ndarray, delays: np.ndarray, judged_days: np.ndarray, *, screening: bool = False
) -> np.ndarray:
    """Predict the last day's residuals [N, P, H] from [N, P, K, H]. They are 0 unless that has lately helped."""
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        unit = np.nanmedian(np.abs(residuals), axis=(2, 3), keepdims=True)
        scaled = residuals / np.where(unit > 0, unit, np.nan)
        predicted = predict_recursively(scaled, delays)
        errors = np.nanmean(np.abs([scaled, scaled - predicted]).clip(max=WILDEST), axis=(2, 4))
    helps = [_helps(*errors[:, n, -days - 1 :], screening=screening) for n, days in enumerate(judged_days)]
    return np.nan_to_num(predicted[:, :, -1] * unit[:, :, 0]) * np.array(helps)[:, None, None]


def predict_recursively(residuals: np.ndarray, delays: np.ndarray) -> np.ndarray:
    """Predict each day's residuals [N, P, K, H] from those known by then. Step h's comes `delays[h]` days later."""
    features = _features(residuals.clip(-WILDEST, WILDEST), delays)
    features[np.isnan(features)] = 0
    count, size, steps = len(features), features.shape[-1], np.arange(len(delays))
    gram, cross, predicted = np.zeros((count, size, size)), np.zeros((count, size, 1)), np.zeros_like(residuals)
    for now in range(residuals.shape[2]):
        arrived = slice(None), slice(None), (now - delays)[delays <= now], steps[delays <= now]
        inputs, labels = features[arrived].reshape(count, -1, size), residuals[arrived].reshape(count, -1, 1)
        known, labels = ~np.isnan(labels), np.nan_to_num(labels)
        # Huber's weights, and each day the same in all, however many series there are.
        weights = known / np.maximum(np.abs(labels - predicted[arrived].reshape(labels.shape)), ORDINARY)
        weighted = (inputs * weights / np.maximum(known.sum(1, keepdims=True), 1)).swapaxes(1, 2)
        gram, cross = FORGETTING * gram + weighted @ inputs, FORGETTING * cross + weighted @ labels
        coefficients = np.linalg.solve(gram + PENALTY_DAYS * ORDINARY * np.eye(size), cross)
        predicted[:, :, now] = (features[:, :, now] @ coefficients[:, None])[..., 0]
    return predicted


def _helps(before: np.ndarray, after: np.ndarray, *, screening: bool) -> bool:
    """Tell whether daily errors fell by more than chance, and by enough to matter."""
    before, gains = before[~np.isnan(before)], (before - after)[~np.isnan(before)]
    if len(gains) < FEWEST_DAYS:
        return False
    least = LEAST_GAIN * before.mean()
    return bool(gains.mean() > (SCREENING_SHARE * least if screening else max(chance_difference(gains), least)))


def _features(residuals: np.ndarray, delays: np.ndarray) -> np.ndarray:
    """Build [N, P, K, H, feature]: the step's latest residual, its last week's, its weekday's, and the freshest."""

    def lagged(lags: np.ndarray) -> np.ndarray:
        origins = np.arange(residuals.shape[2])[:, None] - lags
        return np.where(origins >= 0, residuals[:, :, origins.clip(min=0), np.arange(len(lags))], np.nan)

    days = [lagged(delays + back) for back in range(WEEK)]
    weeks = [lagged(WEEK * (-(-delays // WEEK) + back)) for back in range(FEATURE_WEEKS)]
    freshest = days[0][..., delays == delays.min()]
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        shared = [np.nanmean(part, axis=-1, keepdims=True) for part in (freshest, freshest[..., -2:])]
    return np.stack(np.broadcast_arrays(days[0], weeks[0], _median(days), _median(weeks), *shared), -1)


def _median(arrays: list[np.ndarray]) -> np.ndarray:
    """Take the median across a few arrays, without NaN. Sorting by whole arrays is far quicker than np.nanmedian."""
    ordered, count = list(arrays), sum(~np.isnan(array) for array in arrays)
    for first, second in itertools.combinations(range(len(ordered)), 2):
        # This pair of functions sends NaN to the end.
        ordered[first], ordered[second] = (
            np.fmin(ordered[first], ordered[second]),
            np.maximum(ordered[first], ordered[second]),
        )
    return (np.choose(np.maximum(count - 1, 0) // 2, ordered) + np.choose(count // 2, ordered)) / 2
