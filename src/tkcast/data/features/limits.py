"""What a forecast is held to, whichever contender made it: a floor of 0, a constant, or 0 while closed."""

from typing import TYPE_CHECKING

import numpy as np

from tkcast.data.features.closures import have_stopped
from tkcast.data.time_grid.grid import DAY
from tkcast.last_answer import keeps_last_answer

if TYPE_CHECKING:
    from tkcast.data.features.windows import Windows

# Equal values that a look-back needs before its forecast is held at that constant.
FEWEST_FOR_A_CONSTANT = 3
# An hour below this share of the busiest hour's mean may be closed.
CLOSED_SHARE = 0.05
# A flag for closed holds for a series unless it sold on more than one in this many such steps of its look-back.
STRAY_ONE_IN = 4


@keeps_last_answer
def limits_of(windows: "Windows", origins: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the lowest and the highest that a forecast may be: [B, 1] each, or [B, H] if there are closures."""
    series, recent = windows.panel.series_of_row[origins], windows.recent(origins, targets)
    lowest, highest = np.fmin.reduce(recent, axis=1), np.fmax.reduce(recent, axis=1)
    floor = np.where((windows.scaler.floor_at_zero[series, targets] > 0) & ~(lowest < 0), 0, -np.inf)
    # A network can learn nothing from a target that has never moved.
    constant = (windows.scaler.spread[series, targets] == 0) & (lowest == highest)
    constant &= (~np.isnan(recent)).sum(axis=1) >= min(FEWEST_FOR_A_CONSTANT, windows.lookback)
    floor, ceiling = np.where(constant, lowest, floor)[:, None], np.where(constant, lowest, np.inf)[:, None]
    if not windows.preparation.encoding.closures:
        return floor, ceiling
    # A series that has lately sold under the flag is not held to it.
    behind = origins[:, None] - np.arange(windows.lookback), targets[:, None]
    flagged, closed = windows.flagged[behind] & ~np.isnan(windows.recorded.targets[behind]), windows.closed[behind]
    obeys = (flagged & ~closed).sum(axis=1, keepdims=True) <= closed.sum(axis=1, keepdims=True) // STRAY_ONE_IN
    closed_ahead = windows.flagged[windows.forecast_rows(origins), targets[:, None]] & obeys
    return np.where(closed_ahead, 0, floor), np.where(closed_ahead, 0, ceiling)


def is_closed(windows: "Windows", origins: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Mark the steps [B, H] that are forecast as 0: closed hours, and all those of an item that has stopped."""
    baseline = windows.baseline[windows.forecast_rows(origins), targets[:, None]]
    return _is_closed_hour(windows, origins, targets, baseline) | is_dormant(windows, origins, targets)[:, None]


@keeps_last_answer
def is_dormant(windows: "Windows", origins: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Mark the windows [B] of items that have stopped selling, or have yet to begin."""
    # Within a day, a known column may well tell when a dry spell or a shutdown ends.
    if windows.past.length <= windows.lookback or (windows.panel.grid.step < DAY and windows.panel.columns.known):
        return np.zeros(len(origins), bool)
    never_negative = windows.scaler.floor_at_zero[windows.panel.series_of_row[origins], targets] > 0
    return have_stopped(windows.past, origins, targets, windows.lookback) & never_negative


def _is_closed_hour(windows: "Windows", origins: np.ndarray, targets: np.ndarray, baseline: np.ndarray) -> np.ndarray:
    """Mark the hours [B, H] in which a shop hardly ever sold in training, and did not in the latest week either."""
    if not windows.panel.holds_transactions or windows.panel.grid.step >= DAY or not windows.panel.grid.periods:
        return np.zeros(baseline.shape, bool)
    series, week = windows.panel.series_of_row[origins], windows.panel.grid.periods[-1]
    busiest = (windows.scaler.centre + windows.decomposition.profile.max(axis=1))[series, targets, None]
    rows = origins[:, None] + 1 - week + np.arange(windows.gap, windows.lead) % week
    unsold = windows.recorded.targets[rows, targets[:, None]] == 0
    return unsold & (baseline < CLOSED_SHARE * busiest) & (limits_of(windows, origins, targets)[0] == 0)
