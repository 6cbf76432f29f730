"""What a forecast is asked for: the next steps or one local day, and under which settings."""

from dataclasses import dataclass, field, replace
from datetime import date, timedelta

import pandas as pd

from tkcast.config.params import Params, WindowParams
from tkcast.data.reading.raw import Frame
from tkcast.data.reading.table import ISSUED
from tkcast.data.series.panel import Panel
from tkcast.data.series.versions import instants
from tkcast.data.time_grid.grid import TimeGrid
from tkcast.data.time_grid.local_days import check_days, day_positions, deadline_for, usual_origin
from tkcast.errors import InputError
from tkcast.forecasting.totals import Summing


class ClosedDay(InputError):
    """A day that has no step, so that nothing is due for it."""


@dataclass(frozen=True)
class TargetDay:
    day: date
    now: pd.Timestamp
    """Zoned."""

    def positions(self, grid: TimeGrid) -> range:
        check_days(grid)
        if not (positions := day_positions(grid, self.day)):
            raise ClosedDay(f"{self.day} is a day that the step {grid.freq!r} skips. Give a working day.")
        return positions

    def known_at(self, grid: TimeGrid, window: WindowParams) -> pd.Timestamp:
        """Return now, on the data's clock; or for a day that has begun, its deadline."""
        now = self.now.tz_convert(grid.zone) if grid.zone else self.now.tz_localize(None)
        return now if now.date() < self.day else deadline_for(self.day, window, grid.zone)

    def view(self, panel: Panel, window: WindowParams) -> Panel:
        """Return the rows as a backtest would have them: as known then, without readings after the usual origin."""
        self.positions(panel.grid)
        at = self.known_at(panel.grid, window)
        if panel.versions and (self.day <= self.now.date() or (panel.versions.rows[ISSUED] > at).any()):
            panel = panel.known_at(instants(pd.DatetimeIndex([at])).repeat(len(panel.values)))
        early, names = panel.positions <= usual_origin(panel.grid, self.day, window), panel.columns
        return replace(
            panel,
            values=panel.values.assign(**{n: panel.values[n].where(early) for n in names.target + names.observed}),
        )


def parse_day(day: str, params: Params, now: pd.Timestamp | None = None) -> TargetDay:
    """Parse `today`, `tomorrow` or a date. Without a time zone, the clock is the local one."""
    now = now or pd.Timestamp.now("UTC")
    now = (
        now.tz_convert(params.data.timezone) if params.data.timezone else pd.Timestamp(now.to_pydatetime().astimezone())
    )
    ahead = {"today": 0, "tomorrow": 1}.get(day.strip().lower())
    try:
        return TargetDay(date.fromisoformat(day.strip()) if ahead is None else now.date() + timedelta(ahead), now)
    except ValueError:
        raise InputError(f"the day cannot be {day!r}. Give tomorrow, or a date such as 2024-03-09.") from None


@dataclass(frozen=True)
class ForecastRequest:
    params: Params
    """Its `intervals` and `adapt` say which quantiles are given, and whether to track and correct."""
    future: Frame | None = None
    """Known covariates for the steps ahead."""
    horizon: int | None = None
    day: TargetDay | None = None
    """In place of the next steps."""
    summing: Summing = field(default_factory=Summing)
    scenario: str | None = None
    """Its name, if `future` is a what-if. That is compared with the plan, and never logged."""

    def __post_init__(self) -> None:
        if self.scenario is not None and (self.future is None or not self.scenario.strip()):
            raise InputError("a scenario needs a name, and the rows that it changes. Give those with --future FILE.")
