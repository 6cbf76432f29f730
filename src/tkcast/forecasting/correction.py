"""Corrects forecasts by the model's own residuals from the same time of earlier days.

It is worked out afresh for each origin, from the model and the rows alone. So it keeps no state that could be lost,
is the same through every interface, and never corrects a new champion for the faults of the last.
Shapes are as in `residual_regression.py`.
"""

import logging
import math
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from tkcast.config.params import AdaptParams
from tkcast.data.features.as_issued import issue_instants
from tkcast.data.features.windows import Windows
from tkcast.data.quality.faults import is_masked
from tkcast.data.series.panel import Panel, with_targets
from tkcast.data.time_grid.cadence import WEEK, Cadence
from tkcast.forecasting.residual_regression import next_residuals
from tkcast.models.fitted import FittedModel, in_chunks
from tkcast.models.intervals import Band
from tkcast.significance import FEWEST_DAYS

log = logging.getLogger(__name__)
# The regression learns from eight weeks, and is used if it helped over the last three.
DAYS, JUDGED_DAYS = 8 * WEEK, 3 * WEEK
# Each series needs a forecast from each of those days. So the rest are tried only if it helps on a sample.
SAMPLED_SERIES = 32
# It bounds the memory of regressions that are run side by side.
RESIDUALS_AT_ONCE = 200_000


def corrected(table: pd.DataFrame, model: FittedModel, panel: Panel, params: AdaptParams) -> pd.DataFrame:
    """Correct the rows of a banded table that are from its latest origin, if that has lately helped."""
    now = int(panel.grid.positions(pd.DatetimeIndex([table["origin"].max()]))[0])
    day = Cadence.of(panel.grid, model.params.window, params).day
    if not params.correct or _unseen_days(model, now, day) < FEWEST_DAYS or panel.end.max() <= now - DAYS * day:
        return table
    panel, window = with_targets(panel)[0], model.params.window
    expected = Corrector(model, model.windows(panel, panel.end), day).expected(np.array([now]))
    if not expected:
        return table
    log.info("Corrected by recent residuals, which has lately helped.")
    index = pd.MultiIndex.from_product([panel.series, panel.columns.target, range(window.gap + 1, window.lead + 1)])
    added = pd.Series(expected[now].ravel(), index).reindex(
        pd.MultiIndex.from_frame(table[["series", "target", "step"]])
    )
    is_latest = table["origin"] == table["origin"].max()
    return table.assign(
        forecast=np.maximum(table["forecast"] + np.where(is_latest, added.fillna(0), 0), table["floor"])
    )


