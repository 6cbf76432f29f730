"""Raw rows to a typed table: a time, a series id and the columns that the user named."""

from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from tkcast.config.params import DataParams
from tkcast.data.reading import numbers
from tkcast.data.reading.format_hints import FormatHints
from tkcast.data.reading.ids import Spelling, join_ids, parse_categories, parse_labels
from tkcast.data.reading.keys import infer_time_columns, with_missing_key
from tkcast.data.reading.names import find_column, has_column
from tkcast.data.reading.notes import describe_notes, find_notes, find_totals
from tkcast.data.reading.raw import Frame, RawTable, in_long_form
from tkcast.data.reading.stockouts import with_stockout
from tkcast.data.reading.times.columns import in_named_zone, read_stamps
from tkcast.data.reading.times.parse import Stamps, for_each_distinct, parse_stamps
from tkcast.errors import InputError

# Keys of a typed table. The brackets leave `time` and `series` free as users' column names.
TIME, SERIES = "<time>", "<series>"
ISSUED, VERSION = "<issued>", "<version>"
"""When a row was issued; and, among merged rows, whether it is one version of a value rather than the final one."""
ONLY_SERIES = "all"
INFERRED = (
    *("time", "series", "day_first", "decimal", "hour_ending", "periods_a_day", "time_labels"),
    *("aggregate", "stockout"),
)
# A numeric column with at most this many distinct values may be categories. For speed, its head is counted first.
FEW_CODES, FIRST_COUNTED = 10, 10_000


@dataclass(frozen=True)
class Table:
    rows: pd.DataFrame
    """TIME, SERIES, then targets and covariates, each float64 or text."""
    columns: DataParams
    """The user's description of the data, with what was INFERRED filled in."""
    notes: int = 0
    first_notes: list[str] = field(default_factory=list)
    """How many rows were left out as not data, and where the first are."""
    versions: pd.DataFrame | None = None
    """The rows of `versions.Versions`, once `merge.split_versions` has set them apart."""
    spellings: dict[str, Spelling] = field(default_factory=dict)
    """Of the ids and the static columns."""


def parse_table(given: Frame, columns: DataParams, hints: FormatHints | None = None) -> Table:
    """Parse the named columns. Without `hints`, their formats are inferred from their own values."""
    raw = in_long_form(given, columns := _with_ids(RawTable.of(given).rows, columns))
    frame, spelling = raw.rows, {"day_first": raw.day_first, "decimal": raw.decimal}
    columns = columns.model_copy(update={key: told for key, told in spelling.items() if told is not None})
    if not len(frame):
        raise InputError("has no rows. It needs rows of times and values below the header.")
    columns = with_stockout(frame, columns, infer=not hints and bool(columns.target))
    _check_roles(columns)
    named = [find_column(frame, name) for name in [*columns.target, *columns.covariates]]
    columns = columns.model_copy(update={"time": columns.time or infer_time_columns(frame, columns)})
    parts = [find_column(frame, name) for name in columns.time]
    stamps = read_stamps(parts, columns, hints.end.tz_localize(None) if hints else None)
    notes = find_notes(stamps.times, parts[0], named, frame)
    notes |= columns.aggregate is not None and find_totals(frame, columns)
    kept = ~notes if notes.any() else slice(None)
    rows = frame[kept]
    issued = _issue_times(rows, columns, stamps)
    if not hints and columns.target and VERSION not in rows:
        while (completed := with_missing_key(rows, stamps.times[kept], columns, issued.get(ISSUED))) != columns:
            columns = completed
            stamps = read_stamps([find_column(frame, name) for name in columns.time], columns)
    ending = stamps.ending or None if columns.hour_ending is None and not hints else columns.hour_ending
    typed, decimal = _parse_values(rows, columns, hints, raw.separator)
    ids = {name: parse_labels(find_column(rows, name)) for name in columns.ids}
    labels = ids | {name: typed[name] for name in columns.static}
    spellings = {n: Spelling.of(find_column(rows, n), own, untyped=raw.untyped) for n, own in labels.items()}
    series = join_ids(list(ids.values())) if ids else ONLY_SERIES
    rows = pd.DataFrame({TIME: stamps.times[kept], SERIES: series, **typed, **issued}, copy=False)
    if rows[SERIES].hasnans:
        if (unplaced := rows[SERIES].isna() & rows[list(typed)].notna().any(axis=1)).any():
            empty = next(name for name, own in ids.items() if own[unplaced].isna().iloc[0])
            raise InputError(
                f"column {empty!r} is empty on {rows.index.name} {unplaced.idxmax()}, which has values. "
                "Fill it in or remove the row."
            )
        rows = rows.dropna(subset=SERIES)
    found = {"day_first": stamps.day_first, "decimal": decimal, "hour_ending": ending, "time_labels": stamps.labels}
    columns = columns.model_copy(update=found | {"periods_a_day": stamps.periods_a_day or columns.periods_a_day})
    return Table(rows, columns, int(notes.sum()), describe_notes(frame[notes]), spellings=spellings)


