"""The mean of a forecast, which unlike its median can be summed.

Contenders forecast the median. The mean lies above that where a band is wide beside the level, and far above it for an
item that rarely sells. That lift is a regression on the band's widths, and on recent means less the median. Such an
item's median is 0 whatever its price, so for sales the regression also has the known columns and the profile.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tkcast.data.features.limits import is_closed, is_dormant
from tkcast.data.features.past import nan_mean
from tkcast.data.features.windows import Windows

# Recent values are averaged with these half-lives, in look-backs. The next two bound how far back that reads.
HALF_LIVES, MOST_LOOKBACKS, MOST_STEPS = (0.25, 1, 4), 8, 512
# The same point of the cycle is averaged over this many cycles.
CYCLES = 16
# This many known columns may move the mean, each by its change of up to this many units.
MOST_DRIVERS, MOST_UNITS = 8, 3
# The unit is this share of an amount, or else this many standard deviations.
AMOUNT_SHARE, SPREADS = 0.2, 2
UNFITTED_SLOPES = np.eye(len(HALF_LIVES) + 6)[:1]
"""A model of format 1 has none, and goes by the same point of recent cycles alone."""
FURTHEST = 2
"""In widths of the band."""
# The slopes are drawn towards 0 as if by this many values.
PENALTY = 20
# An error is weighed against its band's width, which may be nearly 0, plus these shares of the level and the deviation.
LEVEL_SHARE, DEVIATION_SHARE = 0.3, 0.01


@dataclass(frozen=True)
class LiftTerms:
    values: np.ndarray
    """[window, step, term]: what the slopes multiply."""
    scale: np.ndarray
    """[window, step]: the size of error to expect."""
    least: np.ndarray
    """[window, step]: the lowest lift that the band allows."""

    @classmethod
    def of(
        cls, windows: Windows, origins: np.ndarray, targets: np.ndarray, median: np.ndarray, widths: np.ndarray
    ) -> Self:
        (means, zeros), width = _recent_means(windows, origins, targets), widths.sum(-1)
        # One more item sold is much for a slow seller, whose own past says little.
        counts = [name for name in windows.preparation.summed if name in windows.preparation.whole]
        one = np.broadcast_to(np.isin(windows.panel.columns.target, counts)[targets, None, None], (*median.shape, 1))
        floor, ceiling = windows.limits(origins, targets)
        is_open = (ceiling > floor) & ~is_closed(windows, origins, targets)
        # The terms fade where a band is narrow beside the level.
        share = is_open * width / np.where(width > 0, width + np.abs(median), 1)
        # A mean far outside the band is of another level, unless most values are 0.
        furthest = (FURTHEST * width[..., None] + one) / np.maximum(1 - zeros, 1e-6)[:, None, None] ** 2
        apart = np.nan_to_num(means - median[..., None]).clip(-furthest, furthest)
        active = np.concatenate([apart, widths, one], -1) * share[..., None] ** 2
        # Whether items that have stopped or never sold do sell again depends on the table.
        is_flagged, level = (
            windows.flagged[windows.forecast_rows(origins), targets[:, None]],
            np.nan_to_num(means[..., -1]),
        )
        dormant = one * (is_dormant(windows, origins, targets)[:, None] & ~is_flagged)[..., None]
        driven = _drivers(windows, origins, targets, level) * share[..., None]
        values = np.concatenate(
            [active, dormant * (level > 0)[..., None], dormant * (level == 0)[..., None], driven], -1
        )
        deviation = windows.scaler.yardstick[windows.panel.series_of_row[origins], targets, None]
        size = np.maximum(np.abs(level), np.abs(median))
        return cls(
            values,
            width + LEVEL_SHARE * size + np.where(one[..., 0], 1, DEVIATION_SHARE * deviation),
            is_open * (widths[..., 1] / 10 - np.minimum(widths[..., 0], median - floor) / 2),
        )

    def lift(self, slopes: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Apply the `slopes` [target or 1, term]."""
        values = self.values[..., : slopes.shape[1]]
        return np.maximum((values * slopes[targets % len(slopes), None]).sum(-1), self.least)

    def slopes(self, errors: np.ndarray, count: int) -> np.ndarray:
        """Regress the `errors` [window, step] on the terms, by ridge. They are worth `count` independent values."""
        usable = np.isfinite(errors)
        inputs, labels = (self.values / self.scale[..., None])[usable], (errors / self.scale)[usable]
        penalty = PENALTY * max(len(labels) / max(count, 1), 1)
        return np.linalg.solve(inputs.T @ inputs + penalty * np.eye(inputs.shape[1]), inputs.T @ labels)


def _recent_means(windows: Windows, origins: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Average recent values in several ways [window, step, way], spikes included. Also return the share that is 0."""
    past, cycle = windows.past, next(iter(windows.references.periods), 1)
    ages = np.arange(min(MOST_LOOKBACKS * windows.lookback, past.length, MOST_STEPS))
    values = past.at(origins, targets, ages[None], spikes=True)
    in_phase = nan_mean(windows.references.in_phase(origins, targets, windows.steps[None], cycle, CYCLES))
    means = [nan_mean(values, 0.5 ** (ages / (share * windows.lookback)))[:, None] for share in HALF_LIVES]
    zeros = (values == 0).sum(1) / np.maximum(np.isfinite(values).sum(1), 1)
    return np.stack(np.broadcast_arrays(in_phase, *means), -1), zeros


def _drivers(windows: Windows, origins: np.ndarray, targets: np.ndarray, level: np.ndarray) -> np.ndarray:
    """Return what may move a sum of sales [window, step, term]: its profile, and its level by each column's change."""
    preparation, rows = windows.preparation, windows.forecast_rows(origins)
    if not preparation.summed:
        return np.zeros((*rows.shape, 0))
    centre = windows.scaler.centre[windows.panel.series_of_row[origins], targets, None]
    profile = windows.baseline[rows, targets[:, None]] - centre
    terms = [profile * (windows.decomposition.powers is None)]
    for covariate in [own for own in preparation.encoding.covariates if own.role == "known"][:MOST_DRIVERS]:
        column = windows.panel.values[covariate.name]
        column = (column if covariate.categories is None else column.notna()).to_numpy()
        behind = column[origins[:, None] - np.arange(windows.lookback)].astype(float)
        usual, lowest = nan_mean(behind)[:, None], np.fmin.reduce(behind, axis=1)[:, None]
        # A price counts by the share that it changes, and a flag or a temperature by its spread.
        is_amount = (lowest > 0) & (covariate.categories is None)
        change = (column[rows] - usual) / np.where(is_amount, AMOUNT_SHARE * usual, SPREADS * covariate.spread)
        terms.append(level * np.nan_to_num(change).clip(-MOST_UNITS, MOST_UNITS))
    return np.stack(terms, -1) * np.isin(windows.panel.columns.target, preparation.summed)[targets, None, None]
