"""Moving the series' means towards a forecast of their grand total, which may show a trend that noise hides in each.

Every mean is scaled alike, so totals at any level still equal the sums of their parts. The quantiles stay as they are.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from tkcast.data.features.past import nan_mean
from tkcast.data.features.windows import Windows
from tkcast.models.intervals import Band
from tkcast.models.statistical.seasons import LONGEST_CYCLE, cycle_of, latest_cycles, without_cycle
from tkcast.models.statistical.smoothing import ETS, Theta

# The weights that the total's own forecast may get. A larger one must save this share of the error of a smaller one.
WEIGHTS, LEAST_GAIN = (0, 0.5, 0.9), 0.03
# With fewer series, or a smaller share of the model's, their total is another than the one that was validated.
FEWEST_SERIES, LEAST_SHARE = 8, 0.5
# No mean is multiplied or divided by more than this.
LARGEST_FACTOR = 2


def choose_weight(windows: Windows, origins: np.ndarray, targets: np.ndarray, band: Band) -> float:
    """Choose the weight under which the totals of these forecasts come nearest to the actual ones."""
    # The total's own forecast knows no promotion or holiday, and would undo part of their effect.
    if windows.references.regression or cycle_of(windows) > LONGEST_CYCLE or not windows.preparation.summed:
        return 0.0
    actual, factors = windows.actual(origins, targets), _factors(windows, origins, targets, band)
    keys, errors = [windows.panel.positions[origins], targets], list[float]()
    for weight in WEIGHTS:
        missed = pd.DataFrame(band.mean * factors**weight - actual).groupby(keys).sum()
        errors.append(missed.abs().sum(axis=None) * (1 + LEAST_GAIN) ** len(errors))
    return WEIGHTS[int(np.argmin(errors))]


def reconciled(
    windows: Windows, origins: np.ndarray, targets: np.ndarray, band: Band, weight: float, series: int
) -> Band:
    """Reconcile the forecasts from each time, which must all be there. The model was fitted on that many `series`."""
    if not weight:
        return band
    factors = _factors(windows, origins, targets, band, max(FEWEST_SERIES, LEAST_SHARE * series))
    return replace(band, lift=band.lift + band.mean * (factors**weight - 1))


def _factors(
    windows: Windows, origins: np.ndarray, targets: np.ndarray, band: Band, fewest: float = FEWEST_SERIES
) -> np.ndarray:
    """Return the total's own forecast over the sum of the means [window, step], or 1 where it has none."""
    factors, means = np.ones(band.forecast.shape), band.mean
    for (_, target), own in pd.Series(origins).groupby([windows.panel.positions[origins], targets]).indices.items():
        if len(own) < fewest or windows.panel.columns.target[target] not in windows.preparation.summed:
            continue
        values = latest_cycles(windows, origins[own], targets[own], spikes=True)
        # Where some series have no value, the others stand for them.
        levels = np.nan_to_num(nan_mean(values))
        covered = levels @ ~np.isnan(values)
        total = (
            np.nansum(values, axis=0) * levels.sum() / np.where(covered > LEAST_SHARE * levels.sum(), covered, np.nan)
        )
        adjusted = without_cycle(total[None], cycle_of(windows), windows.steps)
        forecast = np.mean([kind.extend(adjusted, windows.steps)[0] for kind in (ETS, Theta)], axis=0)
        forecast += windows.past.peaks_ahead(origins[own], targets[own], windows.steps[None]).sum(0)
        ratio = forecast / np.where((parts := means[own].sum(0)) > 0, parts, np.nan)
        factors[own] = np.nan_to_num(ratio, nan=1).clip(1 / LARGEST_FACTOR, LARGEST_FACTOR)
    # A constant is no guess.
    return np.where((band.above == 0) & (band.forecast > 0), 1, factors)