def _issue_times(rows: pd.DataFrame, columns: DataParams, stamps: Stamps) -> dict[str, pd.Series]:
    if ISSUED in rows:
        return {name: rows[name] for name in (ISSUED, VERSION) if name in rows}
    if not (columns.issued and has_column(rows, columns.issued)):
        return {}
    column = find_column(rows, columns.issued)
    given = numbers.as_text(column).notna()
    if not given.any():
        return {}
    times = in_named_zone(parse_stamps(column[given], stamps.day_first).times, column, columns).reindex(column.index)
    if (unreadable := given & times.isna()).any():
        raise InputError(f"{numbers.located(column, unreadable)}, which cannot be read as the time of issue.")
    # Without a zone, they are on the clock of the file's other times. Of a repeated hour they are the second.
    return {ISSUED: times if times.dt.tz else times.dt.tz_localize(stamps.times.dt.tz, False, "shift_forward")}


def _check_roles(columns: DataParams) -> None:
    for name, count in Counter([*columns.names, *columns.optional]).items():
        if count > 1:
            raise InputError(f"column {name!r} is named twice. Give each column one role.")


def _parse_values(
    rows: pd.DataFrame, columns: DataParams, hints: FormatHints | None, separator: str | None
) -> tuple[dict[str, pd.Series], str | None]:
    """Parse the targets, covariates and extras, and return them with their decimal mark."""
    values = {name: find_column(rows, name) for name in [*columns.target, *columns.covariates]}
    values |= {name: find_column(rows, name) for name in columns.extras if has_column(rows, name)}
    if columns.aggregate == "count":
        # A row without a value is still a sale, unless it is there to give known covariates.
        given = {name: values[name].astype("str").fillna("") != "" for name in columns.target}
        counted = {name: own | (own.any() and not columns.known) for name, own in given.items()}
        values |= {name: pd.Series(1.0, rows.index).where(own) for name, own in counted.items()}
    categorical = (
        hints.categorical
        if hints
        else [n for n in columns.covariates if _is_category(values[n]) or (n in columns.static and _is_code(values[n]))]
    )
    numeric = {name: column for name, column in values.items() if name not in categorical}
    # Semicolons are the habit of those who write 3.901 for thousands.
    wary = separator == ";"
    parsed, decimal = numbers.parse_columns(numeric, columns.decimal, hints.sizes if hints else {}, wary=wary)
    typed = {name: parsed[name] if name in parsed else parse_categories(v) for name, v in values.items()}
    return typed, decimal


def _is_category(column: pd.Series) -> bool:
    """Tell whether a column is categorical: text, a few codes of which some are digits, or one mark among blanks."""
    if not numbers.looks_numeric(column):
        return True
    if column[:FIRST_COUNTED].nunique() > FEW_CODES or column.nunique() > FEW_CODES:
        return False
    shares = column.value_counts(normalize=True, dropna=False)
    text = numbers.as_text(distinct := pd.Series(shares.index))
    is_mark = text.nunique() == 1 and shares[text.isna().to_numpy()].sum() > 0.5
    return is_mark or not numbers.is_number(distinct)[text.notna()].all()


def _is_code(column: pd.Series) -> bool:
    """Tell whether digits are a code, as those of a postcode that begins with 0 are."""
    return bool(pd.Series(column.unique()).astype("str").str.fullmatch(r"0\d+").any())


def _with_ids(rows: pd.DataFrame, columns: DataParams) -> DataParams:
    """Split `store,item` into two ids, unless a column has that very name."""
    if not isinstance(columns.series, str) or "," not in columns.series or has_column(rows, columns.series):
        return columns
    return columns.with_ids([name.strip() for name in columns.series.split(",") if name.strip()])


def parse_every_column(given: Frame, columns: DataParams, hints: FormatHints | None = None) -> Table:
    """Type the named columns, and keep the others as text: a rule or a later run may need them."""
    raw = in_long_form(given, columns := _with_ids(RawTable.of(given).rows, columns))
    frame, table = raw.rows, parse_table(raw, columns, hints)
    roles = [name for name in [*table.columns.names, *columns.optional] if has_column(frame, name)]
    rest = frame.loc[:, ~frame.columns.duplicated(keep=False)]
    rest = rest if len(rest) == len(table.rows) else rest.loc[table.rows.index]
    rest = rest.drop(columns=["", ISSUED, VERSION, *(find_column(frame, n).name for n in roles)], errors="ignore")
    return replace(table, rows=table.rows.assign(**{name: _as_text(own) for name, own in rest.items()}))


def _as_text(column: pd.Series) -> pd.Series:
    is_plain = column.dtype == "category" or pd.api.types.is_numeric_dtype(column)
    return for_each_distinct(column if is_plain else column.astype("str"), lambda text: text.replace("", np.nan))


def for_each_series(rows: pd.DataFrame, keys: pd.DataFrame) -> pd.DataFrame:
    """Repeat typed rows that are about groups, for each series in them. `keys` has the groups, by series."""
    labels = join_ids([parse_labels(own) for _, own in keys.items()]) if len(keys.columns) else ONLY_SERIES
    names = pd.DataFrame({SERIES: labels, "<member>": keys.index.astype("str")}, keys.index)
    joined = names.merge(rows, on=SERIES)
    return joined.assign(**{SERIES: joined["<member>"]})[rows.columns]
