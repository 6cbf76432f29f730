"""A backtest's windows as they stood when each forecast would have been issued."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from tkcast.config.params import WindowParams
from tkcast.data.grid import TimeGrid
from tkcast.data.lead import days_within, deadline_for, delay_of, usual_origin
from tkcast.data.panel import Panel
from tkcast.data.table import TIME
from tkcast.data.versions import instants
from tkcast.data.windows import Windows
from tkcast.model.fitted import FittedModel
from tkcast.model.intervals import Band

MOST_ROWS_AT_ONCE = 300_000


@dataclass(frozen=True)
class Schedule:
    """One forecast a day. The index is the position of its origin."""

    days: pd.DataFrame
    """`start` and `stop`, the day's positions, and `deadline`, as an instant."""

    @classmethod
    def of(cls, grid: TimeGrid, window: WindowParams, stretch: range) -> "Schedule":
        days = days_within(grid, stretch)
        deadlines = instants(pd.DatetimeIndex([deadline_for(day, window, grid.zone) for day in days]))
        columns = {"start": [own.start for own in days.values()], "stop": [own.stop for own in days.values()]}
        table = pd.DataFrame(columns | {"deadline": deadlines}, [usual_origin(grid, day, window) for day in days])
        return cls(table[~table.index.duplicated()])

    def wanted(self, origins: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """Which `positions` [window, step] lie in the day that each origin's forecast is for."""
        days = self.days.loc[origins]
        return (positions >= days[["start"]].to_numpy()) & (positions < days[["stop"]].to_numpy())


def band_as_issued(
    model: FittedModel, windows: Windows, origins: np.ndarray, targets: np.ndarray, schedule: Schedule | None
) -> Band:
    """Without a schedule, a forecast is taken to be issued as its first step begins."""
    panel, window = windows.panel, model.params.window
    positions = panel.positions[origins]
    if panel.versions is None or panel.grid.time(positions.max() + window.lead) < panel.versions.rows[TIME].min():
        return model.band(windows, origins, targets)
    first_steps = panel.grid.times(positions + window.gap + 1 - panel.grid.ending)
    issued = schedule.days["deadline"][positions].to_numpy() if schedule else instants(first_steps)
    size, bands = max(MOST_ROWS_AT_ONCE // (windows.reach + window.lead), 1) * windows.sizes.targets, []
    for part in (slice(start, start + size) for start in range(0, len(origins), size)):
        distinct, first, place = np.unique(origins[part], return_index=True, return_inverse=True)
        own = panel.slices(distinct, windows.reach, window.lead)
        known = own.known_at(issued[part][first].repeat(own.lengths))
        # Where no version had come at all, the last value that had is the best that can be done.
        lacking = known.values[panel.columns.known].isna() & own.values[panel.columns.known].notna()
        carried = known.values[panel.columns.known].groupby(own.series_of_row).ffill()
        known = replace(known, values=known.values.fillna(carried.where(lacking)))
        then = Windows(known, windows.preparation.for_panel(known, known.first, model.params), window)
        bands.append(model.band(then, then.panel.rows(place, positions[part]), targets[part]))
    return Band.joined(bands)


def targets_when_used(panel: Panel, window: WindowParams, origins: np.ndarray) -> np.ndarray:
    """Each row's targets as known to the forecast from its position in `origins`."""
    if panel.versions is None:
        return panel.targets
    waited = delay_of(window) if window.issue_time else pd.Timedelta(microseconds=window.gap * panel.grid.step)
    return panel.known_at(instants(panel.grid.times(origins + 1 - panel.grid.ending) + waited)).targets
