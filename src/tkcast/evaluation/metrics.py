"""Errors against the values as recorded, summed as they come so that no forecast need be kept."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tkcast.data.features.windows import Windows
from tkcast.forecasting.tables import quantiles_of
from tkcast.last_answer import keeps_last_answer
from tkcast.models.intervals import TAIL, Band, Calibration

Terms = dict[str, np.ndarray]
MOST_MAPE_OVER_WAPE = 1.5


class Errors:
    """Of one method, over every step of every origin and target. Steps without a recorded value are left out."""

    def __init__(self, windows: Windows) -> None:
        self._windows, panel = windows, windows.panel
        self._by_series: Terms = defaultdict(lambda: np.zeros((len(panel.series), windows.sizes.targets)))
        self._by_step: Terms = defaultdict(lambda: np.zeros(windows.horizon))
        self.by_row = {term: np.zeros(panel.targets.shape) for term in ("count", "absolute")}
        """[row, target]: over all the forecasts of that row."""

    def add(self, origins: np.ndarray, targets: np.ndarray, terms: Terms) -> None:
        """Add the terms of some forecasts, each [window, step], to the totals."""
        series, rows = self._windows.panel.series_of_row[origins], self._windows.forecast_rows(origins)
        for term, values in terms.items():
            values = np.nan_to_num(values.astype(np.float64))
            np.add.at(self._by_series[term], (series, targets), values.sum(axis=1))
            self._by_step[term] += values.sum(axis=0)
            if term in self.by_row:
                np.add.at(self.by_row[term], (rows, targets[:, None]), values)

    def totals(self, unit: np.ndarray) -> "Totals":
        """Return the sums so far, given the `unit` of MASE."""
        return Totals(dict(self._by_series), dict(self._by_step), unit, _rms_change(self._windows))

    def mae_by_row(self) -> np.ndarray:
        return _ratio(self.by_row["absolute"], self.by_row["count"])


@keeps_last_answer
def _rms_change(windows: Windows) -> np.ndarray:
    """Return the unit of RMSSE [series, target]: the root mean square of the training rows' changes."""
    history = windows.training_rows(with_new_series=True)
    return np.sqrt(history.by_series((history.targets - history.shifted(history.targets, 1)) ** 2).mean().to_numpy())


@dataclass(frozen=True)
class Totals:
    """The sums of one method's terms, and the units of MASE and RMSSE."""

    of_series: Terms
    of_steps: Terms
    unit: np.ndarray
    rms_change: np.ndarray

    @classmethod
    def joined(cls, parts: Sequence["Totals"]) -> "Totals":
        """Join those of partitions."""
        return cls(
            {term: np.concatenate([own.of_series[term] for own in parts]) for term in parts[0].of_series},
            {term: np.sum([own.of_steps[term] for own in parts], axis=0) for term in parts[0].of_steps},
            np.concatenate([own.unit for own in parts]),
            np.concatenate([own.rms_change for own in parts]),
        )

    def overall(self) -> dict[str, float]:
        """Return the metrics that can be worked out. MASE and RMSSE are means over the series and targets."""
        if not self.of_series:
            return {}
        metrics, each = _metrics({term: totals.sum() for term, totals in self.of_series.items()}), self.by_series()
        metrics |= {name: _ratio(np.nansum(each[name]), np.isfinite(each[name]).sum()) for name in ("mase", "rmsse")}
        return {name: float(value) for name, value in metrics.items() if np.isfinite(value)}

    def by_series(self) -> Terms:
        """Return each metric as [series, target]."""
        metrics = _metrics(self.of_series)
        return metrics | {"mase": _ratio(metrics["mae"], self.unit), "rmsse": _ratio(metrics["rmse"], self.rms_change)}

    def by_step(self) -> Terms:
        return _metrics(self.of_steps)


def point_terms(median: np.ndarray, actual: np.ndarray, forecast: np.ndarray | None = None) -> Terms:
    """MAE, MASE and MAPE judge the median. The rest judge the `forecast` that users get, if that is another."""
    forecast = median if forecast is None else forecast
    error, size = np.abs(median - actual), np.abs(actual)
    return {
        "count": ~np.isnan(error),
        "zeros": (actual == 0) & ~np.isnan(error),
        "signed": forecast - actual,
        "absolute": error,
        "volume": np.where(np.isnan(error), 0, size),
        "missed": np.abs(forecast - actual),
        "squared": (forecast - actual) ** 2,
        "relative": _ratio(error, size),
        "symmetric": _ratio(2 * error, size + np.abs(median)),
    }


def band_terms(band: Band, actual: np.ndarray, calibration: Calibration, levels: Sequence[float]) -> Terms:
    """Return the pinball loss, as a mean over `levels`, and the coverage and width of the 80% band."""
    low, high = quantiles_of(band, calibration, (TAIL, 1 - TAIL)).values()
    terms = {"coverage": (low <= actual) & (actual <= high), "width": np.where(np.isnan(actual), 0, high - low)}
    above = zip(
        levels, (actual - quantile for quantile in quantiles_of(band, calibration, levels).values()), strict=True
    )
    losses = [np.maximum(level * excess, (level - 1) * excess) for level, excess in above]
    return terms | ({"pinball": np.mean(losses, axis=0)} if losses else {})


def _metrics(totals: Terms) -> Terms:
    count = totals["count"]
    return {
        "mae": _ratio(totals["absolute"], count),
        "bias": _ratio(totals["signed"], count),
        "wape": 100 * _ratio(totals["missed"], totals["volume"]),
        "bias_percent": 100 * _ratio(totals["signed"], totals["volume"]),
        "mse": _ratio(totals["squared"], count),
        "rmse": np.sqrt(_ratio(totals["squared"], count)),
        "mape": 100 * _ratio(totals["relative"], count - totals["zeros"]),
        "mape_left_out": _ratio(totals["zeros"], count),
        "smape": 100 * _ratio(totals["symmetric"], count),
        **{term: _ratio(totals[term], count) for term in ("pinball", "coverage", "width") if term in totals},
    }


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return top / np.where(bottom > 0, bottom, np.nan)


def percent_error(metrics: dict[str, float]) -> str:
    """Name the percentage that suits these errors. MAPE means nothing once actual values come near 0."""
    is_sound = not metrics.get("mape_left_out") and metrics.get("mape", np.inf) <= MOST_MAPE_OVER_WAPE * metrics.get(
        "wape", np.inf
    )
    return "mape" if is_sound else "wape"
