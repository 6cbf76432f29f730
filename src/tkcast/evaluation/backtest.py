"""Rolling forecasts over a stretch of history."""

import logging
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tkcast.data.new_rows import with_targets
from tkcast.data.panel import Panel
from tkcast.data.windows import Windows, every_target
from tkcast.errors import InputError, listing
from tkcast.model.fitted import FittedModel

log = logging.getLogger(__name__)
MAX_TABLE_ROWS = 50_000_000


@dataclass(frozen=True)
class Rolling:
    windows: Windows
    origins: np.ndarray
    unscored: list[str]
    """Series without a forecast in the stretch: they end before it, or are shorter than a look-back."""


def roll(model: FittedModel, panel: Panel, stretch: range, stride: int = 1) -> Rolling:
    """Every `stride`-th origin whose forecast lies in the grid positions of `stretch`, from its first row on."""
    if stride < 1:
        raise InputError(f"the stride cannot be {stride}. Give a whole number of steps, 1 or more.")
    usable, _ = with_targets(panel, stretch.stop)
    if not (usable.observed_span[1] > stretch.start).any():
        raise InputError(
            f"has no target values to score from {panel.grid.time(stretch.start)} on, with history before them. "
            "Give rows on both sides of that time."
        )
    windows = Windows.for_scoring(usable, model.preparation, model.params, stretch.start)
    origins = windows.scored_origins(stretch.start, stretch.stop, stride)
    if not len(origins):
        raise InputError(
            f"has no series with a look-back before {panel.grid.time(stretch.stop - 1)} and values to score after it."
        )
    scored = {usable.series[series] for series in np.unique(windows.panel.series_of_row[origins])}
    return Rolling(windows, origins, [name for name in panel.series if name not in scored])


def backtest(model: FittedModel, panel: Panel, stretch: range, stride: int) -> pd.DataFrame:
    rolling = roll(model, panel, stretch, stride)
    if rolling.unscored:
        log.warning("No backtest for series that end early or are too short: %s.", listing(rolling.unscored))
    if (rows := len(rolling.origins) * rolling.windows.sizes.targets * rolling.windows.horizon) > MAX_TABLE_ROWS:
        raise InputError(f"the backtest would have {rows:,} rows; the limit is {MAX_TABLE_ROWS:,}. Raise --stride.")
    return forecast_table(model, rolling.windows, rolling.origins, with_actuals=True)


def forecast_table(model: FittedModel, windows: Windows, origins: np.ndarray, *, with_actuals: bool) -> pd.DataFrame:
    values = model.forecast_every_target(windows, origins).reshape(-1, windows.horizon)
    steps = np.arange(windows.gap + 1, windows.lead + 1)
    pairs = every_target(origins, windows.sizes.targets)
    return table_of(windows.panel, *pairs, steps, values, with_actuals=with_actuals)


def table_of(
    panel: Panel,
    origins: np.ndarray,
    targets: np.ndarray,
    steps: np.ndarray,
    values: np.ndarray,
    *,
    with_actuals: bool = False,
) -> pd.DataFrame:
    """From `values` [window, step], a row for each series, target, origin and step, in that order."""
    order = np.lexsort((origins, targets, panel.series_of_row[origins]))
    rows = (origins[order, None] + steps).ravel()
    origins, targets = (np.repeat(column[order], len(steps)) for column in (origins, targets))
    table = pd.DataFrame(
        {
            "series": pd.Index(panel.series).take(panel.series_of_row[origins]),
            "target": pd.Index(panel.columns.target).take(targets),
            "origin": panel.grid.times(panel.positions[origins]),
            "time": panel.grid.times(panel.positions[rows]),
            "step": rows - origins,
            "forecast": values[order].ravel(),
        }
    )
    return table.assign(actual=panel.targets[rows, targets]) if with_actuals else table
