"""New rows, checked against the rows before them; and the two read as one table."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from tkcast.config.params import CleanParams, DataParams
from tkcast.data.batches.cancellations import with_cancellations
from tkcast.data.batches.feeds import densified, typed_like
from tkcast.data.batches.rules import BATCH_RULES, Addition
from tkcast.data.quality.clean import fit_cleaner
from tkcast.data.quality.faults import PLACEHOLDER, Faults, describe_faults, list_faults
from tkcast.data.quality.validation.rules import READABLE, findings, require
from tkcast.data.reading import packing
from tkcast.data.reading.names import has_column
from tkcast.data.reading.raw import Frame, RawTable, numbered
from tkcast.data.reading.table import ISSUED, SERIES, TIME, Table, parse_every_column
from tkcast.data.series.merge import Arrival, Changes, as_raw, changes, in_zone_of, localised, overlay, split_versions
from tkcast.data.series.partitions import partitions
from tkcast.data.series.placement import place_on_grid, zoned_times
from tkcast.errors import InputError, blaming

BATCH = "<batch>"
# Of a large history, a batch is compared with at least this much.
LEAST_COMPARED = pd.Timedelta(days=91)


@dataclass(frozen=True)
class CheckedBatch:
    rows: pd.DataFrame
    """The rows that change anything, typed, under the history's column names."""
    changes: Changes
    columns: list[str]
    """The columns in which the batch has values."""
    end_before: pd.Timestamp
    end: pd.Timestamp
    """The time of the last target value, without the batch and with it."""
    untrusted: str = ""
    """Its values that will be masked, in words."""
    expectations: tuple[dict[str, Any], ...] = ()
    """What was checked, with each result."""


def checked_batch(
    history: Frame,
    frame: Frame,
    columns: DataParams,
    *,
    plausible: bool,
    rules: Sequence[dict[str, Any]] = (),
    issued: str | None = None,
    arrived: pd.Timestamp | None = None,
    complete: bool = False,
) -> CheckedBatch:
    """Validate new rows by the built-in rules and the user's. If `plausible`, they must also resemble the history.

    `complete` rows are all that there are for their span, so a sale that they lack has been cancelled.
    """
    from tkcast.data.quality.validation.suite import run_suite

    raw = RawTable.of(frame)
    with blaming(RawTable.of(history).source or "the history"):
        everything = replace(localised(split_versions(parse_every_column(history, columns))), versions=None)
    new = typed_like(everything, raw, issued)
    with blaming(RawTable.of(history).source or "the history"):
        before, placed_before = place_on_grid(old := _bearing_on(new, everything))
    require(READABLE, new)
    # The columns that the file lacks are blank here, and no rule is about them.
    own = Table(
        new.rows.drop(columns=[n for n in [*columns.target, *columns.covariates] if not has_column(raw.rows, n)]),
        new.columns,
    )
    given = [name for name in [*columns.target, *columns.covariates, *columns.optional] if name in new.rows]
    if not (given := [name for name in given if new.rows[name].count()]):
        raise InputError("has no values in the target or the covariates.")
    end_before = before.grid.time(before.end.max() - 1)
    if columns.timezone and new.rows[TIME].dt.tz is None and ISSUED not in new.rows:
        new = _after_the_clock_change(localised(new), end_before)
    new = in_zone_of(old, new, checked=False)
    if complete and columns.adds_rows and set(columns.target) & set(given):
        new = with_cancellations(old, new, plausible=plausible)
    every_version = densified(new, before.grid.recorded_step)
    new = replace(split_versions(every_version), versions=None)
    whole = overlay([old, new])
    built_in = list(findings(READABLE, whole))
    if any(finding.stops for finding in built_in):
        run_suite(built_in, (), whole).enforce()
    after, placed_after = place_on_grid(whole)
    if after.grid.freq != before.grid.freq:
        raise InputError(f"these rows would change the data's step from {before.grid.freq!r} to {after.grid.freq!r}.")
    found = changes(old, new)
    # A forecast that is issued again unchanged is still news: the latest version has come.
    ahead = arrived is not None and new.rows[TIME].dt.tz is not None and (new.rows[TIME] > arrived).to_numpy()
    new = Table(new.rows[found.rows | ahead], new.columns)
    # A series is judged by its earlier rows, and a new one by its own.
    earlier = np.where(
        pd.Index(after.series).isin(before.series), after.grid.first_position_from(end_before) + 1, after.end
    )
    plain = CleanParams(outliers=False)
    faults = Faults.joined(
        [fit_cleaner(own.before(earlier[place]), plain).faults(own) for place, own in partitions(after)]
    )
    if plausible and len(new.rows):
        built_in += findings(
            BATCH_RULES, Addition(old, new, before, after.without(faults.kind == PLACEHOLDER), complete)
        )
    (
        outcome := run_suite(
            built_in, rules, overlay([everything, new]) if rules and old is not everything else whole, own
        )
    ).enforce()
    if is_archive := ISSUED in every_version.rows:
        # Old forecasts stand beside what was observed, and revise nothing.
        found = replace(found, revised_values=changes(old, overlay([old, every_version])).revised_values)
    rows = as_raw(every_version if is_archive else new)
    listed = list_faults(after, faults, after.grid.place(zoned_times(every_version, after.grid)).min())
    codes = Counter(placed_after.placeholders) - Counter(placed_before.placeholders)
    untrusted = [describe_faults(listed)] * bool(len(listed) and set(columns.target) & set(given))
    untrusted += [f"{count:,} of {name!r} (placeholder)" for name, count in codes.items()]
    end = after.grid.time(after.end.max() - 1)
    return CheckedBatch(rows, found, given, end_before, end, "; ".join(untrusted), tuple(outcome.results))


