"""The one object that goes everywhere: raw rows in, forecasts in original units out."""

import copy
import logging
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Self

import pandas as pd

from tkcast.config.loading import Settings, changed, make_params
from tkcast.config.params import IntervalParams
from tkcast.data.dataset import check_own_rules, load_dataset, note_dropped
from tkcast.data.features.preparation import prepare
from tkcast.data.observations import read_history
from tkcast.data.reading.files import Frame
from tkcast.data.series.calendar import check_holidays
from tkcast.data.series.panel import Panel
from tkcast.data.series.split import Part, settled
from tkcast.data.time_grid.local_days import with_lead
from tkcast.errors import InputError
from tkcast.evaluation.anomalies import find_anomalies
from tkcast.evaluation.backtest import backtest
from tkcast.evaluation.scores import Scores, score
from tkcast.explanation.explain import Explanation, explain
from tkcast.forecasting.ahead import checked_horizon, forecast_ahead
from tkcast.forecasting.future import ready_to_forecast
from tkcast.forecasting.tables import with_quantiles
from tkcast.models.fit import fit_deployed, fit_evaluated
from tkcast.models.fitted import FittedModel
from tkcast.models.history import History
from tkcast.models.recipe import resolve
from tkcast.models.storage import load_models, save_models
from tkcast.models.timetk.training.lora import adapt_model

log = logging.getLogger(__name__)
Names = str | Sequence[str]


class Forecaster:
    """Fits two models: `evaluated` saw no test row and is scored; `deployed` saw every row and predicts.

    `settings` takes any key of params.yaml, such as {"window.gap": 24, "tune.enabled": False}.
    """

    def __init__(
        self,
        target: Names = (),
        *,
        horizon: int | None = None,
        time: Names = (),
        series: str | None = None,
        known: Names = (),
        observed: Names = (),
        static: Names = (),
        settings: Settings | None = None,
    ) -> None:
        roles = {"target": target, "time": time, "known": known, "observed": observed, "static": static}
        named = {f"data.{role}": [names] if isinstance(names, str) else list(names) for role, names in roles.items()}
        self.params = make_params({**named, "data.series": series, "window.horizon": horizon, **(settings or {})})
        self._models: dict[str, FittedModel] = {}
        self.histories: list[History] = []
        self.tuned: Settings = {}
        """These two are left by `fit`: how each evaluated network's training went, and the search's winners."""

    @property
    def evaluated(self) -> FittedModel:
        return self._model("evaluated")

    @property
    def deployed(self) -> FittedModel:
        return self._model("deployed")

    def fit(self, frame: Frame) -> Self:
        """Search, train on the training part, then refit the same recipe through the latest row."""
        # Loading a model to predict with it should not pay for importing Optuna.
        from tkcast.search.staged import search

        panel, split = load_dataset(frame, self.params)
        check_own_rules(frame, self.params)
        check_holidays(panel)
        self.params, training = with_lead(self.params, panel.grid), split.training_rows(panel)
        preparation = prepare(training, self.params)
        note_dropped(preparation.encoding)
        self.tuned = search(panel, preparation, split, self.params).winners
        recipe = resolve(changed(self.params, self.tuned), training)
        evaluated, self.histories = fit_evaluated(panel, preparation, split, recipe)
        self._models = {"evaluated": evaluated, "deployed": fit_deployed(panel, evaluated, self.histories)}
        return self

    def adapt(self, frame: Frame) -> Self:
        """A copy whose deployed model is fine-tuned with LoRA through the latest row. No gate checks that it gains."""
        model, params = self.deployed, self.params.adapt
        panel = settled(read_history(frame, model.preparation))
        return self.deploying(adapt_model(model, panel, int(panel.end.max()), params))

    def deploying(self, model: FittedModel) -> Self:
        """A copy that predicts with `model`."""
        other = copy.copy(self)
        other._models = self._models | {"deployed": model}
        return other

    def predict(
        self,
        frame: Frame,
        future: Frame | None = None,
        *,
        horizon: int | None = None,
        quantiles: Sequence[float] | None = None,
    ) -> pd.DataFrame:
        """Forecast the steps after the last target value, or those of `future`.

        Known covariates for those steps come from `future`, or from trailing rows with an empty target. A `horizon`
        longer than the model's is reached by forecasting from its own forecasts, which the column `rolled` marks.
        """
        levels = self._intervals(quantiles).quantiles
        table = self.predict_banded(read_history(frame, self.deployed.preparation), future, horizon)
        return self.deployed.preparation.grid.as_written(with_quantiles(table, self.deployed.calibration, levels))

    def predict_banded(self, history: Panel, future: Frame | None, horizon: int | None) -> pd.DataFrame:
        """`predict` for rows that are read already, and for bands that will be tracked before they become quantiles."""
        model = self.deployed
        window, horizon = model.params.window, checked_horizon(model, horizon)
        ready = ready_to_forecast(
            history, model.preparation, model.params, future, horizon, related=model.split.related
        )
        if horizon > window.horizon:
            log.warning("Beyond step %d the forecast is rolled: it rests on the model's own forecasts.", window.lead)
        return forecast_ahead(model, ready, horizon)

    def backtest(self, frame: Frame, stride: int = 1, *, quantiles: Sequence[float] | None = None) -> pd.DataFrame:
        """Rolling forecasts by the evaluated model, from the first row of its test part to the end of `frame`."""
        model, intervals = self.evaluated, self._intervals(quantiles)
        panel = read_history(frame, model.preparation)
        part, end = model.split.test_part, int(panel.end.max())
        onwards = Part(part.start, end, {name: (start, end) for name, (start, _) in part.own.items()})
        return panel.grid.as_written(backtest(model, panel, onwards, stride, intervals))

    def score(self, frame: Frame) -> Scores:
        """The evaluated model's errors beside the baselines'. `frame` must hold the rows that it was fitted on."""
        model = self.evaluated
        return score(model, read_history(frame, model.preparation))

    def anomalies(self, frame: Frame, reference: Frame | None = None, *, threshold: float = 1.0) -> pd.DataFrame:
        """Each row's score by the evaluated model. If `frame` lacks the rows it was fitted on, give a `reference`."""
        model = self.evaluated
        usual = None if reference is None else read_history(reference, model.preparation)
        return model.preparation.grid.as_written(
            find_anomalies(model, read_history(frame, model.preparation), usual, threshold)
        )

    def explain(self, frame: Frame, target: str | None = None) -> Explanation:
        """Why the evaluated model forecasts `target`, by default the first, as it does."""
        return explain(self.evaluated, read_history(frame, self.evaluated.preparation), target)

    def save(self, folder: str | PathLike[str]) -> None:
        save_models(Path(folder), {"evaluated": self.evaluated, "deployed": self.deployed})

    @classmethod
    def load(cls, folder: str | PathLike[str]) -> Self:
        forecaster = cls()
        forecaster._models = load_models(Path(folder))
        forecaster.params = forecaster.evaluated.params
        return forecaster

    def _intervals(self, quantiles: Sequence[float] | None) -> IntervalParams:
        if quantiles is None:
            return self.params.intervals
        return changed(self.params, {"intervals.quantiles": list(quantiles)}).intervals

    def _model(self, role: str) -> FittedModel:
        if role not in self._models:
            raise InputError("this forecaster is not fitted. Call fit(frame), or Forecaster.load(folder).")
        return self._models[role]
