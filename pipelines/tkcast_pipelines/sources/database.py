"""A table or a query of a database as a Parquet file: all of it, or the rows that may have changed."""

import re
from datetime import date, timedelta
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import sqlalchemy as sql
from sqlalchemy import Connection

from tkcast.config.fields import duration
from tkcast.config.params import DataParams, SourceParams
from tkcast.data.reading.formats.limits import check_shape
from tkcast.data.reading.names import find_column, has_column
from tkcast.errors import InputError
from tkcast.stored import Stored
from tkcast_pipelines.sources.connection import table_named

ROWS_AT_ONCE = 50_000
FEWEST_TIMES = 8  # are fetched again, also where steps are longer than source.revised, or times are numbers
SMALLEST_EPOCH, LARGEST_EPOCH = 10**8, 10**10  # seconds since 1970; a larger number counts thousandths or less


class Bookmark(Stored):
    """Where the next fetch begins."""

    since: int | float | str
    is_date: bool
    before: list[int]
    """The earlier rows, and their values of each target. If those counts change, as by late rows, all are fetched."""

    @property
    def bound(self) -> Any:
        return date.fromisoformat(str(self.since)) if self.is_date else self.since


class Rows:
    """The rows of a source. It is only ever read, as a subquery."""

    def __init__(self, connection: Connection, source: SourceParams) -> None:
        self._connection, self._source = connection.execution_options(postgresql_readonly=True), source
        if source.table:
            name, schema = table_named(source.table)
            self._all: Any = sql.table(name, schema=schema)
        elif source.query:
            # A colon would begin a parameter's name, and a last comment would swallow the bracket after it.
            query = source.query.strip().rstrip(";").replace(":", r"\:")
            self._all = sql.text(f"{query}\n").columns().subquery("source")
        else:
            tables = ", ".join(sql.inspect(connection).get_table_names()[:20]) or "none"
            raise InputError(f"name what to read, with --table NAME or --query SQL. Its tables are: {tables}.")

    def bookmark(self, columns: DataParams) -> Bookmark | None:
        """Mark the time from which rows may yet be revised. None if times do not sort, as 31/01/2024 does not."""
        if (time := self._column(columns.time[0]) if columns.time else None) is None:
            return None
        # Rows ahead, with a price or the weather alone, say nothing of where the readings end.
        targets = [own.is_not(None) for own in self._targets(columns)]
        latest = self._select(time).distinct().where(time.is_not(None), *[sql.or_(*targets)] if targets else [])
        times = self._connection.scalars(latest.order_by(time.desc()).limit(FEWEST_TIMES)).all()
        span = max(duration(own) for own in (self._source.revised, columns.settling) if own)
        if (since := _earlier(times[0], times[-1], span) if times else None) is None:
            return None
        is_date = isinstance(since, date)
        return Bookmark(
            since=str(since) if is_date else since, is_date=is_date, before=self.counts(columns, time < since)
        )

    def save(self, path: Path, columns: DataParams | None = None, last: Bookmark | None = None) -> int:
        """Write the rows from the `last` bookmark on, or all of them. Return how many there are."""
        query, time = self._select(sql.text("*")), self._column(columns.time[0]) if columns and last else None
        if last and time is not None and columns and self.counts(columns, time < last.bound) == last.before:
            query = query.where(time >= last.bound)
        result = self._connection.execute(query, execution_options={"yield_per": ROWS_AT_ONCE})
        names, parts, count = list(result.keys()), [], 0
        if len(set(names)) < len(names):
            raise InputError(f"two columns are named {max(names, key=names.count)!r}. Rename one with AS.")
        for rows in result.partitions(ROWS_AT_ONCE):
            check_shape(count := count + len(rows), len(names))
            parts.append(pd.DataFrame(dict(zip(names, map(_typed, zip(*rows, strict=True)), strict=True))))
        if count:
            joined = pd.concat(parts, ignore_index=True)
            mixed = joined.select_dtypes(object, exclude="str")
            joined = joined.assign(
                **{name: _typed(own.where(own.notna(), None).tolist()) for name, own in mixed.items()}
            )
            # A database keeps no order, and the same rows must give the same file.
            joined.sort_values(names).to_parquet(path, index=False)
        return count

    def _select(self, *what: Any) -> sql.Select:
        return sql.select(*what).select_from(self._all)

    def counts(self, columns: DataParams, *conditions: Any) -> list[int]:
        counts = sql.func.count(), *map(sql.func.count, self._targets(columns))
        return list(self._connection.execute(self._select(*counts).where(*conditions)).one())

    def _targets(self, columns: DataParams) -> list[sql.ColumnClause]:
        return [own for own in map(self._column, columns.target) if own is not None]

    def _column(self, name: str) -> sql.ColumnClause | None:
        return sql.column(str(find_column(self._header, name).name)) if has_column(self._header, name) else None

    @cached_property
    def _header(self) -> pd.DataFrame:
        return pd.DataFrame(columns=list(self._connection.execute(self._select(sql.text("*")).limit(0)).keys()))


def _earlier(last: Any, oldest: Any, span: timedelta) -> date | int | float | str | None:
    """Return a bound that lies `span` before the last time, or at the oldest, written as they are."""
    if isinstance(last, int | float) and isinstance(oldest, int | float):
        per_second = next(
            (unit for unit in (1, 10**3, 10**6, 10**9) if SMALLEST_EPOCH < last / unit < LARGEST_EPOCH), 0
        )
        spelt = pd.to_datetime([str(int(own))[:8] for own in (last, oldest)], format="%Y%m%d", errors="coerce")
        if (digits := len(str(int(last)))) >= len("20240309") and not spelt.hasnans and spelt.year.min() > 1900:
            return min(oldest, int(f"{spelt[0] - span:%Y%m%d}".ljust(digits, "0")))
        # Any other number may count days, as a spreadsheet's does.
        return min(oldest, last - max(span.days + 1, int(span.total_seconds()) * per_second))
    if not all(re.match(r"\d{4}-\d\d-\d\d", str(own)) for own in (last, oldest)):
        return None
    days = pd.to_datetime([str(last)[:10], str(oldest)[:10]], format="%Y-%m-%d", errors="coerce")
    if days.hasnans:
        return None
    # A day's margin, since the database may count days in another zone.
    day = min(days[0] - span, days[1]).date() - timedelta(days=1)
    return day if isinstance(last, date) else day.isoformat()


def _typed(values: Any) -> pd.Series:
    """Give a column the type that its values share. Where they share none, as SQLite allows, it is text."""
    try:
        array = pa.array(values)
    except (pa.ArrowException, OverflowError):
        array = None
    kind = pa.binary() if array is None else array.type
    if array is not None and pa.types.is_decimal(kind):
        # Whole numbers may be ids, too long for a float.
        return array.to_pandas().map(str, na_action="ignore") if kind.scale <= 0 else pd.Series(values, dtype=float)
    if array is not None and pa.types.is_integer(kind) and array.null_count:
        whole = array.to_pandas(integer_object_nulls=True)
        return (
            whole.astype(float)
            if whole.dropna().abs().max() < 2**53
            else whole.map(str, na_action="ignore").astype("str")
        )
    if array is not None and pa.types.is_timestamp(kind):
        return (array.cast(pa.timestamp("us", "UTC")) if kind.tz else array).to_pandas()
    is_plain = pa.types.is_primitive(kind) and not pa.types.is_time(kind) and not pa.types.is_duration(kind)
    if array is not None and (is_plain or pa.types.is_string(kind)):
        return array.to_pandas()
    return pd.Series([None if value is None else str(value) for value in values], dtype="str")
