"""Repairs to the targets, each with the time from which a forecast may use it.

Bridging a gap needs the reading that ends it, and replacing a spike needs the reading after it. So every
repair has a delay, and a window uses the recorded value (or none) until its origin is that far on.
"""

from dataclasses import dataclass

import numpy as np

from tkcast.config.params import CleanParams
from tkcast.data.grid import HOUR
from tkcast.data.outliers import Fences, find_spikes, fit_fences
from tkcast.data.panel import Panel
from tkcast.stored import Stored


@dataclass(frozen=True)
class Repairs:
    """[row, target]."""

    values: np.ndarray
    """With every repair made; NaN in gaps too long to bridge."""
    delay: np.ndarray
    """Steps after its row at which a repair is known; 0 where there is none."""
    spikes: np.ndarray


class Cleaner(Stored):
    max_gap: int
    fences: Fences | None

    def repair(self, panel: Panel) -> Repairs:
        values, delay = bridge_gaps(panel, panel.targets, self.max_gap)
        spikes = np.zeros(values.shape, bool)
        if self.fences:
            spikes = find_spikes(panel, self.fences)
            rows, targets = np.nonzero(spikes)
            values[rows, targets] = (panel.targets[rows - 1, targets] + panel.targets[rows + 1, targets]) / 2
            delay[spikes] = 1
        return Repairs(values, delay, spikes)


def fit_cleaner(training: Panel, params: CleanParams) -> Cleaner:
    six_hours = max(6 * HOUR // training.grid.step, 1)
    return Cleaner(
        max_gap=min(six_hours, 30_000) if params.max_gap is None else params.max_gap,
        fences=fit_fences(training, params.iqr_factor) if params.outliers else None,
    )


def bridge_gaps(panel: Panel, values: np.ndarray, max_gap: int) -> tuple[np.ndarray, np.ndarray]:
    """Interpolate gaps of up to `max_gap` rows. Also return each filled cell's distance to its gap's end."""
    values, delay = values.copy(), np.zeros(values.shape, np.int16)
    for column in np.nonzero(np.isnan(values).any(axis=0))[0]:
        missing = np.isnan(values[:, column])
        present, rows = np.nonzero(~missing)[0], np.nonzero(missing)[0]
        following = np.searchsorted(present, rows)
        enclosed = (following > 0) & (following < len(present))
        rows, left, right = rows[enclosed], present[following[enclosed] - 1], present[following[enclosed]]
        short = (right - left - 1 <= max_gap) & (panel.series_of_row[left] == panel.series_of_row[right])
        rows, left, right = rows[short], left[short], right[short]
        rise = values[right, column] - values[left, column]
        values[rows, column] = values[left, column] + rise * (rows - left) / (right - left)
        delay[rows, column] = right - rows
    return values, delay
