"""How the forecast answers each covariate, in the covariate's and the target's own units.

A number's curve is its accumulated local effect: real windows are nudged a little, and the slopes are added up along
its range. Unlike setting it to each value in turn, that never asks about a heat wave on a winter's night.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from tkcast.data.features.covariates import Covariate
from tkcast.data.features.windows import Windows
from tkcast.data.series.panel import Panel
from tkcast.models.fitted import FittedModel

# As many as a page can show.
MOST_COVARIATES, MOST_CATEGORIES, BINS = 12, 8, 20
# A nudge is in standard deviations. A column that is mostly one value is treated as categories.
NUDGE, MEMORY_CYCLES, MOSTLY_ONE_VALUE = 0.15, 3, 0.95
# The share of extreme values that a curve leaves out at either end.
TRIMMED = 0.005


@dataclass(frozen=True)
class Response:
    covariate: str
    role: str
    values: list[float] | list[str]
    effects: list[float]
    """On the target. Of a number, against its mean effect; of a category, against the first and commonest."""


def find_responses(model: FittedModel, windows: Windows, origins: np.ndarray, target: int) -> list[Response]:
    """Measure the response to each covariate, the strongest first."""
    probe = _Probe(model, windows, origins, target)
    responses = []
    for covariate in model.preparation.encoding.covariates[:MOST_COVARIATES]:
        seen = probe.panel.values[covariate.name][probe.rows_of(covariate)]
        if (
            covariate.categories is not None
            or seen.nunique() <= 2
            or seen.value_counts(normalize=True).max() > MOSTLY_ONE_VALUE
        ):
            responses.append(_by_category(probe, covariate, windows.panel.values[covariate.name]))
        else:
            responses.append(_accumulated(probe, covariate))
    return sorted((r for r in responses if len(r.values) > 1), key=lambda response: -np.ptp(response.effects))


class _Probe:
    """Forecasts from a sample of origins, with one covariate changed."""

    def __init__(self, model: FittedModel, windows: Windows, origins: np.ndarray, target: int) -> None:
        source, self.cycle = windows.panel, next(iter(windows.panel.grid.periods), 1)
        history = max(windows.lookback + windows.moving_average, windows.past.length) + MEMORY_CYCLES * self.cycle
        self.panel, self.steps = source.slices(origins, history, windows.lead), np.arange(1 - history, windows.lead + 1)
        self.model, self.positions, self.target = model, source.positions[origins], target

    def rows_of(self, covariate: Covariate) -> np.ndarray:
        """Mark the rows to change: the steps ahead, an observed covariate's last cycle, or all of a static one."""
        steps = np.tile(self.steps, len(self.positions))
        return {"known": steps > 0, "observed": (steps <= 0) & (steps > -self.cycle)}.get(
            covariate.role, steps == steps
        )

    def forecast(self, covariate: Covariate, changed: pd.Series | str | float) -> np.ndarray:
        values = self.panel.values.copy()
        values[covariate.name] = values[covariate.name].mask(self.rows_of(covariate), changed)
        panel: Panel = replace(self.panel, values=values)
        windows = self.model.windows(panel, self.positions + 1)
        origins = windows.panel.rows(np.arange(len(self.positions)), self.positions)
        return self.model.forecast(windows, origins, np.full(len(origins), self.target))


def _accumulated(probe: _Probe, covariate: Covariate) -> Response:
    column, nudge = probe.panel.values[covariate.name], NUDGE * covariate.spread
    slopes = (probe.forecast(covariate, column + nudge) - probe.forecast(covariate, column - nudge)) / (2 * nudge)
    table = column.to_numpy().reshape(len(slopes), -1)
    at = table[:, -slopes.shape[1] :] if covariate.role == "known" else table[:, probe.steps == 0]
    at, slopes = (values.ravel() for values in np.broadcast_arrays(at, slopes))
    at, slopes = at[~np.isnan(at)], slopes[~np.isnan(at)]
    edges = np.unique(np.quantile(at, np.linspace(TRIMMED, 1 - TRIMMED, BINS + 1))) if len(at) else at
    if len(edges) < 2:
        return Response(covariate.name, covariate.role, [], [])
    bins = np.searchsorted(edges, at).clip(1, len(edges) - 1) - 1
    slope = pd.Series(slopes).groupby(bins).mean().reindex(range(len(edges) - 1)).ffill().bfill()
    effects = np.concatenate([[0], np.cumsum(slope * np.diff(edges))])
    return Response(
        covariate.name, covariate.role, edges.tolist(), (effects - np.interp(at, edges, effects).mean()).tolist()
    )


def _by_category(probe: _Probe, covariate: Covariate, column: pd.Series) -> Response:
    blank_counts = covariate.categories is not None and covariate.has_gaps
    levels = column.value_counts(dropna=not blank_counts).index[:MOST_CATEGORIES]
    means = np.array([probe.forecast(covariate, level).mean() for level in levels])
    names = ["(blank)" if pd.isna(level) else level if isinstance(level, str) else f"{level:g}" for level in levels]
    return Response(covariate.name, covariate.role, names, (means - means[:1]).tolist())
