"""Rolling forecasts over a stretch of history."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from tkcast.config.params import IntervalParams
from tkcast.data.new_rows import with_targets
from tkcast.data.panel import Panel
from tkcast.data.windows import Windows
from tkcast.errors import InputError, listing
from tkcast.evaluation.tables import banded_table, with_quantiles
from tkcast.evaluation.tracker import Tracker, tracking_day
from tkcast.model.fitted import FittedModel, in_chunks
from tkcast.model.intervals import Band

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


def tracked_bands(
    model: FittedModel, rolling: Rolling, *, track: bool
) -> Iterator[tuple[np.ndarray, np.ndarray, Band]]:
    """Origins, targets and their bands, a chunk at a time in order of time, tracked by the values known by then."""
    windows, panel, window = rolling.windows, rolling.windows.panel, model.params.window
    ordered, count = rolling.origins[np.argsort(panel.positions[rolling.origins], kind="stable")], windows.sizes.targets
    day = tracking_day(panel.grid, window)
    tracker = Tracker(len(panel.series) * count, window, day, panel.positions[ordered[0]] if len(ordered) else 0)
    for origins, targets in in_chunks(ordered, windows):
        band, rows = model.band(windows, origins, targets), windows.forecast_rows(origins)
        if track:
            widths = tracker.tracked(
                panel.positions[origins].repeat(window.horizon),
                (panel.series_of_row[origins] * count + targets).repeat(window.horizon),
                (rows - origins[:, None]).ravel(),
                (panel.targets[rows, targets[:, None]] - band.forecast).ravel(),
                np.column_stack([band.below.ravel(), band.above.ravel()]),
            ).T.reshape(2, *rows.shape)
            band = replace(band, below=widths[0], above=widths[1])
        yield origins, targets, band


def backtest(model: FittedModel, panel: Panel, stretch: range, stride: int, intervals: IntervalParams) -> pd.DataFrame:
    rolling = roll(model, panel, stretch, stride)
    windows = rolling.windows
    if rolling.unscored:
        log.warning("No backtest for series that end early or are too short: %s.", listing(rolling.unscored))
    if (rows := len(rolling.origins) * windows.sizes.targets * windows.horizon) > MAX_TABLE_ROWS:
        raise InputError(f"the backtest would have {rows:,} rows; the limit is {MAX_TABLE_ROWS:,}. Raise --stride.")
    origins, targets, bands = zip(*tracked_bands(model, rolling, track=intervals.track), strict=True)
    steps = np.arange(windows.gap + 1, windows.lead + 1)
    table = banded_table(windows.panel, np.concatenate(origins), np.concatenate(targets), steps, Band.joined(bands))
    return with_quantiles(table, model.calibration, intervals.quantiles)
