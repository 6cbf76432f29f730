"""A model's scores on the validation and test parts, beside the baselines."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tkcast.data.new_rows import with_targets
from tkcast.data.panel import Panel
from tkcast.data.windows import Windows
from tkcast.errors import InputError
from tkcast.evaluation.backtest import Rolling, roll
from tkcast.evaluation.baselines import fit_linear, fit_seasonal_naive, mase_unit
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
    windows = test.windows
    if not len(windows.training_origins(split.validation)):
        raise InputError("the baselines need the training rows. Give all the rows that the model was fitted on.")
    history = _history(windows, model)
    naive = fit_seasonal_naive(history.before(split.validation))
    methods: dict[str, Forecasts] = {
        "model": model,
        "seasonal_naive": naive,
        "linear": fit_linear(windows, split.validation),
    }
    unit = mase_unit(history, naive.period)
    errors = {name: Errors(method, windows, test.origins) for name, method in methods.items()}
    index = pd.MultiIndex.from_product([windows.panel.series, panel.columns.target], names=["series", "target"])
    by_series = {name: e.by_series(unit)["mae"] for name, e in errors.items()}
    by_series |= {name: errors["model"].by_series(unit)[name] for name in ("rmse", "mape", "smape", "mase")}
    steps = pd.RangeIndex(windows.gap + 1, windows.lead + 1, name="step")
    return Scores(
        metrics={
            "validation": _validation_metrics(methods, model, panel, naive.period),
            "test": {name: e.overall(unit) for name, e in errors.items()},
        },
        by_step=pd.DataFrame({name: e.by_step()["mae"] for name, e in errors.items()}, steps).reset_index(),
        by_series=pd.DataFrame({k: v.ravel() for k, v in by_series.items()}, index)
        .dropna(subset="model")
        .reset_index(),
        sample=_sample(model, test),
        naive_period=naive.period,
        unscored=test.unscored,
    )


def _history(windows: Windows, model: FittedModel) -> Panel:
    """The rows that give each series its unit of MASE: the training rows, or a new series' first ones."""
    panel = windows.panel
    known = np.isin(panel.series, model.preparation.series)
    return panel.reframed(panel.first, np.where(known, model.split.validation, windows.first_origins + 1))


def _validation_metrics(
    methods: dict[str, Forecasts], model: FittedModel, panel: Panel, period: int
) -> dict[str, dict[str, float]]:
    split = model.split
    panel = with_targets(panel.before(split.test))[0]
    windows = Windows.for_scoring(panel, model.preparation, model.params, split.validation)
    origins, unit = windows.scored_origins(split.validation, split.test), mase_unit(_history(windows, model), period)
    return {name: Errors(method, windows, origins).overall(unit) for name, method in methods.items()}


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
