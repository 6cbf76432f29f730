"""Days or weeks of the year on which a series stands far above or below its neighbours, year after year."""

import numpy as np
import pandas as pd

from tkcast.data.features.past import nan_median
from tkcast.data.series.calendar import moving_feasts, special_days
from tkcast.data.series.panel import Panel
from tkcast.data.time_grid.grid import DAY
from tkcast.last_answer import keeps_last_answer

# The peaks that are kept for each series and target, and the years in which each must have shown.
MOST_PEAKS, FEWEST_YEARS = 8, 2
# In robust standard deviations of a value from its neighbours, and the share of the years that must reach that.
LEAST_HEIGHT, SHARE_OF_YEARS = 4, 2 / 3
DEVIATIONS_IN_A_MAD = 1.48
# A quantile of absolute values, and how many standard deviations that is for a normal distribution.
NOISE_QUANTILE, QUANTILE_Z = 0.9, 1.64
# Slots for the days around the feasts that move, above those of any date.
FEAST_SLOTS, FEAST_DAYS, SLOTS = 2000, 3, 3000


def fit_yearly_peaks(training: Panel, values: np.ndarray) -> np.ndarray | None:
    """Fit [series, target, peak, 2]: each peak's day or week of the year, and its height. Spare places are 0."""
    peaks = np.zeros((len(training.series), values.shape[1], MOST_PEAKS, 2))
    grid = training.grid
    if grid.step not in (DAY, 7 * DAY) or grid.numbered or training.lengths.max(initial=0) * grid.step <= 365 * DAY:
        return None
    # The same weekday of the weeks around. The median passes over one that is a peak itself.
    week = grid.periods[0] if grid.step == DAY else 1
    around = np.stack([training.shifted(values, week * n) for n in (-2, -1, 1, 2)], -1)
    excess = values - nan_median(around)
    if grid.step == DAY:
        excess[special_days(training)] = np.nan  # the network learns those from their column
    median, high = training.quantiles(np.abs(excess), 0.5, NOISE_QUANTILE)
    # Most days of a slow seller equal their neighbours, which says nothing of its noise.
    noise = np.maximum(DEVIATIONS_IN_A_MAD * median, high / QUANTILE_Z)
    beyond = np.sign(excess) * (
        np.abs(excess) > LEAST_HEIGHT * np.where(noise > 0, noise, np.inf)[training.series_of_row]
    )
    calendars = _slots(training)
    found = _recurring_heights(training, excess, beyond, calendars[0])
    # A day that its feast explains says nothing of its date.
    rows = np.flatnonzero(calendars[0])
    for target, own in found.groupby(level=2):
        keys = own.index.get_level_values(0) * SLOTS + own.index.get_level_values(1)
        beyond[rows[np.isin(training.series_of_row[rows] * SLOTS + calendars[0][rows], keys)], target] = np.nan
    found = pd.concat([found, _recurring_heights(training, excess, beyond, calendars[1])])
    found = found.sort_values(key=np.abs, ascending=False).groupby(level=[0, 2]).head(MOST_PEAKS)
    series, slots, targets = (found.index.get_level_values(level).to_numpy() for level in range(3))
    places = found.groupby(level=[0, 2]).cumcount().to_numpy()
    peaks[series, targets, places] = np.column_stack([slots, found])
    return peaks if len(found) else None


def _recurring_heights(training: Panel, excess: np.ndarray, beyond: np.ndarray, slots: np.ndarray) -> pd.Series:
    """Return the median excess by series, slot and target, where most years lie `beyond` the noise on one side."""
    # Few slots have stood out often enough to be worth grouping.
    cells = training.series_of_row * SLOTS + slots
    stood_out, counts = np.unique(cells[(np.abs(beyond) > 0).any(axis=1) & (slots > 0)], return_counts=True)
    rows = np.flatnonzero(pd.Series(cells).isin(stood_out[counts >= FEWEST_YEARS]))
    keys = [training.series_of_row[rows], slots[rows]]
    votes, heights = pd.DataFrame(beyond[rows]).groupby(keys), pd.DataFrame(excess[rows]).groupby(keys).median()
    agreeing = votes.sum().abs()
    return heights[(agreeing >= FEWEST_YEARS) & (agreeing >= SHARE_OF_YEARS * votes.count())].stack().dropna()


def yearly_heights(panel: Panel, peaks: np.ndarray) -> np.ndarray:
    """Return what the `peaks` add to each value [row, target]."""
    heights, slots = np.zeros((len(panel.values), peaks.shape[1])), _slots(panel)
    for own in (own for own in np.moveaxis(peaks, 2, 0) if own.any()):
        rows = panel.rows_from(panel.first, panel.lengths * own.any(axis=(1, 2)))
        each = own[panel.series_of_row[rows]]
        heights[rows] += np.where((each[..., 0] == slots[:, rows, None]).any(axis=0), each[..., 1], 0)
    return heights


@keeps_last_answer
def _slots(panel: Panel) -> np.ndarray:
    """Return each row's slots [2, row]: its place beside a moving feast, or 0, and its date or week of the year."""
    positions, rows = panel.distinct_positions
    times, is_daily = panel.grid.beginnings(positions).normalize(), panel.grid.step == DAY
    years, moving = np.unique(times.year, return_inverse=True), np.zeros(len(times), int)
    for number, feasts in enumerate(zip(*map(moving_feasts, years[0]), strict=True)):
        apart = (times - pd.DatetimeIndex(feasts)[years[1]]).days.to_numpy() // (1 if is_daily else 7)
        near = np.abs(apart) <= FEAST_DAYS if is_daily else np.isin(apart, (-1, 0))
        moving[near] = FEAST_SLOTS + 100 * number + apart[near]
    fixed = (100 * times.month + times.day if is_daily else times.isocalendar().week).to_numpy(int)
    return np.stack([moving, fixed]).astype(np.int16).take(rows, axis=1)
