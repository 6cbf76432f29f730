"""A target as seasonal profile + trailing trend + residual."""

import numpy as np
import pandas as pd
from pandas.api.indexers import BaseIndexer

from tkcast.config.params import DecomposeParams
from tkcast.data.features.box_cox import box_cox, fit_powers
from tkcast.data.features.yearly_peaks import fit_yearly_peaks, yearly_heights
from tkcast.data.series.panel import Panel
from tkcast.data.time_grid.grid import HOUR
from tkcast.stored import Array, Stored

# A cycle gets a profile only if the rows hold this many of it.
FEWEST_CYCLES = 4
# The share of a longer cycle's shape that must repeat for it to be kept.
LONGER_CYCLE_SIGNAL = 0.8
# In steps: the default trend averages over at most the first, or over the second where there is no cycle.
LONGEST_TREND_CYCLE, TREND_WITHOUT_CYCLE = 96, 4


class Decomposition(Stored):
    moving_average: int
    centred: bool
    powers: Array | None
    """The powers of the Box-Cox transform, if there is one. Everything else is then in transformed units."""
    profile: Array
    """[series, phase, target]: the mean departure from the trend at each point of the longest cycle."""
    peaks: Array | None = None
    """The yearly peaks, if there are any: see `yearly_peaks.py`."""

    def seasonal(self, panel: Panel) -> np.ndarray:
        """Return each row's seasonal part [row, target]: the profile and any yearly peaks."""
        profile = self.profile[panel.series_of_row, panel.grid.clock(panel.positions) % self.profile.shape[1]]
        return profile if self.peaks is None else profile + yearly_heights(panel, self.peaks)

    def plain_peaks(self, panel: Panel) -> np.ndarray | None:
        """Return what the yearly peaks add to each value [row, target], if there are any in original units."""
        return None if self.peaks is None or self.powers is not None else yearly_heights(panel, self.peaks)

    def transformed(self, panel: Panel, values: np.ndarray) -> np.ndarray:
        """Apply the Box-Cox transform, if there is one."""
        return values if self.powers is None else box_cox(values, self.powers[panel.series_of_row])

    def components(self, panel: Panel, values: np.ndarray) -> dict[str, np.ndarray]:
        """Split the values into their seasonal part, trend and residual."""
        seasonal, values = self.seasonal(panel), self.transformed(panel, values)
        trend = trailing_mean(panel, values - seasonal, self.moving_average)
        return {"seasonal": seasonal, "trend": trend, "residual": values - seasonal - trend}


def fit_decomposition(
    training: Panel, values: np.ndarray, params: DecomposeParams, longest: int | None = None
) -> Decomposition:
    """Fit a decomposition. Its profile covers the cycles that the rows hold several of, or those up to `longest`."""
    longest = longest or training.lengths.max() // FEWEST_CYCLES
    periods = [period for period in training.grid.periods if params.profile and period <= longest]
    powers = fit_powers(training, values) if params.box_cox else None
    values = values if powers is None else box_cox(values, powers[training.series_of_row])
    peaks = fit_yearly_peaks(training, values) if params.profile else None
    return Decomposition(
        moving_average=params.moving_average or default_moving_average(training),
        centred=params.centred,
        powers=powers,
        profile=fit_profile(training, values if peaks is None else values - yearly_heights(training, peaks), periods),
        peaks=peaks,
    )


def default_moving_average(training: Panel) -> int:
    """Choose the trend's length: one cycle and a step, and at most a third of the rows.

    That is 25 for hours, 49 for half-hours and 97 for anything finer.
    """
    grid = training.grid
    shortest = next(iter(grid.periods), TREND_WITHOUT_CYCLE)
    cycle = min(24 * HOUR // grid.step, LONGEST_TREND_CYCLE) if grid.step <= HOUR else shortest
    return min(cycle, max(int(training.lengths.max(initial=0)) // 3 - 1, 1)) + 1


def fit_profile(training: Panel, values: np.ndarray, periods: list[int]) -> np.ndarray:
    """Add each cycle's mean shape to the shorter ones', as far as it repeats. Each period divides the next."""
    clock, owner = training.grid.clock(training.positions), training.series_of_row
    profile = np.zeros((len(training.series), 1, values.shape[1]))
    for period in periods:
        profile = np.tile(profile, (1, period // profile.shape[1], 1))
        rest = values - profile[owner, clock % period]
        # A series of a few cycles, among longer ones, cannot spare one to start a trend or to check its shape.
        brief = (training.lengths < FEWEST_CYCLES * period)[:, None] & (period == periods[0])
        detrended = np.where(training.age[:, None] >= period - 1, rest - trailing_mean(training, rest, period), np.nan)
        rest = np.where(brief[owner], rest - training.by_series(rest).mean().to_numpy()[owner], detrended)
        shape, even, odd = (
            _phase_means(training, np.where(rows[:, None], rest, np.nan), clock % period, period)
            for rows in (np.ones(len(clock), bool), clock // period % 2 == 0, clock // period % 2 == 1)
        )
        # What odd and even cycles share is signal; the rest is noise that a profile should not carry.
        power = (shape**2).sum(axis=1, keepdims=True)
        shared = (even * odd).sum(axis=1, keepdims=True)
        signal = np.where(brief[..., None], 1, np.clip(shared / np.where(power > 0, power, 1), 0, 1))
        # A longer cycle has fewer repeats to go by, and wandering levels can pass for half a pattern.
        profile = profile + shape * signal * (signal > (0 if period == periods[0] else LONGER_CYCLE_SIGNAL))
    # Rounding in the rolling mean must not give a constant series a shape.
    varies = (training.by_series(values).max() > training.by_series(values).min()).to_numpy()
    return profile * varies[:, None, :]


def trailing_mean(panel: Panel, values: np.ndarray, length: int) -> np.ndarray:
    """Average the values present among each row and the `length` - 1 before it."""
    return pd.DataFrame(values).rolling(_Trailing(lengths=np.minimum(panel.age + 1, length)), 1).mean().to_numpy()


class _Trailing(BaseIndexer):
    """Windows that stop at their series' start, at a fraction of the cost of grouping by series."""

    def get_window_bounds(self, num_values: int, min_periods: int, center: bool, closed: str, step: int) -> tuple:
        end = np.arange(1, num_values + 1)
        return end - self.lengths, end


def _phase_means(panel: Panel, values: np.ndarray, phase: np.ndarray, period: int) -> np.ndarray:
    means = pd.DataFrame(values).groupby(panel.series_of_row * period + phase).mean()
    table = means.reindex(range(len(panel.series) * period), fill_value=0).fillna(0).to_numpy()
    table = table.reshape(len(panel.series), period, -1)
    return table - table.mean(axis=1, keepdims=True)
