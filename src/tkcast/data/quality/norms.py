"""How each series and target behaves in the training rows. Faults are readings that depart from it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tkcast.data.quality.readings import Readings, quantile_by_pair
from tkcast.data.quality.value_range import real_range
from tkcast.data.series.panel import Panel
from tkcast.stored import Array, Stored

# Equal readings in a row are stuck from this many on, and from this many times the usual longest run.
FEWEST_STUCK, TIMES_THE_USUAL_RUN = 5, 3
# The usual longest run is one that this many reach, so that a stuck week or two do not set it.
RUNS_FOR_A_HABIT = 3
# Humidity rests at 100% for as long as the fog lasts.
DAYS_AT_A_LIMIT = 2
# A series that repeats its last value this often, as a tariff does, is never stuck.
MOST_REPEATS = 0.4
# The mean step over the standard deviation is 1.13 for white noise, and about 0.3 for a daily curve.
NOISY, TIMES_AS_NOISY = 0.8, 2.2
# Noise is judged only with this many steps a day and this many days, and anything only with this many readings.
SHORTEST_DAY, FEWEST_DAYS, FEWEST_READINGS = 12, 8, 12
# The quantiles that stand for a large change between readings, a rough day and a quiet day.
JUMP_QUANTILE, ROUGH_QUANTILE, QUIET_QUANTILE = 0.9, 0.8, 0.2


class Norms(Stored):
    """The usual behaviour of the readings, in arrays [series, target]. A limit of 0 means that there is none."""

    low: Array
    high: Array
    """The range of the values that are not set apart from the rest. Both 0 where there are too few to tell."""
    repeats: Array
    """The share of values other than 0 that equal the one before."""
    usual: Array
    """The median size of a value."""
    jump: Array
    """A large change from one reading to the next."""
    stuck: Array
    stuck_at_a_limit: Array
    """The shortest run of equal readings that is a fault: within the range, and at 0 or either end of it."""
    quiet: Array
    rough: Array
    """A day is noise if it varies more than the first, and is rougher than the second."""


@dataclass(frozen=True)
class Days:
    """Figures for each day of each series and target that has most of its readings."""

    of_reading: np.ndarray
    pairs: np.ndarray
    number: np.ndarray
    spread: np.ndarray
    roughness: np.ndarray

    @classmethod
    def of(cls, readings: Readings, panel: Panel) -> "Days":
        length = panel.grid.steps_a_day
        number = panel.positions[readings.rows] // length
        begins = readings.is_first | (number != np.roll(number, 1))
        day = np.cumsum(begins) - 1
        count = np.bincount(day)
        centred = readings.values - (np.bincount(day, readings.values) / count)[day]
        spread = np.sqrt(np.bincount(day, centred**2) / count)
        spread[(2 * count <= length) | (spread == 0)] = np.nan
        steps = np.bincount(day, np.where(begins, 0, np.abs(readings.values - readings.previous)))
        return cls(day, readings.pairs[begins], number[begins], spread, steps / np.maximum(count - 1, 1) / spread)


def fit_norms(training: Panel) -> Norms:
    every = Readings.of(training)
    low, high, repeats = real_range(every, training)
    readings = every.where((every.values >= every.own(low)) & (every.values <= every.own(high)))
    enough = readings.reduced(np.add, np.ones(len(readings.values))) >= FEWEST_READINGS
    at_a_limit = is_at_a_limit(readings, low, high)
    figures = {
        "low": low,
        "high": high,
        "repeats": repeats,
        "usual": readings.quantile(np.abs(readings.values), 0.5),
        "jump": 2 * readings.quantile(np.abs(readings.values - readings.previous), JUMP_QUANTILE),
        "stuck": _stuck_from(readings, ~at_a_limit, 0),
        "stuck_at_a_limit": _stuck_from(readings, at_a_limit, DAYS_AT_A_LIMIT * training.grid.steps_a_day),
        **_noise_limits(readings, training),
    }
    return Norms(**{name: np.nan_to_num(np.where(enough, own, 0)) for name, own in figures.items()})


def is_at_a_limit(readings: Readings, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Mark the readings that are 0 or at either end of their range."""
    return (readings.values == 0) | (readings.values == readings.own(low)) | (readings.values >= readings.own(high))


def _stuck_from(readings: Readings, counted: np.ndarray, least: int) -> np.ndarray:
    """Return the shortest run of `counted` values that is a fault; no less than `least` where runs are a habit."""
    repeats = (readings.values == readings.previous) & counted
    first, last = readings.runs(~repeats)
    ends = np.flatnonzero(repeats & (last == np.arange(len(last))))
    runs = pd.DataFrame({"pair": readings.pairs[ends], "length": (last - first + 1)[ends]})
    habitual = runs.sort_values("length", ascending=False).groupby("pair").nth(RUNS_FOR_A_HABIT - 1)
    usual = np.ones(readings.shape)
    usual.ravel()[habitual["pair"]] = np.maximum(habitual["length"], least / TIMES_THE_USUAL_RUN)
    resting = repeats | ((readings.values == readings.previous) & (readings.values != 0))
    share = readings.share(resting)
    return np.where(share < MOST_REPEATS, np.maximum(TIMES_THE_USUAL_RUN * usual, FEWEST_STUCK), 0)


def _noise_limits(readings: Readings, training: Panel) -> dict[str, np.ndarray]:
    """Fit the limits `quiet` and `rough`. Only within a day can a smooth shape be counted on."""
    if training.grid.steps_a_day < SHORTEST_DAY or not len(readings.values):
        return {"quiet": np.zeros(readings.shape), "rough": np.zeros(readings.shape)}
    days = Days.of(readings, training)
    count = np.bincount(days.pairs, ~np.isnan(days.spread), np.prod(readings.shape)).reshape(readings.shape)
    rough = TIMES_AS_NOISY * quantile_by_pair(days.roughness, days.pairs, readings.shape, ROUGH_QUANTILE)
    return {
        "quiet": quantile_by_pair(days.spread, days.pairs, readings.shape, QUIET_QUANTILE) / 2,
        "rough": np.where(count >= FEWEST_DAYS, np.maximum(rough, NOISY), 0),
    }
