"""The rows so far, and each model's daily errors on them.

Errors are worked out afresh from each origin rather than read from the forecast log. By the rules of time the two
agree, and this way a model can be judged on days for which nobody asked it for a forecast.
"""

import zlib
from collections.abc import Callable

import numpy as np
import pandas as pd

from tkcast.config.params import AdaptParams
from tkcast.data.features.preparation import Preparation
from tkcast.data.observations import read_history
from tkcast.data.series.panel import Panel
from tkcast.data.series.split import Stretch, bounds, settled
from tkcast.data.time_grid.cadence import Cadence
from tkcast.errors import InputError
from tkcast.evaluation.backtest import Rolling, roll
from tkcast.models.fitted import FittedModel, in_chunks

ORIGINS_A_DAY, ENOUGH_WINDOWS, MOST_WINDOWS = 4, 2048, 16_384


class LiveData:
    def __init__(
        self,
        rows: pd.DataFrame,
        params: AdaptParams,
        view: Callable[[Panel], Panel] | None = None,
        *,
        brought: bool = False,
    ) -> None:
        """Rows are `brought` if they came with a request, and so need not be those that the forecast log is about."""
        self.rows, self.params, self._view, self.brought = rows, params, view, brought
        self._settled: LiveData | None = None
        self._panels: list[tuple[Preparation, Panel, Panel]] = []

    def viewed(self, view: Callable[[Panel], Panel]) -> "LiveData":
        return LiveData(self.rows, self.params, view, brought=self.brought)

    def settled(self, model: FittedModel) -> "LiveData":
        """Without the provisional readings, from which nothing may learn and by which no model is judged."""
        if self._view is settled or not model.preparation.columns.settling:
            return self
        self._settled = self._settled or self.viewed(settled)
        return self._settled

    def recorded(self, model: FittedModel) -> Panel:
        return self._read(model)[0]

    def trusted(self, model: FittedModel) -> Panel:
        """With the readings that are faults blank."""
        return self._read(model)[1]

    def end(self, model: FittedModel) -> int:
        """The position after the last target value."""
        return int(self.recorded(model).end.max())

    def cadence(self, model: FittedModel) -> Cadence:
        return Cadence.of(model.preparation.grid, model.params.window, self.params)

    def errors(self, model: FittedModel, stretch: Stretch) -> pd.DataFrame:
        """`error` (MAE) and `unit` by series, target and day, where there is one. The last day is -1."""
        panel, day = self.recorded(model), self.cadence(model).day
        start, stop = bounds(stretch, panel)
        trusted, panel = self.trusted(model), panel.before(stop)
        horizon, targets = model.params.window.horizon, len(panel.columns.target)
        pairs = int((stop - start).sum()) * targets
        stride = min(max(day // ORIGINS_A_DAY, pairs // ENOUGH_WINDOWS, 1), horizon)
        try:
            rolling = roll(model, panel, stretch, stride)
        except InputError:
            return pd.DataFrame({"error": [], "unit": []}, pd.MultiIndex.from_arrays([[]] * 3))
        windows, days = rolling.windows, -(-int((stop - start).max()) // day)
        # A fault that began within the stretch may have shown only after it.
        padded, stop = windows.panel, bounds(stretch, windows.panel)[1]
        trusted = trusted.only(np.isin(trusted.series, padded.series)).before(stop)
        actual = trusted.reframed(padded.first, padded.first + padded.lengths).targets
        total, count = np.zeros((2, len(windows.panel.series), targets, days))
        for origins, target in in_chunks(_sample(rolling, stretch.start, MOST_WINDOWS * stride / pairs), windows):
            rows = windows.forecast_rows(origins)
            error = np.abs(model.forecast_as_issued(windows, origins, target) - actual[rows, target[:, None]])
            # A stretch shorter than the horizon ends within the forecast, where nothing is recorded.
            when = np.minimum((windows.panel.positions[rows] - stop[windows.panel.series_of_row[rows]]) // day, -1)
            cell = windows.panel.series_of_row[rows], target[:, None], when
            np.add.at(total, cell, np.nan_to_num(error))
            np.add.at(count, cell, ~np.isnan(error))
        index = pd.MultiIndex.from_product([windows.panel.series, panel.columns.target, range(-days, 0)])
        error, unit = total / np.where(count > 0, count, np.nan), windows.scaler.yardstick.repeat(days)
        return pd.DataFrame({"error": error.ravel(), "unit": unit}, index).dropna()

    def _read(self, model: FittedModel) -> tuple[Panel, Panel]:
        for preparation, recorded, trusted in self._panels:
            if preparation is model.preparation:
                return recorded, trusted
        recorded = read_history(self.rows, model.preparation)
        recorded = self._view(recorded) if self._view else recorded
        trusted = recorded.without(model.faults(recorded).untrusted)
        self._panels.append((model.preparation, recorded, trusted))
        return recorded, trusted


def _sample(rolling: Rolling, start: int, share: float) -> np.ndarray:
    """That share of the origins, by series name and time, so that every model gets the same ones."""
    panel, origins = rolling.windows.panel, rolling.origins
    names = np.array([zlib.crc32(name.encode()) for name in panel.series])[panel.series_of_row[origins]]
    return origins[pd.util.hash_array(names + panel.positions[origins] - start) / 2**64 < share]


def by_day(errors: pd.DataFrame, *, scaled: bool) -> pd.DataFrame:
    """The mean over series and targets, each in units of its own spread if `scaled`, so that none decides alone."""
    values = errors.drop(columns="unit")
    return (values.div(errors["unit"], axis=0) if scaled else values).groupby(level=2).mean()


def is_several(model: FittedModel) -> bool:
    return len(model.preparation.columns.target) > 1 or model.preparation.columns.series is not None
