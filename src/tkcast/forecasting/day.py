"""One local day's forecast by the model, from what was known in time."""

import logging
from itertools import compress

import numpy as np
import pandas as pd

from tkcast.data.reading.table import ISSUED, SERIES, TIME
from tkcast.data.series.panel import Panel, drop_empty_series
from tkcast.data.series.partitions import latest_rows, with_latest_rows
from tkcast.data.series.versions import Versions
from tkcast.data.time_grid.local_days import usual_origin
from tkcast.errors import InputError
from tkcast.forecasting.ahead import LONGEST_HORIZON, forecast_ahead
from tkcast.forecasting.future import (
    ForecastInputs,
    carried_past,
    note_unknowns,
    recent_length,
    with_future,
    with_known_filled,
)
from tkcast.forecasting.request import ForecastRequest, TargetDay
from tkcast.models.fitted import FittedModel

log = logging.getLogger(__name__)
LATE_DATA, OLDER_COVARIATES = "late data", "older covariates"
FAULTY_DATA, MISSING_COVARIATES = "faulty data", "missing covariates"
# A forecast rolled over more days than this would rest on nothing but itself.
MOST_DAYS_LATE = 60
# A feed has a habit if, on enough of the last days, its latest version was equally old to within the leeway.
HABIT_DAYS, FEWEST_HABIT_DAYS, LEEWAY = 14, 3, pd.Timedelta(hours=2)


def with_days_future(panel: Panel, model: FittedModel, request: ForecastRequest) -> Panel:
    """Add the request's future rows, as far as the forecast of its day can read them."""
    if request.future is None or request.day is None:
        return panel
    day = request.day.positions(panel.grid)
    return with_future(panel, request.future, model.preparation, range(day.start, day.stop + model.params.window.lead))


def day_bands(model: FittedModel, panel: Panel, target_day: TargetDay) -> pd.DataFrame:
    """Forecast one day as a banded table, whose column `fallback` is empty if all is well."""
    window, grid, day = model.params.window, panel.grid, target_day.positions(panel.grid)
    panel = current_series(panel, day)
    usual, end = usual_origin(grid, target_day.day, window), panel.end
    horizon = max(day.stop - int(end.min()) - window.gap, window.horizon)
    whole, panel = panel, latest_rows(panel, end, recent_length(panel) + model.preparation.encoding.max_gap)
    # A day that is due is forecast even if its covariates stop short.
    panel = panel.reframed(panel.first, np.maximum(panel.first + panel.lengths, day.stop))
    panel = carried_past(panel, day.stop, int(end.max()) + window.gap + horizon)
    panel, lacking = with_known_filled(
        panel, model.preparation.encoding, end + window.gap, end + window.gap + horizon, day
    )
    ahead, panel = panel, with_latest_rows(whole, panel)
    note_unknowns(panel, model.preparation)
    table = forecast_ahead(model, ForecastInputs(panel, end - 1), horizon)
    table = table[pd.Series(grid.positions(pd.DatetimeIndex(table["time"]))).between(day.start, day.stop - 1)]
    late = usual - grid.positions(pd.DatetimeIndex(table["origin"]))
    if late.any():
        log.warning("The readings end at %s, not at %s, so the band is wider.", table["origin"].min(), grid.time(usual))
    # A rolled step is widened already.
    growth = np.where(table["step"] > window.lead, 1, np.sqrt(table["step"] / (table["step"] - late)))
    older = _from_older_versions(table, panel.versions, target_day.known_at(grid, window))
    series = pd.Index(panel.series).get_indexer(table["series"])
    latest = model.faults(panel).untrusted[
        panel.rows(series, end[series] - 1), pd.Index(panel.columns.target).get_indexer(table["target"])
    ]
    blank = lacking[ahead.rows(series, grid.positions(pd.DatetimeIndex(table["time"])))]
    found = {LATE_DATA: late > 0, FAULTY_DATA: latest, OLDER_COVARIATES: older, MISSING_COVARIATES: blank}
    marks = ["; ".join(compress(found, row)) for row in zip(*found.values(), strict=True)]
    table = table.assign(below=table["below"] * growth, above=table["above"] * growth, fallback=marks)
    return table.drop(columns="rolled", errors="ignore").reset_index(drop=True)


def current_series(panel: Panel, day: range) -> Panel:
    """Keep the series whose readings end within a fortnight of the latest, which must not be long before the day."""
    panel = drop_empty_series(panel)[0]
    end, steps_a_day = panel.end, panel.grid.steps_a_day
    if not len(end):
        raise InputError(f"there is no reading from before {panel.grid.time(day.start)}. Give a later day.")
    if day.stop - end.max() > min(MOST_DAYS_LATE * steps_a_day, LONGEST_HORIZON // 2):
        raise InputError(
            f"the readings end at {panel.grid.time(end.max() - 1)}, too long before {panel.grid.time(day.start)}. "
            "Ingest newer ones, or give an earlier day."
        )
    return panel.only(end >= end.max() - HABIT_DAYS * steps_a_day)


def _from_older_versions(table: pd.DataFrame, versions: Versions | None, at: pd.Timestamp) -> np.ndarray:
    """Mark the rows for which a known column's latest version is older than usual at this time of day."""
    older, day = np.zeros(len(table), bool), pd.Timedelta(days=1)
    for name in versions.archives if versions else ():
        assert versions is not None
        own = versions.rows.loc[versions.rows[name].notna(), [SERIES, TIME, ISSUED]].dropna()
        own = own[own[TIME] >= table["time"].min() - HABIT_DAYS * day]
        ages = pd.DataFrame(
            {
                back: _ages(table["series"], table["time"] - back * day, own, _days_before(at, back))
                for back in range(HABIT_DAYS + 1)
            }
        )
        usual = ages.iloc[:, 1:].median(axis=1)
        # A calendar that was given once grows older every day, and that is no fault.
        has_habit = (ages.iloc[:, 1:].sub(usual, axis=0).abs() <= LEEWAY).sum(axis=1)
        has_habit = (has_habit >= FEWEST_HABIT_DAYS) & (2 * has_habit > ages.iloc[:, 1:].count(axis=1))
        if (stale := (has_habit & (ages[0] > usual + LEEWAY)).to_numpy()).any():
            log.warning("The latest version of %r has not come, so the one before it is used.", name)
            older |= stale
    return older


def _days_before(time: pd.Timestamp, days: int) -> pd.Timestamp:
    """Go back whole days on the wall clock, which feeds keep to."""
    wall = time.tz_localize(None) - pd.Timedelta(days=days)
    return wall.tz_localize(time.tz, ambiguous=False, nonexistent="shift_forward") if days else time


def _ages(series: pd.Series, times: pd.Series, versions: pd.DataFrame, at: pd.Timestamp) -> pd.TimedeltaIndex:
    latest = versions[versions[ISSUED] <= at].groupby([SERIES, TIME])[ISSUED].max()
    return at - pd.DatetimeIndex(latest.reindex(pd.MultiIndex.from_arrays([series, times])))
