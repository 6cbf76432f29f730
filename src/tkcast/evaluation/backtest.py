"""Rolling forecasts over a stretch of history."""

import logging
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tkcast.data.new_rows import with_targets
from tkcast.data.panel import Panel
from tkcast.data.windows import Windows
from tkcast.errors import InputError, listing
from tkcast.model.fitted import FittedModel, in_chunks

log = logging.getLogger(__name__)
MAX_TABLE_ROWS = 50_000_000


@dataclass(frozen=True)
class Rolling:
    windows: Windows
    origins: np.ndarray
    unscored: list[str]
    """Series without a forecast in the stretch: they end before it, or begin within it."""


def roll(model: FittedModel, panel: Panel, stretch: range, stride: int = 1) -> Rolling:
    """Every `stride`-th origin whose forecast lies in the grid positions of `stretch`, from its first row on."""
    if stride < 1:
        raise InputError(f"the stride cannot be {stride}. Give a whole number of steps, 1 or more.")
    first_origin = stretch.start - model.params.window.gap - 1
    # A series that is new to the model is scaled by its rows up to the first origin, so it needs some.
    known = np.isin(panel.series, model.preparation.series)
    usable, _ = with_targets(panel, np.where(known, stretch.stop, first_origin + 1))
    if not (usable.observed_span[1] > stretch.start).any():
        raise InputError(
            f"has no target values to score from {panel.grid.time(stretch.start)} on, with history before them. "
            "Give rows on both sides of that time."
        )
    windows = model.windows(usable, np.full(len(usable.series), first_origin + 1))
    origins = windows.scored_origins(stretch.start, stretch.stop, stride)
    scored = {usable.series[series] for series in np.unique(windows.panel.series_of_row[origins])}
    return Rolling(windows, origins, [name for name in panel.series if name not in scored])


def backtest(model: FittedModel, panel: Panel, stretch: range, stride: int) -> pd.DataFrame:
    rolling = roll(model, panel, stretch, stride)
    if rolling.unscored:
        log.warning("No backtest for series that end early or start late: %s.", listing(rolling.unscored))
    if (rows := len(rolling.origins) * rolling.windows.sizes.targets * rolling.windows.horizon) > MAX_TABLE_ROWS:
        raise InputError(f"the backtest would have {rows:,} rows; the limit is {MAX_TABLE_ROWS:,}. Raise --stride.")
    return forecast_table(model, rolling.windows, rolling.origins, with_actuals=True)


def forecast_table(model: FittedModel, windows: Windows, origins: np.ndarray, *, with_actuals: bool) -> pd.DataFrame:
    """A row for each series, target, origin and step, in that order."""
    panel, target_names = windows.panel, windows.panel.columns.target
    chunks = list(in_chunks(origins, len(target_names)))
    values = np.concatenate([model.forecast(windows, *chunk) for chunk in chunks])
    origins, targets = (np.concatenate(parts) for parts in zip(*chunks, strict=True))
    order = np.lexsort((origins, targets, panel.series_of_row[origins]))
    rows = windows.forecast_rows(origins[order]).ravel()
    origins, targets = (np.repeat(column[order], windows.horizon) for column in (origins, targets))
    table = pd.DataFrame(
        {
            "series": pd.Index(panel.series).take(panel.series_of_row[origins]),
            "target": pd.Index(target_names).take(targets),
            "origin": panel.grid.times(panel.positions[origins]),
            "time": panel.grid.times(panel.positions[rows]),
            "step": rows - origins,
            "forecast": values[order].ravel(),
        }
    )
    return table.assign(actual=panel.targets[rows, targets]) if with_actuals else table