class Corrector:
    """Corrects forecasts from one origin or, in order of time, from many. It keeps the model's recent forecasts."""

    def __init__(self, model: FittedModel, windows: Windows, day: int, *, replaying: bool = False) -> None:
        """Set up for one panel. While `replaying`, each origin sees values as they were then, and not as revised."""
        self.model, self.windows, self.day = model, windows, day
        panel, known = windows.recorded, model.preparation.series
        self._steps, self._every = np.arange(windows.gap + 1, windows.lead + 1), np.arange(len(panel.series))
        sample = np.flatnonzero(np.isin(panel.series, known[:: -(-len(known) // SAMPLED_SERIES)]))
        self._sample = sample if len(sample) and len(panel.series) > SAMPLED_SERIES else self._every
        revised = panel.versions.rows.filter(panel.columns.target) if replaying and panel.versions else pd.DataFrame()
        self._has_revisions = bool(revised.notna().any(axis=None))
        self._forecasts: dict[int, np.ndarray] = {}
        """By the position of their origin: [series, target, step], NaN where none is made yet."""

    def correct(self, origins: np.ndarray, targets: np.ndarray, band: Band) -> Band:
        """Correct the model's own forecasts from those origins, which must be no earlier than the last ones."""
        panel = self.windows.panel
        self._remember(origins, targets, band.forecast)
        positions, forecast = panel.positions[origins], band.forecast.copy()
        for now, expected in self.expected(np.unique(positions)).items():
            own = positions == now
            forecast[own] = np.maximum(
                forecast[own] + expected[panel.series_of_row[origins[own]], targets[own]], band.floor[own]
            )
        return replace(band, forecast=forecast)

    def expected(self, origins: np.ndarray) -> dict[int, np.ndarray]:
        """Return the residuals [series, target, step] to expect, for each position at which correcting helps."""
        self._forecasts = {at: own for at, own in self._forecasts.items() if at >= origins.min() - DAYS * self.day}
        found = self._expected(origins[_unseen_days(self.model, origins, self.day) >= FEWEST_DAYS], self._sample)
        return found if self._sample is self._every else self._expected(np.array(list(found), int), self._every)

    def _expected(self, origins: np.ndarray, series: np.ndarray) -> dict[int, np.ndarray]:
        shape, found = (len(series), self.windows.sizes.targets, len(self._steps)), dict[int, np.ndarray]()
        size = 1 if self._has_revisions else max(RESIDUALS_AT_ONCE // (DAYS * math.prod(shape)), 1)
        for part in (origins[start : start + size] for start in range(0, len(origins), size)):
            judged = np.minimum(_unseen_days(self.model, part, self.day), JUDGED_DAYS)
            expected = next_residuals(self._residuals(part, series), -(-self._steps // self.day), judged)
            found |= {int(now): own.reshape(shape) for now, own in zip(part, expected, strict=True) if own.any()}
        return found

    def _residuals(self, origins: np.ndarray, series: np.ndarray) -> np.ndarray:
        """Gather the residuals [N, P, K, H]: NaN where the value had not come by that origin, or was not trusted."""
        windows, panel = self.windows, self.windows.recorded
        earlier = origins[:, None] - self.day * np.arange(DAYS, -1, -1)
        positions, place = np.unique(earlier, return_inverse=True)
        is_usable = (positions[:, None] >= windows.first_origins[series]) & (positions[:, None] < panel.end[series])
        rows = np.where(is_usable, panel.rows(series, positions[:, None]), 0)
        is_wanted = is_usable & (positions[:, None] < origins.max())
        missing = is_wanted & np.isnan([self._forecasts_at(position)[series, 0, 0] for position in positions])
        for pairs in in_chunks(rows[missing], windows):
            self._remember(*pairs, self.model.forecast_as_issued(windows, *pairs))
        forecasts = np.stack([self._forecasts[position][series] for position in positions])[place]
        if self._has_revisions:
            instant = issue_instants(panel.grid, self.model.params.window, origins)
            panel = panel.known_at(instant.repeat(len(panel.values)))
        # From here on the axes are [N, K, series, target, H].
        cells = rows[place][..., None, None] + self._steps, np.arange(windows.sizes.targets)[:, None]
        ages, faults = (origins[:, None] - earlier)[..., None, None, None] - self._steps, windows.faults
        is_known = is_usable[place][..., None, None] & (ages >= 0)
        is_known = is_known & ~is_masked(ages, faults.since[cells], faults.until[cells], faults.held[cells])
        residuals = np.where(is_known, panel.targets[cells] - forecasts, np.nan)
        return residuals.reshape(*earlier.shape, -1, len(self._steps)).swapaxes(1, 2)

    def _forecasts_at(self, position: int) -> np.ndarray:
        if position not in self._forecasts:
            self._forecasts[position] = np.full(
                (len(self._every), self.windows.sizes.targets, len(self._steps)), np.nan
            )
        return self._forecasts[position]

    def _remember(self, origins: np.ndarray, targets: np.ndarray, forecast: np.ndarray) -> None:
        panel = self.windows.panel
        for position, own in pd.Series(origins).groupby(panel.positions[origins]).indices.items():
            self._forecasts_at(position)[panel.series_of_row[origins[own]], targets[own]] = forecast[own]


def _unseen_days(model: FittedModel, origins: Any, day: int) -> Any:
    """Count the days since the training rows. On those, residuals flatter the model and show nothing."""
    return (origins + 1 - model.preparation.fitted_until) // day
