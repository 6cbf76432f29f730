"""The one object that goes everywhere: raw rows in, forecasts in original units out."""

import copy
import logging
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Self

import pandas as pd

from tkcast.config.loading import Settings, changed, make_params
from tkcast.config.params import Params
from tkcast.data.dataset import check_trainable, parse_dataset
from tkcast.data.reading.raw import Frame, RawTable
from tkcast.data.reading.static_tables import static_roles
from tkcast.data.series.split import Part, settled
from tkcast.data.time_grid.local_days import with_lead
from tkcast.errors import InputError
from tkcast.evaluation.anomalies import find_anomalies
from tkcast.evaluation.backtest import backtest
from tkcast.evaluation.leaderboard import leaderboard_table
from tkcast.evaluation.refits import USUAL_CUTOFFS, backtest_with_refits
from tkcast.evaluation.scores import Scores, score
from tkcast.explanation.explain import Explanation, explain
from tkcast.forecasting.forecast import forecast
from tkcast.forecasting.labels import as_written
from tkcast.forecasting.request import ForecastRequest
from tkcast.forecasting.totals import Summing
from tkcast.models.fit import adapt_model
from tkcast.models.fitted import FittedModel
from tkcast.models.storage import load_models, save_models
from tkcast.stages.order import FIT_STAGES
from tkcast.stages.state import FitState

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
        series: Names | None = None,
        known: Names = (),
        observed: Names = (),
        static: Names = (),
        settings: Settings | None = None,
    ) -> None:
        roles = {"target": target, "time": time, "known": known, "observed": observed, "static": static}
        named = {f"data.{role}": [names] if isinstance(names, str) else list(names) for role, names in roles.items()}
        self.params = make_params(
            {
                **named,
                "data.series": series if isinstance(series, str) else list(series or ()),
                "window.horizon": horizon,
                **(settings or {}),
            }
        )
        self._models: dict[str, FittedModel] = {}
        self.tuned: Settings = {}
        """The search's winners, once `fit` has run."""

    @property
    def evaluated(self) -> FittedModel:
        return self._model("evaluated")

    @property
    def deployed(self) -> FittedModel:
        return self._model("deployed")

    def fit(self, frame: Frame, *, static: Frame | None = None) -> Self:
        """Search, train on the training part, then refit the same recipe through the latest row.

        `static` is a table, or a list of them, with ids and static columns. The model remembers those.
        """
        state, frame = FitState(), RawTable.of(frame).with_static(static)
        if frame.static:
            tables = [table.rows for table in frame.static]
            self.params = changed(self.params, static_roles(frame.rows, tables, self.params.data))
        state.parsed = parse_dataset(frame, self.params)
        check_trainable(state.parsed, self.params)
        for stage in FIT_STAGES:
            stage.run(state, self.params)
        self.params, self.tuned, self._models = with_lead(self.params, state.panel.grid), state.winners, state.models
        return self

    def adapt(self, frame: Frame) -> Self:
        """Return a copy that is fine-tuned with LoRA and reweighted, through the latest row. No gate checks it."""
        model, params = self.deployed, self.params.adapt
        panel = settled(model.observe(frame).recorded)
        return self.deploying(adapt_model(model, panel, int(panel.end.max()), params))

    def deploying(self, model: FittedModel) -> Self:
        """Return a copy that predicts with `model`."""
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
        correct: bool | None = None,
        by: Names = (),
        cumulative: bool = False,
        samples: int | None = None,
        scenario: str | None = None,
        static: Frame | None = None,
    ) -> pd.DataFrame:
        """Forecast the steps after the last target value, or those of `future`.

        Known covariates for those steps come from `future`, or from trailing rows with an empty target. A `horizon`
        longer than the model's is reached by forecasting from its own forecasts, which the column `rolled` marks.
        `quantiles` and `correct` override `intervals.quantiles` and `adapt.correct`.

        `by` gives totals by id or static columns, or of `all`; `cumulative` sums from the first step; `samples` gives
        paths in place of quantiles. Under a `scenario` name, `future` changes the rows ahead, and the two are compared.
        `static` describes series that are new to the model.
        """
        frame, future = (None if own is None else RawTable.of(own).with_static(static) for own in (frame, future))
        summing = Summing.of(by, cumulative=cumulative, samples=samples)
        request = ForecastRequest(self._overridden(quantiles, correct), future, horizon, None, summing, scenario)
        return forecast(self.deployed, self.deployed.observe(frame), request).written

    def backtest(
        self,
        frame: Frame,
        stride: int = 1,
        *,
        quantiles: Sequence[float] | None = None,
        correct: bool | None = None,
        by: Names = (),
        cumulative: bool = False,
        refit: bool | int = False,
    ) -> pd.DataFrame:
        """Forecast with the evaluated model from each origin, from the start of its test part to the end of `frame`.

        With `refit`, it is fitted again at that many cutoffs, or at four.
        """
        model, params = self.evaluated, self._overridden(quantiles, correct)
        panel = model.observe(frame).recorded
        part, end = model.split.test_part, int(panel.end.max())
        onwards = Part(part.start, end, {name: (start, end) for name, (start, _) in part.own.items()})
        job = model, panel, onwards, stride, params, Summing.of(by, cumulative=cumulative)
        if refit is False:
            return as_written(backtest(*job), panel)
        return as_written(backtest_with_refits(*job, USUAL_CUTOFFS if refit is True else refit), panel)

    def score(self, frame: Frame) -> Scores:
        """Score the evaluated model beside the baselines. `frame` must hold the rows that it was fitted on."""
        model = self.evaluated
        return score(model, model.observe(frame).recorded)

    def leaderboard(self) -> pd.DataFrame:
        """List each contender's weight, validation and test errors, and the CPU seconds of its fit in this process."""
        return leaderboard_table(self.evaluated, self.deployed, self.evaluated.fit_seconds)

    def anomalies(self, frame: Frame, reference: Frame | None = None, *, threshold: float = 1.0) -> pd.DataFrame:
        """Score each row as an anomaly. If `frame` lacks the rows that the model was fitted on, give a `reference`."""
        model = self.evaluated
        usual = None if reference is None else model.observe(reference).recorded
        return model.preparation.grid.as_written(find_anomalies(model, model.observe(frame).recorded, usual, threshold))

    def explain(self, frame: Frame, target: str | None = None) -> Explanation:
        """Explain the evaluated model's forecasts of `target`, by default the first."""
        return explain(self.evaluated, self.evaluated.observe(frame).recorded, target)

    def save(self, folder: str | PathLike[str]) -> None:
        save_models(Path(folder), {"evaluated": self.evaluated, "deployed": self.deployed})

    @classmethod
    def load(cls, folder: str | PathLike[str]) -> Self:
        forecaster = cls()
        forecaster._models = load_models(Path(folder))
        forecaster.params = forecaster.evaluated.params
        return forecaster

    def _overridden(self, quantiles: Sequence[float] | None, correct: bool | None) -> Params:
        given = {"intervals.quantiles": None if quantiles is None else list(quantiles), "adapt.correct": correct}
        settings = {key: value for key, value in given.items() if value is not None}
        return changed(self.params, settings) if settings else self.params

    def _model(self, role: str) -> FittedModel:
        if role not in self._models:
            raise InputError("this forecaster is not fitted. Call fit(frame), or Forecaster.load(folder).")
        return self._models[role]
