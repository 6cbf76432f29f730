"""New rows, checked against the rows before them; and the two read as one table."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from tkcast.config.params import DataParams
from tkcast.data.feeds import densified, typed, typed_like
from tkcast.data.grid import DAY
from tkcast.data.merge import KEY, Arrival, Changes, as_raw, changes, in_zone_of, localised, overlay, resolved
from tkcast.data.panel import Panel
from tkcast.data.placement import place_on_grid, zoned_times
from tkcast.data.rate import find_spacing
from tkcast.data.table import ISSUED, SERIES, TIME, Table
from tkcast.data.units import check_units
from tkcast.data.validate import check_values
from tkcast.errors import InputError, blaming

FEWEST_FOR_A_RATE, MOST_REPEATS = 12, 0.2
# Just under what a mistyped month adds.
LONGEST_SILENCE = 27 * DAY
STRAY_SHARE, STRAY_DISTANCE = 0.1, 10


@dataclass(frozen=True)
class Batch:
    rows: pd.DataFrame
    """Those that change anything, typed, under the history's column names."""
    changes: Changes
    columns: list[str]
    """Those that it has values in."""
    end_before: pd.Timestamp
    end: pd.Timestamp
    """The time of the last target value, without the batch and with it."""


def checked_batch(
    history: pd.DataFrame,
    frame: pd.DataFrame,
    columns: DataParams,
    *,
    plausible: bool,
    issued: str | None = None,
    arrived: pd.Timestamp | None = None,
) -> Batch:
    """If `plausible`, also refuse what is readable but unlikely: another unit or rate, or a stray time."""
    with blaming(history.attrs.get("source", "the history")):
        old = replace(localised(resolved(typed(history, columns))), versions=None)
        before = place_on_grid(old)[0]
    new = typed_like(old, frame, issued)
    check_values(new)
    given = [name for name in [*columns.target, *columns.covariates, *columns.optional] if name in new.rows]
    if not (given := [name for name in given if new.rows[name].count()]):
        raise InputError("has no values in the target or the covariates.")
    end_before = before.grid.time(before.observed_span[1].max() - 1)
    if columns.timezone and new.rows[TIME].dt.tz is None and ISSUED not in new.rows:
        new = _after_the_clock_change(localised(new), end_before)
    every_version = densified(in_zone_of(old, new, checked=False), before.grid.recorded_step)
    new = replace(resolved(every_version), versions=None)
    whole = overlay([old, new])
    check_values(whole)
    after = place_on_grid(whole)[0]
    if after.grid.freq != before.grid.freq:
        raise InputError(f"these rows would change the data's step from {before.grid.freq!r} to {after.grid.freq!r}.")
    found = changes(old, new)
    # A forecast that is issued again unchanged is still news: the latest version has come.
    ahead = arrived is not None and new.rows[TIME].dt.tz is not None and (new.rows[TIME] > arrived).to_numpy()
    new = Table(new.rows[found.rows | ahead], new.columns)
    if plausible and len(new.rows):
        try:
            _check_repeats(new)
            _check_times(before, new)
            _check_events(old, new)
            check_units(after, new)
        except InputError as error:
            raise InputError(f"{error} Correct the file or, if it is right, ingest it with --accept.") from None
    if is_archive := ISSUED in every_version.rows:
        # Old forecasts stand beside what was observed, and revise nothing.
        found = replace(found, revised_values=changes(old, overlay([old, every_version])).revised_values)
    rows = as_raw(every_version if is_archive else new)
    return Batch(rows, found, given, end_before, after.grid.time(after.observed_span[1].max() - 1))


