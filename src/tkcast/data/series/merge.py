"""Later rows laid over earlier ones: the latest version of a value wins, and a blank never erases."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from tkcast.data.reading.ids import split_ids
from tkcast.data.reading.packing import codes_of, is_large, joined, plain_text
from tkcast.data.reading.table import ISSUED, SERIES, TIME, VERSION, Table
from tkcast.data.series.versions import instants
from tkcast.data.time_grid.zones import TICK, issued_in, localise
from tkcast.errors import InputError

KEY = [SERIES, TIME]
# A row that arrives this long after its time is backfilled history, not a late reading.
BACKFILL_AFTER = pd.Timedelta(days=14)


@dataclass(frozen=True)
class Arrival:
    time: pd.Timestamp
    on_schedule: bool
    """Whether forecasts were due at set times then, so that it matters if a value was late."""


@dataclass(frozen=True)
class Changes:
    rows: np.ndarray
    """Which rows of the batch change anything."""
    new_rows: int
    new_values: int
    revised_values: int


def are_repeated(rows: pd.DataFrame) -> np.ndarray:
    """Mark the rows whose series and time another row has too."""
    keys, distinct = pd.factorize(rows[TIME])
    keys += codes_of(rows[SERIES])[0] * np.int64(len(distinct))
    ordered = np.sort(keys)
    repeated = ordered[1:][ordered[1:] == ordered[:-1]]
    return pd.Series(keys, copy=False).isin(repeated).to_numpy()


def split_versions(table: Table) -> Table:
    """Return the table with its final values as rows, and any others set apart as versions."""
    rows = table.rows
    if VERSION in rows:
        kept, rows = rows[VERSION], rows.drop(columns=VERSION)
        # They come last unless the rows were sorted since, and a slice is no copy.
        final = rows.iloc[: (~kept).sum()] if kept.is_monotonic_increasing else rows[~kept]
        return replace(table, rows=final.drop(columns=ISSUED), versions=plain_text(rows[kept]))
    return overlay([localised(table)]) if ISSUED in rows else table


def join_versions(rows: pd.DataFrame, versions: pd.DataFrame, *, keep_index: bool = False) -> pd.DataFrame:
    """Put final rows and their versions in one frame, which `split_versions` takes apart again."""
    return joined([rows.assign(**{VERSION: False}), versions.assign(**{VERSION: True})], ignore_index=not keep_index)


def overlay(tables: Sequence[Table], arrivals: Sequence[Arrival | None] = (), layer: np.ndarray | None = None) -> Table:
    """Merge tables so that each value's latest version wins.

    Times that one table repeats stay repeated, for the grid to merge. `arrivals` are those of the last layers.
    Each table is a layer, unless `layer` numbers all their rows.
    """
    history, *later = tables
    if not (later and is_large(len(history.rows))) or ISSUED in history.rows:
        return _overlay(tables, arrivals, layer)
    # Rows at other times stay as they are. Those at the history's end show when that was.
    times, has_target = history.rows[TIME], history.rows[history.columns.target].notna().any(axis=1)
    touched = times.isin(pd.concat([own.rows[TIME] for own in later]).unique()) | (times == times[has_target].max())
    top = _overlay(
        [replace(history, rows=history.rows[touched]), *later],
        arrivals,
        layer if layer is None else layer[(~touched).sum() :],
    )
    # Column by column, so that the history is never held three times.
    rest = (pd.DataFrame({name: own.array[~touched.to_numpy()]}, copy=False) for name, own in history.rows.items())
    columns = [_renumbered(joined([own, top.rows[own.columns]])) for own in rest]
    added = top.rows.drop(columns=history.rows.columns).set_axis(columns[0].index[-len(top.rows) :])
    return replace(
        top, rows=pd.concat([*columns, *([added.reindex(columns[0].index)] if added.shape[1] else [])], axis=1)
    )


def _renumbered(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.set_axis(pd.RangeIndex(1, len(rows) + 1, name="row"))


def _overlay(tables: Sequence[Table], arrivals: Sequence[Arrival | None], layer: np.ndarray | None) -> Table:
    rows = pd.concat([plain_text(table.rows) for table in tables], ignore_index=len(tables) > 1)
    if layer is None:
        layer, layers = np.repeat(np.arange(len(tables)), [len(table.rows) for table in tables]), len(tables)
    else:
        order, layers = np.argsort(layer, kind="stable"), layer.max() + 1
        rows, layer = rows.take(order).reset_index(drop=True), layer[order]
    key, times, columns = rows.groupby(KEY, sort=False).ngroup(), rows[TIME], tables[0].columns
    issued = rows.pop(ISSUED) if ISSUED in rows else pd.Series(pd.NaT, rows.index, times.dtype)
    arrived, timely = _arrivals([None] * (layers - len(arrivals)) + list(arrivals), layer, times)
    has_target = rows[columns.target].notna().any(axis=1)
    history_end = times[(layer == 0) & has_target].max()
    # Whatever the clocks say, nothing is newer than its own arrival, nor the history than the first batch.
    no_later = arrived.fillna(arrived.min()) - 2 * TICK
    versions = []
    for name in rows.columns.drop(KEY):
        present = rows[name].notna()
        revises = layer > pd.Series(layer, rows.index).where(present & issued.isna()).groupby(key).transform("min")
        stamps = issued.fillna(arrived.where(revises | timely))
        if name in [*columns.target, *columns.known, *columns.observed]:
            has_versions = present & (present & stamps.notna()).groupby(key).transform("any")
            versions.append(rows.loc[has_versions, [*KEY, name]].assign(**{ISSUED: stamps[has_versions]}))
        # A plain reading counts as of its own time. The history's weather is as of its end, and so beats its forecasts.
        plain = times.mask(layer == 0, history_end if name in columns.known else times.clip(upper=history_end))
        plain = plain.mask(plain > no_later, no_later)
        rank = _ranks(instants(stamps.fillna(plain)) + stamps.isna().to_numpy(), layer, rows.index)
        rows[name] = rows[name].where(rank == rank.where(present).groupby(key).transform("max"))
    # The other rows fill the blanks of the latest with a target, so that a revision is not a duplicate.
    rank = _ranks(layer + layers * has_target.to_numpy(), instants(issued), rows.index)
    latest = rank == rank.groupby(key).transform("max")
    earlier = _by_key(rows[~latest], key[~latest]).reindex(key[latest]).set_axis(rows.index[latest])
    rows = rows[latest].fillna(earlier)
    rows = _renumbered(rows) if len(tables) > 1 else rows
    kept = pd.concat(versions, ignore_index=True) if any(map(len, versions)) else None
    return replace(tables[0], rows=rows, versions=kept)


def _arrivals(arrivals: Sequence[Arrival | None], layer: np.ndarray, times: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Return each row's arrival, and whether it matters for a first version. Old, backfilled rows are history."""
    stamps = [pd.NaT if arrival is None else arrival.time for arrival in arrivals]
    if times.dt.tz is None:
        # Times without a zone are taken to be on this machine's clock.
        stamps = [time if time is pd.NaT else time.to_pydatetime().astimezone().replace(tzinfo=None) for time in stamps]
    each = pd.to_datetime(stamps, utc=times.dt.tz is not None)
    arrived = pd.Series((each.tz_convert(times.dt.tz) if times.dt.tz else each).as_unit("us")[layer], times.index)
    on_schedule = np.array([bool(arrival and arrival.on_schedule) for arrival in arrivals])[layer]
    routine_from = times[on_schedule & (arrived < times + BACKFILL_AFTER)].min() - BACKFILL_AFTER
    return arrived, (arrived < times) | (on_schedule & (times >= routine_from))


