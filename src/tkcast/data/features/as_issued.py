"""Windows as they stood when each forecast would have been issued: without the values that came or changed later."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from tkcast.config.params import Params, WindowParams
from tkcast.data.features.windows import Windows
from tkcast.data.reading.table import TIME
from tkcast.data.series.versions import instants
from tkcast.data.time_grid.grid import TimeGrid
from tkcast.data.time_grid.local_days import delay_of

# Each origin gets its own copy of the rows around it, so this bounds the memory.
MOST_ROWS_AT_ONCE = 300_000


def issue_instants(grid: TimeGrid, window: WindowParams, origins: np.ndarray) -> np.ndarray:
    """Return when forecasts from `origins` are made: once their readings have come, or as their first step begins."""
    if window.issue_time:
        return instants(grid.times(origins + 1 - grid.ending) + pd.Timedelta(delay_of(window)))
    return instants(grid.times(origins + window.gap + 1 - grid.ending))


def as_issued(
    windows: Windows, params: Params, origins: np.ndarray, targets: np.ndarray, issued: np.ndarray | None = None
) -> Iterator[tuple[Windows, np.ndarray, np.ndarray]]:
    """Yield windows, origins and targets that stand for the given ones, in order. `issued` are their instants."""
    panel, window = windows.recorded, params.window
    positions = panel.positions[origins]
    if panel.versions is None or panel.grid.time(positions.max() + window.lead) < panel.versions.rows[TIME].min():
        yield windows, origins, targets
        return
    issued = issue_instants(panel.grid, window, positions) if issued is None else issued
    size = max(MOST_ROWS_AT_ONCE // (windows.reach + window.lead), 1)
    for part in np.split(np.arange(len(origins)), np.flatnonzero(np.diff(origins))[size - 1 :: size] + 1):
        distinct, first, place = np.unique(origins[part], return_index=True, return_inverse=True)
        own = panel.slices(distinct, windows.reach, window.lead)
        known = own.known_at(issued[part][first].repeat(own.lengths))
        # Where no version had come at all, the last value that had is the best that can be done.
        lacking = known.values[panel.columns.known].isna() & own.values[panel.columns.known].notna()
        carried = known.values[panel.columns.known].groupby(own.series_of_row).ffill()
        known = replace(known, values=known.values.fillna(carried.where(lacking)))
        then = Windows(known, windows.preparation.for_panel(known, known.first, params), params)
        yield then, then.panel.rows(place, positions[part]), targets[part]