def with_batches(
    history: pd.DataFrame, batches: Sequence[pd.DataFrame], columns: DataParams, arrivals: Sequence[Arrival] = ()
) -> pd.DataFrame:
    """Raw rows in which each value's latest version wins, and those before it are kept."""
    first, alike = localised(typed(history, columns)), defaultdict(list)
    for place, batch in enumerate(batches):
        alike[str(batch.dtypes.to_dict())].append(place)
    tables = [first] * (len(batches) + 1)
    # Batches with the same columns are typed in one go, since there may be thousands.
    for places in alike.values():
        rows = pd.concat([batches[place] for place in places], ignore_index=True)
        table, end = in_zone_of(first, typed_like(first, rows), checked=True), 0
        for place in places:
            start, end = end, end + len(batches[place])
            tables[place + 1] = Table(table.rows[start:end], table.columns)
    return as_raw(overlay(tables, arrivals))


def _after_the_clock_change(batch: Table, end: pd.Timestamp) -> Table:
    """A file that begins in the repeated hour, when the history ends in it, goes on with its second half."""
    times = batch.rows[TIME]
    later = times + pd.Timedelta(hours=1)
    repeated = (later.dt.tz_localize(None) == times.dt.tz_localize(None)) & (times <= end) & (end < later)
    if not repeated[times.idxmin()]:
        return batch
    return Table(batch.rows.assign(**{TIME: times.mask(repeated & ~later.isin(times), later)}), batch.columns)


def _check_repeats(batch: Table) -> None:
    values = batch.rows.groupby(KEY)[[*batch.columns.target, *batch.columns.covariates]].nunique()
    if not batch.columns.aggregate and (values > 1).any(axis=1).sum() > max(
        MOST_REPEATS * len(values), 4 * len(values.index.unique(0))
    ):
        raise InputError(
            "its times repeat with different values, which would be averaged. If it holds several issues of a "
            "forecast, name their column with --issued, or data.issued in params.yaml."
        )


def _check_events(history: Table, batch: Table) -> None:
    """A batch's rows replace all those of the same time, so one late sale would take the place of its day's."""
    if history.columns.aggregate == "sum":
        new, old = (table.rows.dropna(subset=table.columns.target).groupby(KEY).size() for table in (batch, history))
        if (fewer := new < old.reindex(new.index, fill_value=0)).any():
            key = fewer.idxmax()
            raise InputError(f"it has {new[key]} rows for {key[1]}, which would replace the {old[key]} there are.")


def _check_times(history: Panel, batch: Table) -> None:
    grid, times = history.grid, zoned_times(batch, history.grid)
    positions, end = grid.place(times), history.observed_span[1].max()
    later = (positions >= end) & batch.rows[batch.columns.target].notna().any(axis=1).to_numpy()
    if len(np.unique(positions[later])) >= FEWEST_FOR_A_RATE and not (grid.working_days or grid.events):
        spacing = find_spacing(times[later], pd.factorize(batch.rows[SERIES])[0][later])
        # A column of sparse events, such as sales, may skip steps as a habit.
        coarser = spacing and spacing.step > 1.5 * grid.step and np.isnan(history.targets).all(axis=1).mean() < 0.2
        if spacing and (coarser or (spacing.step < 0.75 * grid.step and not history.columns.freq)):
            raise InputError(
                f"its rows are {pd.Timedelta(microseconds=spacing.step)} apart, and the data's step is {grid.freq!r}."
            )
    distinct = np.unique(positions[batch.rows[batch.columns.target].notna().any(axis=1)])
    if len(distinct) and distinct[0] - end > max(STRAY_DISTANCE * len(distinct), LONGEST_SILENCE // grid.step):
        raise InputError(f"it begins at {grid.time(distinct[0])}, long after the data's end at {grid.time(end - 1)}.")
    if len(distinct) > 1:
        widest = int(np.diff(distinct).argmax()) + 1
        far = distinct[widest] - max(distinct[widest - 1], end) > STRAY_DISTANCE * len(distinct)
        if far and len(distinct) - widest <= max(STRAY_SHARE * len(distinct), 1):
            raise InputError(f"the time {grid.time(distinct[widest])} lies far beyond the rest, as if mistyped.")