def _ranks(first: np.ndarray, second: np.ndarray, index: pd.Index) -> pd.Series:
    return pd.Series(0, index).groupby([first, second]).ngroup()


def changes(history: Table, batch: Table) -> Changes:
    """Count what a batch adds to the history and revises in it."""
    batch = replace(batch, rows=plain_text(batch.rows))
    keys = pd.MultiIndex.from_frame(batch.rows[KEY])
    shared = plain_text(history.rows[history.rows[TIME].between(batch.rows[TIME].min(), batch.rows[TIME].max())])
    summed = history.columns.target if history.columns.adds_rows else []
    new, known = (_by_key(rows, [rows[name] for name in KEY], summed) for rows in (batch.rows, shared))
    old = known.reindex(index=new.index, columns=new.columns)
    added, revised = new.notna() & old.isna(), new.notna() & old.notna() & (new.astype(object) != old.astype(object))
    unknown = ~new.index.isin(known.index)
    return Changes(
        rows=((added | revised).any(axis=1) | unknown).reindex(keys).to_numpy(),
        new_rows=int(unknown.sum()),
        new_values=int(added.sum(axis=None)),
        revised_values=int(revised.sum(axis=None)),
    )


def localised(table: Table) -> Table:
    """Put times in data.timezone, if any, so that the two halves of a repeated hour have keys of their own."""
    zone, rows = table.columns.timezone, table.rows
    # Each issue of a forecast repeats the hour for itself.
    group = rows.groupby([SERIES, ISSUED], dropna=False).ngroup() if ISSUED in rows else rows[SERIES]
    return _with_times(table, localise(rows[TIME], zone, group) if zone else rows[TIME])


