"""Corrects forecasts by the model's own residuals from the same time of earlier days.

It is worked out afresh for each origin, from the model and the rows alone. So it keeps no state that could be lost,
is the same through every interface, and never corrects a new champion for the faults of the last.
Shapes are as in `residual_regression.py`.
"""

import itertools
import logging
import math
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from tkcast.config.params import AdaptParams
from tkcast.data.features.as_issued import issue_instants
from tkcast.data.features.chunks import in_chunks
from tkcast.data.features.windows import Windows
from tkcast.data.quality.faults import is_masked
from tkcast.data.series.panel import Panel, drop_empty_series
from tkcast.data.series.partitions import is_partitioned, sampled
from tkcast.data.time_grid.cadence import WEEK, Cadence
from tkcast.forecasting.ahead import own_steps
from tkcast.forecasting.residual_regression import next_residuals
from tkcast.models.blend import as_blend, without_slow_parts
from tkcast.models.contender import UNLIMITED
from tkcast.models.fitted import FittedModel
from tkcast.models.intervals import Band
from tkcast.significance import FEWEST_DAYS
from tkcast.spreading import spread

log = logging.getLogger(__name__)
# The regression learns from eight weeks, and is used if it helped over the last three.
DAYS, JUDGED_DAYS = 8 * WEEK, 3 * WEEK
# Each series needs a forecast from each of those days, and each step a regression. So a large table is first tried
# on a sample of its pairs of series and target, and of its steps.
SAMPLED_PAIRS, SAMPLED_STEPS = 32, 24
# It bounds the memory of regressions that are run side by side.
RESIDUALS_AT_ONCE = 200_000


def corrected(table: pd.DataFrame, model: FittedModel, panel: Panel, params: AdaptParams) -> pd.DataFrame:
    """Correct the rows of a banded table that are from its latest origin, if that has lately helped."""
    now = int(panel.grid.positions(pd.DatetimeIndex([table["origin"].max()]))[0])
    day = Cadence.of(panel.grid, model.params.window, params).day
    if not params.correct or _unseen_days(model, now, day) < FEWEST_DAYS or panel.end.max() <= now - DAYS * day:
        return table
    panel, window = drop_empty_series(panel)[0], model.params.window
    if is_partitioned(panel) and not len(_corrector(model, sampled(panel), day).promising(np.array([now]))):
        return table
    expected = np.concatenate(list(spread(_expected, ((*own, day, now) for _, *own in model.for_partitions(panel)))))
    if not expected.any():
        return table
    log.info("Corrected by recent residuals, which has lately helped.")
    series = pd.Index(panel.series).get_indexer(table["series"])
    targets = pd.Index(panel.columns.target).get_indexer(table["target"])
    added = expected[series, targets, own_steps(table["step"].to_numpy() - window.gap - 1, window, panel.grid)]
    added = np.where(table["origin"] == table["origin"].max(), added, 0)
    return table.assign(forecast=_with_added(table["forecast"].to_numpy(), added, table["floor"].to_numpy()))


def _corrector(model: FittedModel, panel: Panel, day: int) -> "Corrector":
    return Corrector(model, model.windows(panel, panel.end), day)


def _expected(model: FittedModel, panel: Panel, day: int, now: int) -> np.ndarray:
    none = np.zeros((len(panel.series), len(panel.columns.target), model.params.window.horizon))
    return _corrector(model, panel, day).expected(np.array([now])).get(now, none)


@dataclass(frozen=True)
class _Cells:
    """The series, targets and steps of one regression, each by its place."""

    series: np.ndarray
    targets: np.ndarray
    steps: np.ndarray

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.series), len(self.targets), len(self.steps)


