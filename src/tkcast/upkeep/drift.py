"""Whether the world has moved away from a model.

Everything is an effect size, set against the same figure over the model's own history. That history holds the
seasons and the autocorrelation, which a p-value on thousands of rows would ignore.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from tkcast.data.series.panel import Panel
from tkcast.data.time_grid.cadence import WEEK
from tkcast.data.time_grid.grid import DAY
from tkcast.forecaster import Forecaster
from tkcast.models.fitted import FittedModel
from tkcast.significance import FEWEST_DAYS
from tkcast.upkeep.daily_errors import by_day, daily_errors, is_several
from tkcast.upkeep.live_data import LiveData

YEAR = 365 * DAY
# An error is drift only if it is this many times the model's worst spell so far.
SPELL_MARGIN = 1.1
# A week is compared with the weeks before it, and that change with those of up to two years of days.
REFERENCE_WEEKS, MOST_HISTORY = 4, 730
# Fewer earlier changes do not show what is usual.
FEWEST_COMPARISONS = 7
# A change must also matter: this share of the column's standard deviation.
LEAST_SHIFT = 0.25
# Of many series, about a quarter must have moved.
SERIES_QUANTILE = 0.75
SHIFTS_NAMED = 5


@dataclass(frozen=True)
class Shift:
    column: str
    what: str
    """`level` or `daily shape`."""
    effect: float
    """The change, in usual changes from one month to the week after it."""


@dataclass(frozen=True)
class Drift:
    error: float | None
    """MAE over the latest week, if the model was not fitted on all but a day or two of it."""
    expected_error: float | None
    error_drifted: bool
    shifts: list[Shift]

    @property
    def found(self) -> bool:
        return self.error_drifted or bool(self.shifts)

    def describe(self) -> str:
        largest = sorted(self.shifts, key=lambda shift: -shift.effect)[:SHIFTS_NAMED]
        causes = [f"the {s.what} of {s.column!r} moved {s.effect:.1f} times as far as usual" for s in largest]
        causes += [f"{more:,} more shifts" for more in [len(self.shifts) - len(largest)] if more]
        if self.error_drifted:
            causes.insert(0, f"the error is {self.error:.5g} where {self.expected_error:.5g} was expected")
        return "; ".join(causes) or "none"


def expected_errors(evaluated: FittedModel, live: LiveData) -> pd.Series:
    """Return the daily errors on the validation and test parts, and on earlier rows up to a year of seasons."""
    split, year = evaluated.split, YEAR // evaluated.preparation.grid.step
    start = min(split.validation, max(split.end - year, split.start + (evaluated.params.window.lookback or 0)))
    return _errors_by_day(evaluated, live, range(start, split.end), evaluated)


Expect = Callable[[FittedModel, LiveData], pd.Series]
"""Gives what `expected_errors` does, perhaps from memory."""


def find_drift(champion: Forecaster, live: LiveData, expect: Expect) -> Drift:
    live = live.settled(champion.deployed)
    return check_drift(champion.deployed, champion.evaluated, expect(champion.evaluated, live), live)


def check_drift(model: FittedModel, evaluated: FittedModel, expected: pd.Series, live: LiveData) -> Drift:
    end, cadence, params = live.end(model), live.cadence(model), live.params
    shifts = [
        shift
        for name in [*model.preparation.columns.target, *model.preparation.columns.covariates]
        for shift in _shifts(live.trusted(model), name, cadence.day, model.fitted_until)
        if shift.effect >= params.drift_shift
    ]
    stretch = range(max(model.fitted_until, end - cadence.holdout), end)
    latest = _errors_by_day(model, live, stretch, evaluated) if stretch else expected[:0]
    unseen = expected[expected.index >= (evaluated.split.validation - evaluated.split.end) // cadence.day]
    usual = float(unseen.mean()) if len(unseen) else None
    if len(latest) < FEWEST_DAYS or usual is None:
        return Drift(None, usual, False, shifts)
    # Errors come in spells, and a hard season's are not drift.
    worst = SPELL_MARGIN * expected.rolling(min(len(latest), len(expected))).mean().max()
    return Drift(float(latest.mean()), usual, bool(latest.mean() > max(params.drift_error * usual, worst)), shifts)


def _errors_by_day(model: FittedModel, live: LiveData, stretch: range, scales: FittedModel) -> pd.Series:
    errors = daily_errors(live, model, stretch)
    # In one model's units, so that the evaluated and the deployed one can be compared.
    known = pd.MultiIndex.from_product([scales.preparation.series, scales.preparation.columns.target])
    if len(errors):
        errors["unit"] = (
            pd.Series(scales.preparation.scaler.yardstick.ravel(), known).reindex(errors.index.droplevel(2)).array
        )
    return by_day(errors.dropna(), scaled=is_several(model))["error"]


def _shifts(panel: Panel, name: str, day: int, fitted_until: int) -> list[Shift]:
    """Compare the mean day of the latest week with that of the four weeks before it."""
    end = int(panel.end.max())
    if name not in panel.values or panel.values[name].dtype != "float64" or end <= fitted_until:
        return []
    effects: dict[str, list[float]] = {"level": [], "daily shape": []}
    column = panel.values[name].to_numpy()
    for start, first, stop in zip(panel.first_rows, panel.first, panel.end, strict=True):
        count = min((stop - first) // day, MOST_HISTORY)
        days = column[start + stop - first - count * day : start + stop - first].reshape(count, day)
        # A flag, such as a holiday, is meant to jump.
        if stop > end - day and count >= (REFERENCE_WEEKS + 1) * WEEK and len(np.unique(days[~np.isnan(days)])) > 2:
            unseen = -(-(stop - fitted_until) // day)
            for what, effect in zip(effects, _effects(days, unseen), strict=True):
                effects[what].append(effect)
    return [Shift(name, what, float(np.quantile(own, SERIES_QUANTILE))) for what, own in effects.items() if own]


def _effects(days: np.ndarray, unseen: int) -> list[float]:
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        weeks = np.nanmean(sliding_window_view(days, WEEK, axis=0), axis=-1)
        before = np.nanmean(sliding_window_view(weeks, (REFERENCE_WEEKS - 1) * WEEK + 1, axis=0)[..., ::WEEK], -1)
        change = weeks[REFERENCE_WEEKS * WEEK :] - before[:-WEEK]
        level = np.nanmean(change, axis=1)
        sizes = np.abs(level), np.sqrt(np.nanmean((change - level[:, None]) ** 2, axis=1))
    return [_effect(size, unseen, np.nanstd(days)) for size in sizes]


def _effect(sizes: np.ndarray, unseen: int, spread: float) -> float:
    past = sizes[: -max(unseen, WEEK)]
    past = past[~np.isnan(past)]
    if len(past) < FEWEST_COMPARISONS or not sizes[-1] > LEAST_SHIFT * spread:
        return 0.0
    # Overlapping weeks are few independent ones, and a few understate the usual change.
    usual = np.sqrt(np.mean(past**2) * (1 + 3 * WEEK / len(past)))
    return float(sizes[-1] / max(usual, 1e-3 * spread))
