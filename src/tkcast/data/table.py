"""Raw rows to a typed table: a time, a series id and the columns that the user named."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

import pandas as pd

from tkcast.config.params import DataParams
from tkcast.data import numbers
from tkcast.data.read import numbered
from tkcast.data.times import looks_like_times, parse_times
from tkcast.errors import InputError, listing, nearest

# Keys of a typed table. The brackets leave `time` and `series` free as users' column names.
TIME, SERIES = "<time>", "<series>"
ONLY_SERIES = "all"
TIME_NAMES = ("time", "timestamp", "datetime", "date_time", "ds", "date")
ROLES = ("time", "target", "known", "observed", "static")


@dataclass(frozen=True)
class Table:
    rows: pd.DataFrame
    """TIME, SERIES, then targets and covariates, each float64 or text."""
    columns: DataParams
    """The user's description of the data, with what was inferred filled in."""


def parse_table(frame: pd.DataFrame, columns: DataParams, categorical: Collection[str] | None = None) -> Table:
    """Type the named columns. A fitted model says which are `categorical`; otherwise their values do."""
    frame = numbered(frame)
    if frame.empty:
        raise InputError("has no rows. It needs rows of times and values below the header.")
    _check_roles(columns)
    values = {name: find_column(frame, name) for name in [*columns.target, *columns.covariates]}
    time_names = columns.time or [_infer_time_column(frame, columns)]
    times, day_first = _parse_time_columns([find_column(frame, name) for name in time_names], columns.day_first)
    if categorical is None:
        categorical = [name for name in columns.covariates if not numbers.looks_numeric(values[name])]
    decimal = numbers.decimal_mark((v for name, v in values.items() if name not in categorical), columns.decimal)
    typed = {
        name: _parse_categories(column) if name in categorical else numbers.parse_numbers(column, decimal)
        for name, column in values.items()
    }
    series = _parse_labels(find_column(frame, columns.series)) if columns.series else ONLY_SERIES
    rows = pd.DataFrame({TIME: times, SERIES: series, **typed})
    for key, name in ((TIME, time_names[0]), (SERIES, columns.series)):
        if rows[key].hasnans and (unplaced := rows[key].isna() & rows[list(values)].notna().any(axis=1)).any():
            raise InputError(
                f"column {name!r} is empty on {rows.index.name} {unplaced.idxmax()}, which has values. "
                "Fill it in or remove the row."
            )
    inferred = {"time": time_names, "day_first": day_first, "decimal": decimal}
    rows = rows.dropna(subset=[TIME, SERIES]) if rows[TIME].hasnans or rows[SERIES].hasnans else rows
    return Table(rows, columns.model_copy(update=inferred))


def has_column(frame: pd.DataFrame, name: str) -> bool:
    return any(_plain(column) == _plain(name) for column in frame.columns)


def find_column(frame: pd.DataFrame, name: str) -> pd.Series:
    """The column of that name, in any letter case or spacing."""
    places = [i for i, column in enumerate(frame.columns) if column == name] or [
        i for i, column in enumerate(frame.columns) if _plain(column) == _plain(name)
    ]
    if len(places) > 1:
        raise InputError(f"{len(places)} columns are named {name!r}. Rename all but one.")
    if not places:
        guess = nearest(name, frame.columns)
        remedy = f"Did you mean {guess!r}?" if guess else "Name one of them, or add the column."
        raise InputError(f"no column {name!r}. The columns are {listing(frame.columns, 20)}. {remedy}")
    return frame.iloc[:, places[0]]


def _plain(name: object) -> str:
    return " ".join(str(name).split()).casefold()


def _check_roles(columns: DataParams) -> None:
    names = [name for role in ROLES for name in getattr(columns, role)] + [columns.series or SERIES]
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"column {name!r} is named twice. Give each column one role.")


def _infer_time_column(frame: pd.DataFrame, columns: DataParams) -> str:
    taken = {_plain(name) for name in [*columns.target, *columns.covariates, columns.series]}
    free = [(name, column) for name, column in frame.items() if _plain(name) not in taken]
    distinct = {name: column.nunique() for name, column in free if looks_like_times(column)}
    if distinct:
        # A date column beside a finer time column has fewer distinct values.
        return max(distinct, key=lambda name: (distinct[name], _plain(name) in TIME_NAMES))
    for name, _ in free:
        if _plain(name) in TIME_NAMES:
            return str(name)
    raise InputError(f"found no column of times among {listing(frame.columns, 20)}. Name it with --time.")


def _parse_time_columns(parts: list[pd.Series], day_first: bool | None) -> tuple[pd.Series, bool | None]:
    if len(parts) > 2:
        raise InputError("--time takes one column, or two: a date and a time of day.")
    times, day_first = parse_times(parts[0], day_first)
    if len(parts) == 1:
        return times, day_first
    text = parts[1].astype("str").str.strip()
    clock = text.str.extract(r"^(\d\d?)(?:\.0|:(\d\d)(?::(\d\d))?)?$").astype("float64")
    if (unreadable := times.notna() & ~(clock[0] <= 24)).any():
        raise InputError(f"{numbers.located(parts[1], unreadable)}. Write an hour, or a time such as 23:30.")
    return times + pd.to_timedelta(clock.fillna(0) @ [3600, 60, 1], unit="s"), day_first


def _parse_labels(column: pd.Series) -> pd.Series:
    if pd.api.types.is_float_dtype(column):
        # Whole-number ids turn into floats as soon as a frame has one blank.
        return column.astype("str").str.removesuffix(".0")
    text = column.astype("str").str.strip()
    return text.mask(text == "")


def _parse_categories(column: pd.Series) -> pd.Series:
    return _parse_labels(column).str.casefold()
