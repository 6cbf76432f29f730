"""The public data sets and how each is split and scored. tkcast and its peers both read them from here."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

SHARED = Path(os.environ.get("TKCAST_SHARED", Path(__file__).parents[2] / "shared"))
DAY_AHEAD = ("victoria", "isone", "tetouan", "bike")
ETT = ("ETTh1", "ETTh2", "ETTm1", "ETTm2")
LONG_HORIZON = (*ETT, "exchange_rate", "weather")
LATENCY_HISTORY = 2048
LEVELS = (0.1, 0.5, 0.9)
HORIZONS = (96, 192, 336, 720)


@dataclass(frozen=True)
class Task:
    frame: pd.DataFrame
    """`time`, the targets, then covariates known in advance."""
    targets: list[str]
    validation: int
    """Row numbers."""
    test: int
    stride: int

    @property
    def known(self) -> list[str]:
        return [name for name in self.frame if name not in ("time", *self.targets)]

    def first_rows(self, horizon: int) -> np.ndarray:
        """The row at which each test forecast begins."""
        return np.arange(self.test, len(self.frame) - horizon + 1, self.stride)

    def errors(self, forecasts: np.ndarray) -> dict[str, float]:
        """Of forecasts [window, step, target]."""
        horizon, values = forecasts.shape[1], self.frame[self.targets].to_numpy()
        squared = absolute = 0.0
        for first, forecast in zip(self.first_rows(horizon), forecasts, strict=True):
            error = forecast - values[first : first + horizon]
            squared, absolute = squared + np.square(error).sum(), absolute + np.abs(error).sum()
        return {"mse": squared / forecasts.size, "mae": absolute / forecasts.size}

    def quantile_errors(self, quantiles: np.ndarray) -> dict[str, float]:
        """Of the first target's test forecasts [window, step, level], at LEVELS."""
        rows = self.first_rows(quantiles.shape[1])[:, None] + np.arange(quantiles.shape[1])
        above = self.frame[self.targets[0]].to_numpy()[rows, None] - quantiles
        return {
            "pinball": float(np.maximum(np.array(LEVELS) * above, (np.array(LEVELS) - 1) * above).mean()),
            "coverage": float(((above[..., 0] >= 0) & (above[..., -1] <= 0)).mean()),
            "width": float((quantiles[..., -1] - quantiles[..., 0]).mean()),
        }


def load_task(name: str, stride: int | None = None) -> Task:
    task = _day_ahead(name) if name in DAY_AHEAD else _long_horizon(name)
    return replace(task, stride=stride) if stride else task


def day_ahead_path(name: str) -> Path:
    return SHARED / "data" / "day_ahead" / f"{name}.csv"


def _day_ahead(name: str) -> Task:
    """Whole days split 70/10/20, and a forecast from each midnight."""
    frame = pd.read_csv(day_ahead_path(name), parse_dates=["time"])
    days = len(frame) // 24
    return Task(frame, ["y"], int(0.7 * days) * 24, int(0.8 * days) * 24, stride=24)


def _long_horizon(name: str) -> Task:
    """Every column is a target, z-scored by its training rows, and every window is scored."""
    raw = pd.read_csv(SHARED / "data" / "long_horizon" / f"{name}.csv.gz")
    if name in ETT:
        validation, test, end = (rows * (4 if "m" in name else 1) for rows in (8640, 11520, 14400))
    else:
        validation, test, end = int(0.7 * len(raw)), len(raw) - int(0.2 * len(raw)), len(raw)
    values = raw.drop(columns="date")[:end]
    values = (values - values[:validation].mean()) / values[:validation].std(ddof=0)
    # The published protocol counts rows. Weather has one repeated stamp and one gap, which it ignores.
    first, second = pd.to_datetime(raw["date"][:2])
    frame = values.assign(time=pd.date_range(first, periods=end, freq=second - first))
    return Task(frame[["time", *values]], list(values), validation, test, stride=1)
