"""Errors against the values as recorded, summed as they come so that no forecast need be kept."""

from typing import Protocol

import numpy as np

from tkcast.data.windows import Windows
from tkcast.model.fitted import in_chunks

TERMS = ("count", "zeros", "absolute", "squared", "relative", "symmetric")


class Forecasts(Protocol):
    def forecast(self, windows: Windows, origins: np.ndarray, targets: np.ndarray) -> np.ndarray: ...


class Errors:
    """Of one method, over every step of every origin and target. Steps without a recorded value are left out."""

    def __init__(self, method: Forecasts, windows: Windows, origins: np.ndarray) -> None:
        panel = windows.panel
        self._by_series = {term: np.zeros((len(panel.series), windows.sizes.targets)) for term in TERMS}
        self._by_step = {term: np.zeros(windows.horizon) for term in TERMS}
        for rows, targets in in_chunks(origins, windows):
            actual = panel.targets[windows.forecast_rows(rows), targets[:, None]]
            for term, values in _terms(method.forecast(windows, rows, targets), actual).items():
                np.add.at(self._by_series[term], (panel.series_of_row[rows], targets), np.nansum(values, axis=1))
                self._by_step[term] += np.nansum(values, axis=0)

    def overall(self, unit: np.ndarray) -> dict[str, float]:
        """MASE is the mean over the series and targets that have a `unit`. What cannot be worked out is absent."""
        metrics = _metrics({term: totals.sum() for term, totals in self._by_series.items()})
        scaled = self.by_series(unit)["mase"]
        metrics["mase"] = _ratio(np.nansum(scaled), np.isfinite(scaled).sum())
        return {name: float(value) for name, value in metrics.items() if np.isfinite(value)}

    def by_series(self, unit: np.ndarray) -> dict[str, np.ndarray]:
        """[series, target]."""
        metrics = _metrics(self._by_series)
        return metrics | {"mase": _ratio(metrics["mae"], unit)}

    def by_step(self) -> dict[str, np.ndarray]:
        return _metrics(self._by_step)


def _terms(forecast: np.ndarray, actual: np.ndarray) -> dict[str, np.ndarray]:
    error, size = np.abs(forecast - actual), np.abs(actual)
    symmetric = np.where(error == 0, 0, _ratio(2 * error, size + np.abs(forecast)))
    terms = (~np.isnan(actual), actual == 0, error, error**2, _ratio(error, size), symmetric)
    return dict(zip(TERMS, terms, strict=True))


def _metrics(totals: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    count = totals["count"]
    return {
        "mae": _ratio(totals["absolute"], count),
        "mse": _ratio(totals["squared"], count),
        "rmse": np.sqrt(_ratio(totals["squared"], count)),
        "mape": 100 * _ratio(totals["relative"], count - totals["zeros"]),
        "mape_left_out": _ratio(totals["zeros"], count),
        "smape": 100 * _ratio(totals["symmetric"], count),
    }


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return top / np.where(bottom > 0, bottom, np.nan)
