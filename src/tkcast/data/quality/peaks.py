"""Whether a peak or a dip is data: it recurs in the calendar, lies by a holiday, or shows in many series at once."""

import numpy as np
import pandas as pd

from tkcast.data.series.calendar import moving_feasts, public_holidays, special_days
from tkcast.data.series.panel import Panel
from tkcast.data.time_grid.grid import DAY

# Another peak is like this one if it is this share of its height.
LIKENESS = 1 / 3
# Of this many earlier weeks, months or other cycles, two must have had one. For years, one is enough.
RECENT_CYCLES, YEARS = 7, 3
# In days: how far a peak may move from year to year and from month to month, and lie from a holiday.
YEARLY_LEEWAY, MONTHLY_LEEWAY, HOLIDAY_LEEWAY = 7, 3, 3
# A peak is real if this many series, and this share of them, have it at once.
FEWEST_SERIES, SHARE_OF_SERIES = 2, 0.1


def are_real_peaks(
    panel: Panel, rows: np.ndarray, targets: np.ndarray, heights: np.ndarray, hindsight: int | None
) -> np.ndarray:
    """Tell which readings, `heights` above the one before, are real. Later rows count only before `hindsight`."""
    if not len(rows):
        return np.zeros(0, bool)
    rises = panel.targets - panel.shifted(panel.targets, 1)
    real = _recur(panel, rises, (rows, targets), heights, hindsight) | _in_many_series(panel, rises, (rows, targets))
    # Within a day, one odd reading is no holiday's doing.
    return real | _by_a_holiday(panel, rows) if panel.grid.step >= DAY and not panel.grid.numbered else real


def _recur(
    panel: Panel, rises: np.ndarray, cells: tuple[np.ndarray, np.ndarray], heights: np.ndarray, hindsight: int | None
) -> np.ndarray:
    """Mark the peaks that have a like one at the same point of other cycles, months or years."""
    grid, (rows, targets) = panel.grid, cells
    here, owner = panel.positions[rows], panel.series_of_row[rows]

    def is_alike(positions: np.ndarray, leeway: int = 0) -> np.ndarray:
        positions = positions[:, None] + np.arange(-leeway, leeway + 1)
        age = positions - panel.first[owner, None]
        usable = (age >= 0) & (age < panel.lengths[owner, None]) & (np.abs(positions - here[:, None]) > 1)
        usable &= (positions < here[:, None]) | (hindsight is not None and positions < hindsight)
        shares = rises[np.where(usable, panel.first_rows[owner, None] + age, 0), targets[:, None]] / heights[:, None]
        return (usable & (shares >= LIKENESS)).any(axis=1)

    cycles = [n for n in range(-RECENT_CYCLES, RECENT_CYCLES + 1) if n > 0 or (n and hindsight is not None)]
    real = np.zeros(len(rows), bool)
    for period in grid.periods:
        real |= np.sum([is_alike(here - n * period) for n in cycles], axis=0) >= 2
    if grid.numbered or grid.months >= 12:
        return real
    times = grid.times(here).tz_localize(None)

    def moved(offset: pd.DateOffset | pd.Timedelta, walls: pd.DatetimeIndex = times) -> np.ndarray:
        return grid.positions((walls - offset).tz_localize(grid.zone, np.ones(len(walls), bool), "shift_forward"))

    if grid.step <= DAY:
        # Pay days move to the next working day, and months end on several dates.
        leeway = MONTHLY_LEEWAY * (grid.step == DAY)
        real |= np.sum([is_alike(moved(pd.DateOffset(months=n)), leeway) for n in cycles], axis=0) >= 2 + bool(leeway)
    leeway = YEARLY_LEEWAY * DAY // grid.step if grid.step >= DAY else 0
    for years in (n for n in cycles if abs(n) <= YEARS):
        real |= is_alike(moved(pd.DateOffset(years=years)), leeway)
    return real


def _in_many_series(panel: Panel, rises: np.ndarray, cells: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    """Mark the peaks at which enough series move the same way, each by a like share of its own level."""
    rows, targets = cells
    if len(set(panel.series)) < FEWEST_SERIES:
        return np.zeros(len(rows), bool)
    with np.errstate(divide="ignore", invalid="ignore"):
        shares = rises / np.abs(panel.targets - rises)
    then = np.flatnonzero(np.isin(panel.positions, panel.positions[rows]))
    # Windows of one series may stand side by side under its name.
    names = pd.factorize(pd.Index(panel.series))[0][panel.series_of_row[then]]
    then = then[~pd.DataFrame({"name": names, "position": panel.positions[then]}).duplicated().to_numpy()]
    real = np.zeros(len(rows), bool)
    for sign in (1, -1):
        moves = pd.DataFrame(sign * shares[then]).groupby(panel.positions[then])
        # The move of the least series among as many as are needed.
        needed = np.maximum(np.ceil(SHARE_OF_SERIES * moves.transform("count")), FEWEST_SERIES)
        least = (
            moves.obj.where(moves.rank(method="first", ascending=False) == needed).groupby(panel.positions[then]).max()
        )
        found = least.to_numpy()[least.index.get_indexer(panel.positions[rows]), targets]
        own = sign * shares[rows, targets]
        real |= (own > 0) & (found >= LIKENESS * own)
    return real


def _by_a_holiday(panel: Panel, rows: np.ndarray) -> np.ndarray:
    """Mark the rows by a holiday: the table's own, those of `data.holidays`, and feasts that move trade widely."""
    grid, positions = panel.grid, panel.positions[rows]
    steps = max(HOLIDAY_LEEWAY * DAY // grid.step, 1) if not grid.months else 0
    near = (rows[:, None] + np.arange(-steps, steps + 1)).clip(0, len(panel.values) - 1)
    marked = (special_days(panel)[rows]) | ((public_holidays(panel) > 0)[near].any(axis=1) & (not grid.months))
    start, end = grid.beginnings(positions), grid.beginnings(positions + 1)
    feasts = pd.DatetimeIndex(
        sorted(day for year in range(start.year.min() - 1, end.year.max() + 1) for day in _feasts(year))
    )
    # A weekly row may be stamped with its last day.
    leeway = pd.Timedelta(days=HOLIDAY_LEEWAY if grid.step == DAY else 7)
    by_feast = feasts.searchsorted(end + leeway if grid.step == DAY else end) > feasts.searchsorted(start - leeway)
    return marked | (by_feast & (grid.months < 3))


def _feasts(year: int) -> list[pd.Timestamp]:
    """List a year's Christmas, New Year, Black Friday and Easter."""
    return [pd.Timestamp(year, 12, 23), pd.Timestamp(year, 12, 30), *moving_feasts(year)]
