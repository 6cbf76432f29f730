"""A model's scores on the validation and test parts, beside the baselines."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tkcast.data.panel import Panel
from tkcast.evaluation.backtest import Rolling, roll
from tkcast.evaluation.baselines import fit_linear, fit_seasonal_naive, naive_error
from tkcast.evaluation.metrics import Errors, Forecasts
from tkcast.model.fitted import FittedModel

SAMPLE_CYCLES, MOST_SAMPLE_STEPS = 7, 1000


@dataclass(frozen=True)
class Scores:
    metrics: dict[str, dict[str, dict[str, float]]]
    """Part, then method, then metric. A metric that cannot be worked out is absent."""
    by_step: pd.DataFrame
    by_series: pd.DataFrame
    sample: pd.DataFrame
    """The first test forecasts of one series and target, end to end, with the actual values."""
    naive_period: int
    unscored: list[str]


def score(model: FittedModel, panel: Panel) -> Scores:
    split = model.split
    test = roll(model, panel, range(split.test, split.end))
    windows, training = test.windows, test.windows.panel.before(split.validation)
    naive = fit_seasonal_naive(training)
    methods: dict[str, Forecasts] = {
        "model": model,
        "seasonal_naive": naive,
        "linear": fit_linear(windows, split.validation),
    }
    unit = naive_error(training, naive.period)
    errors = {name: Errors(method, windows, test.origins) for name, method in methods.items()}
    validation = _validation_errors(methods, model, panel.only(np.isin(panel.series, windows.panel.series)))
    index = pd.MultiIndex.from_product([windows.panel.series, panel.columns.target], names=["series", "target"])
    by_series = pd.DataFrame({name: e.mae_by_series.ravel() for name, e in errors.items()}, index)
    by_series["mase"] = by_series["model"] / np.where(unit > 0, unit, np.nan).ravel()
    steps = pd.RangeIndex(windows.gap + 1, windows.lead + 1, name="step")
    return Scores(
        metrics={
            "validation": {name: _finite({"mae": e.mae, "rmse": e.rmse}) for name, e in validation.items()},
            "test": {
                name: _finite({"mae": e.mae, "rmse": e.rmse, "mase": e.scaled_mae(unit)}) for name, e in errors.items()
            },
        },
        by_step=pd.DataFrame({name: e.mae_by_step for name, e in errors.items()}, steps).reset_index(),
        by_series=by_series.dropna(subset="model").reset_index(),
        sample=_sample(model, test),
        naive_period=naive.period,
        unscored=test.unscored,
    )


def _validation_errors(methods: dict[str, Forecasts], model: FittedModel, panel: Panel) -> dict[str, Errors]:
    split = model.split
    panel = panel.before(split.test).only(np.isin(panel.series, model.preparation.series))
    windows = model.windows(panel, np.full(len(panel.series), split.validation))
    origins = windows.scored_origins(split.validation, split.test)
    return {name: Errors(method, windows, origins) for name, method in methods.items()}


def _sample(model: FittedModel, test: Rolling) -> pd.DataFrame:
    windows, panel = test.windows, test.windows.panel
    own = test.origins[panel.series_of_row[test.origins] == panel.series_of_row[test.origins[0]]]
    steps = min(SAMPLE_CYCLES * next(iter(panel.grid.periods), 24), MOST_SAMPLE_STEPS)
    origins = own[: steps : windows.horizon]
    rows = windows.forecast_rows(origins).ravel()
    return pd.DataFrame(
        {
            "step": np.arange(1, len(rows) + 1),
            "time": panel.grid.times(panel.positions[rows]),
            "actual": panel.targets[rows, 0],
            "forecast": model.forecast(windows, origins, np.zeros_like(origins)).ravel(),
        }
    )


def _finite(metrics: dict[str, float]) -> dict[str, float]:
    return {name: value for name, value in metrics.items() if math.isfinite(value)}