def _bearing_on(batch: Table, history: Table) -> Table:
    """Cut a large history to the rows that a batch revises, and the latest ones, which it must resemble."""
    times = history.rows[TIME]
    if not packing.is_large(len(times)):
        return history
    has_target, series = history.rows[history.columns.target].notna().any(axis=1), history.rows[SERIES]
    ended = times[has_target].max()
    start = min(ended - LEAST_COMPARED, ended - (ended - times.min()) * (packing.LARGE_ROWS / len(times)))
    # The batch's zone is yet to be settled, which the days to spare allow for.
    revised = (
        batch.rows[TIME].dt.tz_localize(None).min().tz_localize(times.dt.tz, True, "shift_forward") - LEAST_COMPARED / 3
    )
    is_latest = times >= min(start, revised)
    # A seasonal item that comes back has only its earlier rows to resemble.
    returning = set(batch.rows[SERIES].unique()) - set(series[is_latest & has_target].unique())
    return replace(history, rows=packing.plain_text(history.rows[is_latest | series.isin(returning)]))


def with_batches(
    history: Frame, batches: Sequence[pd.DataFrame], columns: DataParams, arrivals: Sequence[Arrival] = ()
) -> pd.DataFrame:
    """Merge batches into the history, as raw rows. Each value's latest version wins, and earlier ones are kept.

    The batches are in their order. Or each frame holds several, and their order is that of its column BATCH.
    """
    first, alike = localised(parse_every_column(history, columns)), defaultdict(list)
    for place, batch in enumerate(batches):
        batch = batch if BATCH in batch else batch.assign(**{BATCH: place})
        alike[str(batch.dtypes.to_dict())].append(batch)
    tables, numbers = [first], [np.zeros(0, int)]
    # Batches with the same columns are typed in one go, since there may be thousands.
    for frames in alike.values():
        rows = numbered(pd.concat(frames, ignore_index=True))
        own = rows.pop(BATCH)
        tables.append(in_zone_of(first, typed_like(first, rows), checked=True))
        numbers.append(own.loc[tables[-1].rows.index].to_numpy())
    layers = np.unique(np.concatenate(numbers), return_inverse=True)[1] + 1
    return as_raw(overlay(tables, arrivals, np.append(np.zeros(len(first.rows), np.int32), layers.astype(np.int32))))


def _after_the_clock_change(batch: Table, end: pd.Timestamp) -> Table:
    """Move a batch that begins in the repeated hour to that hour's second pass, if the history ends in the first."""
    times = batch.rows[TIME]
    later = times + pd.Timedelta(hours=1)
    repeated = (later.dt.tz_localize(None) == times.dt.tz_localize(None)) & (times <= end) & (end < later)
    if not repeated[times.idxmin()]:
        return batch
    return Table(batch.rows.assign(**{TIME: times.mask(repeated & ~later.isin(times), later)}), batch.columns)
