"""The range of a series' real values, in training rows that may hold codes and garbage too."""

import numpy as np

from tkcast.data.quality.peaks import are_real_peaks
from tkcast.data.quality.readings import Readings
from tkcast.data.reading.placeholders import TIMES_THE_LARGEST, is_code
from tkcast.data.series.panel import Panel

# A value belongs to a series' range if it lies within this many times that range, or its size, of one that does.
REACH = 3
# A series that repeats its last value less often than this measures something, and hits no value again by chance.
MEASURED_REPEATS = 0.1
# Repeats that are assumed beforehand, since a few values that differ prove nothing.
PRIOR_REPEATS = 2
# An extreme value that comes this many times is taken for a code.
FEWEST_FOR_A_CODE = 3
# One exact value is a state of the series, not a code, if it mostly stood at the same point of the cycle before.
IN_PHASE = 0.8
# Values set apart are a second mode, as of a machine that runs now and then, from this many spells and this share on.
FEWEST_SPELLS, LEAST_SHARE = 5, 0.02
# Above this share, one exact value recurs in the calendar by chance.
RARE = 0.05


def real_range(readings: Readings, training: Panel) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Find the lowest and highest real value, and how often a value repeats the last, each as [series, target]."""
    values, coded = readings.values, is_code(readings.values)
    lone = _lone_values(readings, np.where(coded, np.nan, values))
    plain = readings.where(~coded & ~lone)
    amounts = plain.where(plain.values != 0)
    same, count = (amounts.reduced(np.add, v) for v in (1.0 * (amounts.values == amounts.previous), amounts.values**0))
    repeats = np.nan_to_num((same + PRIOR_REPEATS) / (count + PRIOR_REPEATS), nan=1)
    low, high = _grown_range(plain)
    # Among prices or counts, 999 is a value like any other.
    ordinary = (coded | lone) & (values > 0) & readings.own(repeats >= MEASURED_REPEATS)
    ordinary &= values <= TIMES_THE_LARGEST * readings.own(high)
    above = (values > readings.own(high)) & ~coded & ~ordinary
    real = ordinary | _recurring(readings, training, above, lone) if above.any() else ordinary
    if real.any():
        real_values = np.where(real, values, np.nan)
        low, high = (
            np.fmin(low, readings.reduced(np.fmin, real_values)),
            np.fmax(high, readings.reduced(np.fmax, real_values)),
        )
    return low, high, repeats


def _lone_values(readings: Readings, values: np.ndarray) -> np.ndarray:
    """Mark the highest or a negative lowest value, where it comes again and again and lies far from the others."""
    top, bottom = (readings.own(readings.reduced(how, values)) for how in (np.fmax, np.fmin))
    rest = np.where((values == top) | (values == bottom), np.nan, values)
    high, low = (readings.own(readings.reduced(how, rest)) for how in (np.fmax, np.fmin))
    lone = np.zeros(len(values), bool)
    above = (values == top) & (top > 2 * high - low)
    below = (values == bottom) & (bottom < 0) & ((bottom < 2 * low - high) | (low >= 0))
    for apart in (above & (high > low), below & (high > low)):
        if apart.any():
            lone |= apart & readings.own(readings.reduced(np.add, apart * 1.0) >= FEWEST_FOR_A_CODE)
    return lone


def _grown_range(readings: Readings) -> tuple[np.ndarray, np.ndarray]:
    """Grow the quartiles outwards for as long as further values lie within reach."""
    values = readings.values
    low, high = (np.nan_to_num(readings.quantile(np.where(values == 0, np.nan, values), q)) for q in (0.25, 0.75))
    while True:
        reach = REACH * np.maximum(high - low, np.maximum(np.abs(low), np.abs(high)))
        near = np.where((values >= readings.own(low - reach)) & (values <= readings.own(high + reach)), values, np.nan)
        wider = np.fmin(low, readings.reduced(np.fmin, near)), np.fmax(high, readings.reduced(np.fmax, near))
        if np.array_equal(wider, (low, high)):
            return low, high
        low, high = wider


def _recurring(readings: Readings, training: Panel, above: np.ndarray, lone: np.ndarray) -> np.ndarray:
    """Mark the readings `above` the range that are real all the same: peaks of the calendar, or a second mode."""
    first = readings.runs(above != np.roll(above, 1))[0]
    starts = np.flatnonzero(above & (first == np.arange(len(first))))
    heights, is_peak = (readings.values - readings.previous)[starts], np.zeros(len(first), bool)
    is_peak[starts] = are_real_peaks(
        training, readings.rows[starts], readings.targets[starts], heights, np.iinfo(np.int64).max
    )
    spells = readings.own(readings.reduced(np.add, (above & (first == np.arange(len(first)))) * 1.0))
    share, count = readings.own(readings.share(above)), readings.own(readings.reduced(np.add, above * 1.0))
    is_mode = (spells >= FEWEST_SPELLS) & (share >= LEAST_SHARE) & (count >= 2 * spells)
    in_phase = np.zeros(len(first), bool)
    for period in training.grid.periods:
        again = training.shifted(training.targets, period)[readings.rows, readings.targets] == readings.values
        in_phase |= readings.own(readings.reduced(np.add, (again & lone) * 1.0)) >= IN_PHASE * count
    is_habit = (share < RARE) & (2 * readings.own(readings.reduced(np.add, is_peak * 1.0)) > spells)
    return above & np.where(lone, in_phase | is_habit, is_peak[first] | is_mode)
