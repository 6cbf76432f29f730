"""The cycles that the training rows show, from their autocorrelation."""

import numpy as np
import pandas as pd

from tkcast.data.features.decompose import trailing_mean
from tkcast.data.series.calendar import local_times
from tkcast.data.series.panel import Panel

# Cycles are found from a sample of this size, for speed.
MOST_SERIES, MOST_TARGETS, MOST_ROWS = 64, 32, 100_000
# The correlations above which a lag counts as a cycle, and a series as repeating yearly.
WEAKEST_PEAK, WEAKEST_YEARLY = 0.1, 0.5
# Lags are searched up to this one or the longest cycle, and not at all if the rows allow fewer than the second.
LAGS_SEARCHED, FEWEST_LAGS = 200, 4
# A peak is the highest within 1/8 of its lag. A multiple of a shorter one must beat it by the margin, or is an echo.
PEAK_WIDTH_DIVISOR, ECHO_MARGIN = 8, 0.02
# The months that must have a counterpart a year before.
FEWEST_MONTHS = 6


def autocorrelation(training: Panel, values: np.ndarray, longest: int) -> np.ndarray:
    """Compute lags 0 to `longest` of the detrended values, averaged over the longest series and the first targets."""
    values = values[:, :MOST_TARGETS]
    detrended = np.nan_to_num(values - trailing_mean(training, values, longest))
    curves = []
    for series in np.argsort(-training.lengths, kind="stable")[:MOST_SERIES]:
        rows = detrended[training.first_rows[series] : training.first_rows[series] + training.lengths[series]][
            -MOST_ROWS:
        ]
        if len(rows) > longest:
            spectrum = np.fft.rfft(rows - rows.mean(axis=0), 2 * len(rows), axis=0)
            covariance = np.fft.irfft(np.abs(spectrum) ** 2, axis=0)[: longest + 1]
            covariance /= (len(rows) - np.arange(longest + 1))[:, None]
            curves += [curve / curve[0] for curve in covariance.T if curve[0] > 0]
    return np.mean(curves, axis=0) if curves else np.zeros(longest + 1)


def autocorrelation_peaks(training: Panel, values: np.ndarray, most: int = 4) -> list[int]:
    """Find the lags at which the series resembles itself, strongest first, without mere echoes of a shorter one."""
    longest = int(min(max([*training.grid.periods, LAGS_SEARCHED]) + 2, training.lengths.max() // 3))
    if longest < FEWEST_LAGS:
        return []
    curve = autocorrelation(training, values, longest)
    peaks: list[int] = []
    for lag in range(2, longest):
        prominence = curve[lag] - curve[lag // 2 : lag].min()
        width = max(lag // PEAK_WIDTH_DIVISOR, 1)
        summit = curve[lag] >= curve[lag - width : lag + width + 1].max()
        echo = any(lag % peak in (0, 1, peak - 1) and curve[lag] < curve[peak] + ECHO_MARGIN for peak in peaks)
        natural = lag in training.grid.periods
        if summit and min(curve[lag], prominence) > WEAKEST_PEAK and (natural or not echo):
            peaks.append(lag)
    return sorted(peaks, key=lambda lag: -curve[lag])[:most]


def repeats_yearly(training: Panel) -> bool:
    """Tell whether each month's change in level resembles that of a year before."""
    times = local_times(training)
    months = pd.DataFrame(training.targets[:, :MOST_TARGETS]).groupby(
        [training.series_of_row, 12 * times.year + times.month]
    )
    changes = months.mean().groupby(level=0).diff()
    changes = changes / changes.groupby(level=0).transform("std").replace(0, np.nan)
    now, before = changes.stack(), changes.groupby(level=0).shift(12).stack()
    return bool((now * before).count() >= FEWEST_MONTHS and now.corr(before) > WEAKEST_YEARLY)
