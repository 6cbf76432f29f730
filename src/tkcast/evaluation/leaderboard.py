"""Each contender's errors on the same validation and test windows, beside its weight and its cost."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from tkcast.data.features.pairs import every_target
from tkcast.data.series.panel import Panel
from tkcast.data.series.partitions import sampled
from tkcast.data.series.split import Part, bounds
from tkcast.evaluation.metrics import Errors, point_terms
from tkcast.forecasting.rolling import roll_within
from tkcast.models.blend import Blend, as_blend
from tkcast.models.fitted import FittedModel
from tkcast.models.leaderboard import Leaderboard, Metrics
from tkcast.models.trials import Trials

PARTS, SHOWN = ("validation", "test"), ("mae", "mase")


def with_leaderboard(model: FittedModel, panel: Panel) -> FittedModel:
    """Score each contender of an evaluated model, and their blend."""
    metrics: dict[str, Metrics] = {}
    panel = sampled(panel)
    for label, part in zip(PARTS, (model.split.validation_part, model.split.test_part), strict=True):
        for name, found in _scored(model, panel, part).items():
            metrics.setdefault(name, {})[label] = found
    return replace(model, leaderboard=Leaderboard(metrics=metrics, failures=model.leaderboard.failures))


def leaderboard_table(evaluated: FittedModel, deployed: FittedModel, seconds: Mapping[str, float]) -> pd.DataFrame:
    """Return a row for each contender, the heaviest first. One that failed has no weight, and says why."""
    board, weights = evaluated.leaderboard, as_blend(deployed.contender).weights
    failures = board.failures | deployed.leaderboard.failures
    rows = [
        {
            "name": name,
            "weight": weights.get(name, 0.0),
            **{f"{p}_{m}": board.metrics.get(name, {}).get(p, {}).get(m, np.nan) for p in PARTS for m in SHOWN},
            "fit_seconds": seconds.get(name, np.nan),
            "failure": failures.get(name, ""),
        }
        for name in dict.fromkeys([*as_blend(evaluated.contender).weights, *failures])
    ]
    return pd.DataFrame(rows).sort_values(["weight", "validation_mase"], ascending=[False, True], ignore_index=True)


def _scored(model: FittedModel, panel: Panel, part: Part) -> dict[str, dict[str, float]]:
    rolling, blend = roll_within(model, panel, part), as_blend(model.contender)
    windows = rolling.windows
    trials = Trials.of(windows, rolling.origins[windows.has_labels(rolling.origins)], model.params, blend.contenders)
    if not len(trials.origins):
        return {}
    forecasts, pairs = dict(trials.forecasts), every_target(trials.origins, windows.sizes.targets)
    if len(forecasts) == len(blend.weights) > 1:
        forecasts[Blend.name] = np.sum([weight * forecasts[name] for name, weight in blend.weights.items()], axis=0)
    actual, found = np.where(rolling.wanted(pairs[0]), windows.actual(*pairs), np.nan), {}
    unit = trials.unit(before=bounds(model.split.validation_part, windows.panel)[0])
    for name, forecast in forecasts.items():
        errors = Errors(windows)
        errors.add(*pairs, point_terms(forecast, actual))
        found[name] = errors.totals(unit).overall()
    return found
