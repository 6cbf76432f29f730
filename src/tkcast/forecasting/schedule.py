"""When a backtest's forecasts would have been issued."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tkcast.config.params import WindowParams
from tkcast.data.features.as_issued import issue_instants
from tkcast.data.series.panel import Panel
from tkcast.data.series.versions import instants
from tkcast.data.time_grid.grid import TimeGrid
from tkcast.data.time_grid.local_days import days_within, deadline_for, usual_origin


@dataclass(frozen=True)
class IssueSchedule:
    """One forecast a day. The index is the position of its origin."""

    days: pd.DataFrame
    """`start` and `stop`, the day's positions, and `deadline`, as an instant."""

    @classmethod
    def of(cls, grid: TimeGrid, window: WindowParams, stretch: range) -> "IssueSchedule":
        days = days_within(grid, stretch)
        deadlines = instants(pd.DatetimeIndex([deadline_for(day, window, grid.zone) for day in days]))
        columns = {"start": [own.start for own in days.values()], "stop": [own.stop for own in days.values()]}
        table = pd.DataFrame(columns | {"deadline": deadlines}, [usual_origin(grid, day, window) for day in days])
        return cls(table[~table.index.duplicated()])

    def wanted(self, origins: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """Mark the `positions` [window, step] that lie in the day that each origin's forecast is for."""
        days = self.days.loc[origins]
        return (positions >= days[["start"]].to_numpy()) & (positions < days[["stop"]].to_numpy())


def targets_when_used(panel: Panel, window: WindowParams, origins: np.ndarray) -> np.ndarray:
    """Return each row's targets as known to the forecast from its position in `origins`."""
    if panel.versions is None:
        return panel.targets
    return np.where(
        np.isnan(panel.targets), np.nan, panel.known_at(issue_instants(panel.grid, window, origins)).targets
    )