def in_zone_of(history: Table, batch: Table, *, checked: bool) -> Table:
    """Write a batch's times as the history's are. One that was `checked` under other settings must stay readable."""
    times, known = localised(batch).rows[TIME], history.rows[TIME]
    if (times.dt.tz is None) != (known.dt.tz is None):
        # Days keep their dates, with or without an offset.
        if known.dt.tz is None and (checked or (known - known.dt.normalize()).nunique() == 1):
            times = times.dt.tz_localize(None)
        else:
            have, lack = ("the earlier rows", "these times") if known.dt.tz else ("these times", "the earlier rows")
            raise InputError(f"{have} have a time zone and {lack} do not. Write them alike, or set data.timezone.")
    return _with_times(batch, times.dt.tz_convert(known.dt.tz) if known.dt.tz else times)


def _with_times(table: Table, times: pd.Series) -> Table:
    """Replace a table's times, and put its issue times in the same zone."""
    rows, zone = table.rows.assign(**{TIME: times}), times.dt.tz
    if ISSUED in rows and (issued := rows[ISSUED]).dt.tz != zone:
        if zone is None:
            raise InputError("the issue times have a time zone and the rows' own do not. Name theirs with --timezone.")
        rows[ISSUED] = issued_in(issued, zone)
    return replace(table, rows=rows)


def as_raw(table: Table) -> pd.DataFrame:
    """Return typed rows under the user's column names, so that they read back as the same table."""
    columns, rows = table.columns, table.rows
    if table.versions is not None:
        rows = _renumbered(join_versions(rows, table.versions))
    ids = split_ids(rows[SERIES], columns.ids).set_axis(rows.index)
    rows = pd.concat([rows[[TIME]], ids, rows.drop(columns=KEY)], axis=1).rename(columns={TIME: columns.time[0]})
    spelled = (name for name in table.spellings if name in rows and rows[name].dtype != "float64")
    rows = rows.assign(**{name: table.spellings[name].restore(rows[name]) for name in spelled})
    for time_of_day in columns.time[1:]:
        rows[time_of_day] = 0  # the first column holds it already
    return rows


def _by_key(rows: pd.DataFrame, key: pd.Series | list[pd.Series], summed: Sequence[str] = ()) -> pd.DataFrame:
    groups = rows.drop(columns=KEY).groupby(key)
    merged = groups.agg({name: "mean" if c.dtype == "float64" else "last" for name, c in groups.obj.items()})
    return merged.assign(**{name: groups[name].sum(min_count=1) for name in summed})