class Corrector:
    """Corrects forecasts from one origin or, in order of time, from many. It keeps the model's recent forecasts."""

    def __init__(self, model: FittedModel, windows: Windows, day: int, *, replaying: bool = False) -> None:
        """Set up for one panel. While `replaying`, each origin sees values as they were then, and not as revised."""
        # Each forecast would cost dozens of a slow contender's, so only the others' share is corrected.
        quick = without_slow_parts(model.contender, windows.panel, model.params)
        self._share = sum(as_blend(model.contender).weights[name] for name in as_blend(quick).weights)
        self._is_whole = quick is model.contender
        self.model, self.windows, self.day = replace(model, contender=quick), windows, day
        panel, self._steps = windows.recorded, windows.steps
        self._every = _Cells(*map(np.arange, (len(panel.series), windows.sizes.targets, windows.horizon)))
        # By a hash of the name, since every nth series might be the same item in each store.
        self._shuffled = np.argsort([zlib.crc32(name.encode()) for name in panel.series], kind="stable")
        revised = panel.versions.rows.filter(panel.columns.target) if replaying and panel.versions else pd.DataFrame()
        self._has_revisions = bool(revised.notna().any(axis=None))
        self._forecasts: dict[int, np.ndarray] = {}
        """By the position of their origin: [series, target, step], NaN where none is made yet."""

    def correct(self, origins: np.ndarray, targets: np.ndarray, band: Band, hopeless: Sequence[int] = ()) -> Band:
        """Correct the model's own forecasts from those origins, which must be no earlier than the last ones."""
        panel = self.windows.panel
        positions, forecast = panel.positions[origins], band.forecast.copy()
        # Unrelated series are backtested from their own times, which may be too early to bear on any correction.
        needed = (positions >= self.model.preparation.fitted_until - DAYS * self.day) & self._is_whole
        self._remember(origins[needed], targets[needed], forecast[needed])
        if not len(tried := np.setdiff1d(positions, hopeless)):
            return band
        for now, expected in self.expected(tried).items():
            own = positions == now
            added = expected[panel.series_of_row[origins[own]], targets[own]]
            forecast[own] = _with_added(forecast[own], added, band.floor[own])
        return replace(band, forecast=forecast)

    def expected(self, origins: np.ndarray) -> dict[int, np.ndarray]:
        """Return the residuals [series, target, step] to expect, for each position at which correcting helps."""
        found = self._helped(self.promising(origins), self._every, screening=False)
        return {now: own if self._is_whole else self._share * own for now, own in found}

    def promising(self, origins: np.ndarray) -> np.ndarray:
        """Keep the positions at which correcting may help, as far as a small sample shows."""
        if self.model.affords(self.windows.panel) < UNLIMITED:
            return origins[:0]
        self._forecasts = {at: own for at, own in self._forecasts.items() if at >= origins.min() - DAYS * self.day}
        origins = origins[_unseen_days(self.model, origins, self.day) >= FEWEST_DAYS]
        if math.prod(self._every.shape) > SAMPLED_PAIRS * SAMPLED_STEPS or len(self._shuffled) > SAMPLED_PAIRS:
            origins = np.array([now for now, _ in self._screened(origins)], int)
        return origins

    def _screened(self, origins: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        """Try each origin on a sample of the series that have lately had values."""
        panel, every, order = self.windows.recorded, self._every, self._shuffled

        def sampled_series(now: int) -> list[int]:
            is_live = (panel.start[order] < now) & (panel.end[order] > now - JUDGED_DAYS * self.day)
            return order[is_live][:SAMPLED_PAIRS].tolist()

        # The last step of the first day is the freshest residual there is.
        freshest = np.count_nonzero(self._delays(every) == self._delays(every)[0]) - 1
        steps = every.steps[(every.steps - freshest) % math.ceil(len(every.steps) / SAMPLED_STEPS) == 0]
        for series, alike in itertools.groupby(origins, sampled_series):
            if series:
                targets = every.targets[:: math.ceil(len(series) * len(every.targets) / SAMPLED_PAIRS)]
                yield from self._helped(np.array(list(alike)), _Cells(np.array(series), targets, steps), screening=True)

    def _helped(self, origins: np.ndarray, cells: _Cells, *, screening: bool) -> Iterator[tuple[int, np.ndarray]]:
        """Yield each origin at which correcting those cells helps, with the residuals to expect."""
        size = 1 if self._has_revisions else max(RESIDUALS_AT_ONCE // (DAYS * math.prod(cells.shape)), 1)
        for part in (origins[start : start + size] for start in range(0, len(origins), size)):
            judged = np.minimum(_unseen_days(self.model, part, self.day), JUDGED_DAYS)
            expected = next_residuals(self._residuals(part, cells), self._delays(cells), judged, screening=screening)
            yield from (
                (int(now), own.reshape(cells.shape)) for now, own in zip(part, expected, strict=True) if own.any()
            )

    def _delays(self, cells: _Cells) -> np.ndarray:
        """Count the days after its origin until each step's value is known."""
        return -(-self._steps[cells.steps] // self.day)

    def _residuals(self, origins: np.ndarray, chosen: _Cells) -> np.ndarray:
        """Gather the residuals [N, P, K, H]: NaN where the value had not come by that origin, or was not trusted."""
        windows, panel, series, steps = self.windows, self.windows.recorded, chosen.series, self._steps[chosen.steps]
        earlier = origins[:, None] - self.day * np.arange(DAYS, -1, -1)
        positions, place = np.unique(earlier, return_inverse=True)
        is_usable = (positions[:, None] >= panel.start[series]) & (positions[:, None] < panel.end[series])
        rows = np.where(is_usable, panel.rows(series, positions[:, None]), 0)
        is_wanted = is_usable & (positions[:, None] < origins.max())
        missing = is_wanted & np.isnan([self._forecasts_at(position)[series, 0, 0] for position in positions])
        for pairs in in_chunks(rows[missing], windows):
            self._remember(*pairs, self.model.forecast_as_issued(windows, *pairs))
        forecasts = np.stack(
            [self._forecasts[position][np.ix_(series, chosen.targets, chosen.steps)] for position in positions]
        )[place]
        if self._has_revisions:
            instant = issue_instants(panel.grid, self.model.params.window, origins)
            panel = panel.known_at(instant.repeat(len(panel.values)))
        # From here on the axes are [N, K, series, target, H].
        cells = rows[place][..., None, None] + steps, chosen.targets[:, None]
        ages, faults = (origins[:, None] - earlier)[..., None, None, None] - steps, windows.faults
        is_known = is_usable[place][..., None, None] & (ages >= 0)
        is_known = is_known & ~is_masked(ages, faults.since[cells], faults.until[cells], faults.held[cells])
        residuals = np.where(is_known, panel.targets[cells] - forecasts, np.nan)
        return residuals.reshape(*earlier.shape, -1, len(steps)).swapaxes(1, 2)

    def _forecasts_at(self, position: int) -> np.ndarray:
        if position not in self._forecasts:
            self._forecasts[position] = np.full(self._every.shape, np.nan)
        return self._forecasts[position]

    def _remember(self, origins: np.ndarray, targets: np.ndarray, forecast: np.ndarray) -> None:
        panel = self.windows.panel
        for position, own in pd.Series(origins).groupby(panel.positions[origins]).indices.items():
            self._forecasts_at(position)[panel.series_of_row[origins[own]], targets[own]] = forecast[own]


def _with_added(forecast: np.ndarray, added: np.ndarray, floor: np.ndarray) -> np.ndarray:
    """Add a correction, except to a forecast at its floor, such as that of a closed hour."""
    return np.where(forecast > floor, np.maximum(forecast + added, floor), forecast)


def _unseen_days(model: FittedModel, origins: Any, day: int) -> Any:
    """Count the days since the training rows. On those, residuals flatter the model and show nothing."""
    return (origins + 1 - model.preparation.fitted_until) // day
