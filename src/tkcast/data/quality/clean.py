"""Repairs to the targets, each with the time from which a forecast may use it.

Bridging a gap needs the reading that ends it, and replacing a spike needs the reading after it. So every
repair has a delay, and a window uses the recorded value (or none) until its origin is that far on.
"""

from dataclasses import dataclass

import numpy as np

from tkcast.config.params import CleanParams
from tkcast.data.quality.faults import Faults, find_faults
from tkcast.data.quality.norms import Norms, fit_norms
from tkcast.data.quality.outliers import Fences, find_spikes, fit_fences
from tkcast.data.series.panel import Panel
from tkcast.data.series.partitions import partitions
from tkcast.data.time_grid.grid import HOUR
from tkcast.stored import Stored

# By default gaps up to this long are bridged, and of at most this many steps, since a delay is kept as int16.
BRIDGED_TIME, MOST_BRIDGED_STEPS = 6 * HOUR, 30_000


@dataclass(frozen=True)
class Repairs:
    """The repaired targets and what was done to them, each [row, target]."""

    values: np.ndarray
    """With every repair made; NaN in gaps too long to bridge, and for faults."""
    delay: np.ndarray
    """Steps after its row at which a repair is known; 0 where there is none."""
    spikes: np.ndarray
    faults: Faults


class Cleaner(Stored):
    max_gap: int
    fences: Fences | None
    norms: Norms | None = None
    hindsight: int | None = None
    """The position after the rows that it was fitted on. Among those, a later peak shows an earlier one to be real."""

    def faults(self, panel: Panel) -> Faults:
        return find_faults(panel, self.norms, self.hindsight) if self.norms else Faults.none(panel.targets.shape)

    def trusted(self, panel: Panel) -> Panel:
        """Blank the readings that are faults, as far as the whole panel shows."""
        return panel.without(self.faults(panel).untrusted)

    def repair(self, panel: Panel) -> Repairs:
        """Mask faults, bridge short gaps and replace spikes, noting when each repair is known."""
        faults = self.faults(panel)
        readings = panel.without(faults.blank)
        # A reading that is in doubt as it arrives holds up no bridge.
        bridged, delay = bridge_gaps(panel, np.where(faults.at_once, np.nan, panel.targets), self.max_gap)
        is_gap = np.isnan(readings.targets)
        values, delay = np.where(is_gap, bridged, np.where(faults.untrusted, np.nan, panel.targets)), delay * is_gap
        spikes = np.zeros(values.shape, bool)
        if self.fences:
            spikes = find_spikes(readings, self.fences, self.hindsight)
            # A sound reading between two faults is no spike, and a lone placeholder is one.
            doubted = faults.at_once * 1.0
            spikes |= faults.blank & (delay == 1) & ~np.isnan(panel.shifted(readings.targets, 1))
            spikes &= (panel.shifted(doubted, 1) == 0) & (panel.shifted(doubted, -1) == 0)
            rows, targets = np.nonzero(spikes)
            values[rows, targets] = (panel.targets[rows - 1, targets] + panel.targets[rows + 1, targets]) / 2
            delay[spikes] = 1
        return Repairs(values, delay, spikes, faults)


def fit_cleaner(training: Panel, params: CleanParams) -> Cleaner:
    bridged_steps = max(BRIDGED_TIME // training.grid.step, 1)
    cleaner = Cleaner(
        max_gap=min(bridged_steps, MOST_BRIDGED_STEPS) if params.max_gap is None else params.max_gap,
        fences=None,
        norms=fit_norms(training) if params.faults else None,
        hindsight=int(training.end.max()) if len(training.series) else None,
    )
    fences = fit_fences(cleaner.trusted(training), params.iqr_factor) if params.outliers else None
    return cleaner.model_copy(update={"fences": fences})


def without_faults(panel: Panel, params: CleanParams) -> Panel:
    """Blank the readings that are faults by the panel's own norms."""
    plain = params.model_copy(update={"outliers": False})
    return panel.without(
        np.concatenate([fit_cleaner(own, plain).faults(own).untrusted for _, own in partitions(panel)])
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
