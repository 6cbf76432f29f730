"""Chronos as a contender, with no training. Chronos-2 reads all targets and covariates of a series together."""

import warnings
from dataclasses import dataclass
from typing import Any, Self

import joblib
import numpy as np
import torch

from tkcast.config.params import Params
from tkcast.data.features.windows import Windows
from tkcast.data.series.panel import Panel
from tkcast.models.contender import Contender, Prediction, State
from tkcast.models.examples import Examples
from tkcast.models.pretrained.source import Source, load, pin
from tkcast.models.threads import with_threads

LONGEST_CONTEXT, MOST_COVARIATES, SERIES_AT_ONCE = 8192, 16, 32
# A job may read this many values for each million weights, which takes about half a minute on two cores.
VALUES_BY_WEIGHTS, FEWEST_ORIGINS = 4e7, 16


@dataclass(frozen=True)
class Chronos(Contender):
    name = "chronos"

    source: Source

    @classmethod
    def fit(cls, examples: Examples, params: Params) -> Self:
        assert params.ensemble.pretrained
        return cls(pin(params.ensemble.pretrained))

    def refit(self, examples: Examples, params: Params) -> Self:
        return self

    def affords(self, panel: Panel, params: Params) -> int:
        window, columns = params.window, panel.columns
        length = min(window.history or 0, LONGEST_CONTEXT, int(np.median(panel.lengths))) + window.lead
        variables = len([*columns.target, *columns.known, *columns.observed])
        millions = sum(weights.numel() for weights in load(self.source).inner_model.parameters()) / 1e6
        return max(int(VALUES_BY_WEIGHTS / millions / length / variables), FEWEST_ORIGINS)

    def predict(self, windows: Windows, origins: np.ndarray, targets: np.ndarray) -> Prediction:
        pipeline, (distinct, place) = load(self.source), np.unique(origins, return_inverse=True)
        known, observed = _covariates(windows)
        inputs = [_inputs(windows, origin, known, observed) for origin in distinct]
        with with_threads(joblib.cpu_count()), warnings.catch_warnings(action="ignore"):
            medians = np.stack(_medians(pipeline, inputs, windows.lead))[place, targets, windows.gap :]
        series = windows.panel.series_of_row[origins]
        centre, unit = (own[series, targets, None] for own in (windows.scaler.centre, windows.scaler.yardstick))
        is_blank = np.array([np.isnan(own["target"]).all(axis=1) for own in inputs])[place, targets, None]
        return Prediction(windows.from_past(np.where(is_blank, np.nan, centre + unit * medians), origins, targets))

    def state(self) -> State:
        return State(self.source.model_dump())

    @classmethod
    def from_state(cls, state: State, params: Params) -> Self:
        return cls(Source(place=state.facts["place"], revision=state.facts["revision"]))


def _covariates(windows: Windows) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Return the known and the observed columns that change within a series, with categories as their codes."""
    encoding, found = windows.preparation.encoding, []
    for role, features in (("known", windows.known), ("observed", windows.observed)):
        named = {*getattr(windows.panel.columns, role), "public holiday"}
        coded = sum(own.role == role and own.categories is not None for own in encoding.covariates)
        numbers = [column for column, name in zip(features.numbers.T, features.names, strict=True) if name in named]
        found.append([*numbers, *features.codes.T[:coded]][:MOST_COVARIATES])
    return found[0], found[1]


def _inputs(windows: Windows, origin: int, known: list[np.ndarray], observed: list[np.ndarray]) -> dict[str, Any]:
    panel, targets = windows.panel, np.arange(windows.sizes.targets)
    series = panel.series_of_row[origin]
    values = windows.past.latest(np.full(len(targets), origin), targets, min(windows.past.length, LONGEST_CONTEXT))
    values = values[:, np.argmax(~np.isnan(values).all(axis=0)) :] if np.isfinite(values).any() else values[:, -1:]
    length = values.shape[1]
    # Scaled here, since float32 cannot tell 1e9 from 1e9 + 10.
    values = (values - windows.scaler.centre[series, :, None]) / windows.scaler.yardstick[series, :, None]
    behind, ahead = slice(origin + 1 - length, origin + 1), slice(origin + 1, origin + 1 + windows.lead)
    return {
        "target": values.astype("f4"),
        "past_covariates": {str(n): column[behind].astype("f4") for n, column in enumerate([*known, *observed])},
        "future_covariates": {str(n): column[ahead].astype("f4") for n, column in enumerate(known)},
    }


def _medians(pipeline: Any, inputs: list[dict[str, Any]], steps: int) -> list[np.ndarray]:
    """Return [target, step] for each input. A model before Chronos-2 reads each target alone."""
    from chronos import Chronos2Pipeline

    if isinstance(pipeline, Chronos2Pipeline):
        found = pipeline.predict_quantiles(inputs, steps, [0.5], batch_size=SERIES_AT_ONCE)[0]
    else:
        found = [pipeline.predict_quantiles(torch.tensor(own["target"]), steps, [0.5])[0] for own in inputs]
    return [own[..., 0].numpy() for own in found]
