"""New rows, checked against the rows before them; and the two read as one table."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import pandas as pd

from tkcast.config.params import DataParams
from tkcast.data.grid import DAY
from tkcast.data.merge import KEY, Changes, as_raw, changes, in_zone_of, localised, overlay
from tkcast.data.names import find_column, has_column
from tkcast.data.panel import Panel
from tkcast.data.placement import place_on_grid, zoned_times
from tkcast.data.precedent import Precedent
from tkcast.data.rate import find_spacing
from tkcast.data.read import numbered
from tkcast.data.table import SERIES, TIME, Table, parse_table
from tkcast.data.units import check_units
from tkcast.data.validate import check_values
from tkcast.errors import InputError, blaming

FEWEST_FOR_A_RATE = 12
# Just under what a mistyped month adds.
LONGEST_SILENCE = 27 * DAY
STRAY_SHARE, STRAY_DISTANCE = 0.1, 10


@dataclass(frozen=True)
class Batch:
    rows: pd.DataFrame
    """Those that change anything, typed, under the history's column names."""
    changes: Changes
    end_before: pd.Timestamp
    end: pd.Timestamp
    """The time of the last target value, without the batch and with it."""


def checked_batch(history: pd.DataFrame, frame: pd.DataFrame, columns: DataParams, *, plausible: bool) -> Batch:
    """If `plausible`, also refuse what is readable but unlikely: another unit or rate, or a stray time."""
    with blaming(history.attrs.get("source", "the history")):
        old = localised(_typed(history, columns))
        before = place_on_grid(old)[0]
    new = _typed_like(old, frame)
    check_values(new)
    if new.rows[[*columns.target, *columns.covariates]].isna().all(axis=None):
        raise InputError("has no values in the target or the covariates.")
    end_before = before.grid.time(before.observed_span[1].max() - 1)
    if columns.timezone and new.rows[TIME].dt.tz is None:
        new = _after_the_clock_change(localised(new), end_before)
    new = in_zone_of(old, new, checked=False)
    whole = overlay([old, new])
    check_values(whole)
    after = place_on_grid(whole)[0]
    if after.grid.freq != before.grid.freq:
        raise InputError(f"these rows would change the data's step from {before.grid.freq!r} to {after.grid.freq!r}.")
    found = changes(old, new)
    new = Table(new.rows[found.rows], new.columns)
    if plausible and len(new.rows):
        try:
            _check_times(before, new)
            _check_events(old, new)
            check_units(after, new)
        except InputError as error:
            raise InputError(f"{error} Correct the file or, if it is right, ingest it with --accept.") from None
    return Batch(as_raw(new), found, end_before, after.grid.time(after.observed_span[1].max() - 1))


def with_batches(history: pd.DataFrame, batches: Sequence[pd.DataFrame], columns: DataParams) -> pd.DataFrame:
    """Raw rows in which each batch's values win over those before it."""
    tables = [localised(_typed(history, columns))]
    named = [*columns.target, *columns.covariates]
    # Batches with the same columns are typed in one go, since there may be thousands.
    for _, run in groupby(batches, key=lambda batch: batch.dtypes.to_dict()):
        parts = list(run)
        rows = pd.concat(parts, ignore_index=True)
        table = _typed_like(tables[0], rows.assign(**{name: np.nan for name in named if not has_column(rows, name)}))
        table = in_zone_of(tables[0], table, checked=True)
        ends = np.cumsum([len(part) for part in parts])
        tables += [Table(table.rows[end - len(p) : end], table.columns) for p, end in zip(parts, ends, strict=True)]
    return as_raw(overlay(tables))


def _typed(frame: pd.DataFrame, columns: DataParams, precedent: Precedent | None = None) -> Table:
    """Columns without a role come along as text, since a later run may give them one."""
    frame = numbered(frame)
    table = parse_table(frame, columns, precedent)
    roles = table.columns.names
    rest = frame.loc[table.rows.index, ~frame.columns.duplicated(keep=False)]
    rest = rest.drop(columns=["", *(find_column(frame, name).name for name in roles)], errors="ignore").astype("str")
    return Table(table.rows.join(rest.mask(rest == "")), table.columns)


def _typed_like(history: Table, frame: pd.DataFrame) -> Table:
    categorical = [name for name in history.columns.covariates if history.rows[name].dtype != "float64"]
    end = history.rows[TIME][history.rows[history.columns.target].notna().any(axis=1)].max()
    usual = history.rows.select_dtypes("float64").abs().groupby(history.rows[SERIES]).mean()
    sizes = {name: (own.min(), own.max()) for name, own in usual.items()}
    table = _typed(frame, history.columns, Precedent(categorical, end, sizes))
    names = [name for name in history.rows.columns.drop(KEY) if has_column(table.rows, name)]
    return Table(table.rows.rename(columns={find_column(table.rows, n).name: n for n in names}), history.columns)


def _after_the_clock_change(batch: Table, end: pd.Timestamp) -> Table:
    """A file that begins in the repeated hour, when the history ends in it, goes on with its second half."""
    times = batch.rows[TIME]
    later = times + pd.Timedelta(hours=1)
    repeated = (later.dt.tz_localize(None) == times.dt.tz_localize(None)) & (times <= end) & (end < later)
    if not repeated[times.idxmin()]:
        return batch
    return Table(batch.rows.assign(**{TIME: times.mask(repeated & ~later.isin(times), later)}), batch.columns)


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
    later = positions >= end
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
