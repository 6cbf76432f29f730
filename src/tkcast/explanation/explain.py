"""Everything that explains a model's forecasts of one target."""

from dataclasses import dataclass

import numpy as np

from tkcast.data.features.pairs import sample_pairs
from tkcast.data.features.windows import Windows
from tkcast.data.series.panel import Panel
from tkcast.data.series.partitions import sampled
from tkcast.errors import InputError, listing
from tkcast.explanation.cycles import Cycle, find_cycles
from tkcast.explanation.responses import Response, find_responses
from tkcast.forecasting.rolling import roll
from tkcast.models.contender import Curve
from tkcast.models.fitted import FittedModel
from tkcast.models.threads import one_thread

# These bound the time and the memory of an explanation.
MOST_WINDOWS, FEWEST_WINDOWS, MOST_ROWS = 256, 8, 400_000
MOST_CYCLE_STEPS, MOST_CYCLE_WINDOWS = 20_000, 2048


@dataclass(frozen=True)
class Explanation:
    target: str
    responses: list[Response]
    cycles: list[Cycle]
    """Of the longest series."""
    curves: list[Curve]
    offsets: dict[str, float]
    averages: dict[str, float]
    attention: dict[str, float]
    influence: list[float]


def explain(model: FittedModel, panel: Panel, target: str | None = None) -> Explanation:
    """Explain the forecasts of one target, from windows all through `panel`, so that every season is among them."""
    names, window = panel.columns.target, model.params.window
    if (target := target or names[0]) not in names:
        raise InputError(f"there is no target {target!r}. The targets are {listing(names)}.")
    start, end = (panel := sampled(panel)).observed_span
    rolling = roll(model, panel, range(int(start.min()) + (window.lookback or 0) + window.gap, int(end.max())))
    windows, column = rolling.windows, names.index(target)
    # Each window is copied with the rows that bear on it, and padded by the longest cycle.
    rows = (windows.reach + max(windows.reach, *panel.grid.periods, 0) + 2 * window.lead) * -(-len(names) // 4)
    probes = 2 * len(model.preparation.encoding.covariates) + 1
    most = int(np.clip(min(MOST_ROWS // rows, model.affords(panel) // probes), FEWEST_WINDOWS, MOST_WINDOWS))
    origins = sample_pairs(rolling.origins, 1, most)[0]
    with one_thread():
        return Explanation(
            target=target,
            responses=find_responses(model, windows, origins, column),
            cycles=_cycles(model, windows, rolling.origins, column),
            **vars(model.contender.internals(windows, origins, column)),
        )


def _cycles(model: FittedModel, windows: Windows, origins: np.ndarray, target: int) -> list[Cycle]:
    owner = windows.panel.series_of_row[origins]
    origins = origins[owner == np.bincount(owner).argmax()][:: windows.horizon]
    origins = origins[
        -max(min(MOST_CYCLE_STEPS // windows.horizon, MOST_CYCLE_WINDOWS, model.affords(windows.panel)), 1) :
    ]
    forecast = model.forecast(windows, origins, np.full(len(origins), target))
    actual = windows.panel.targets[windows.forecast_rows(origins).ravel(), target]
    return find_cycles(actual, forecast.ravel(), windows.panel.grid.periods)
