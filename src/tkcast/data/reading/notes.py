"""Rows that are not data: units under the header, totals, and remarks below the table."""

from collections.abc import Collection

import pandas as pd

from tkcast.config.params import DataParams
from tkcast.data.reading import numbers
from tkcast.errors import InputError

SUMMARY = (
    r"(?i)\b(?:sub-?total|totals?|totale|totaal|sum|summe|summa|suma|somme|gesamt|average|avg|mean|min|max|minimum"
    r"|maximum|count)\b|итого|всего|合計|合计|총계"
)
TOTAL = r"(?i)(?:grand |sub-?)?total|summe|gesamt|итого|合計|合计"
# More rows without a time at the end are data with unreadable times, not a footer.
MOST_FOOTER_ROWS = 10


def find_notes(times: pd.Series, stamps: pd.Series, values: Collection[pd.Series], labels: pd.DataFrame) -> pd.Series:
    """Mark the rows that have no time and are notes. One whose figures would be lost with it is refused instead."""
    untimed = times.isna()
    if not untimed.any():
        return untimed
    text = stamps[untimed].astype("str").str.strip().fillna("")
    if untimed.all():
        raise _unreadable(stamps, text != "" if (text != "").any() else untimed)
    has_figures = pd.DataFrame([numbers.is_number(column[untimed]) for column in values], columns=text.index).any()
    summary = labels[untimed].astype("str").apply(lambda column: column.str.contains(SUMMARY, na=False)).any(axis=1)
    below = untimed[::-1].cummin()[::-1]
    footer = below[untimed] & (below.sum() <= MOST_FOOTER_ROWS) & ~text.str.match(r"\W*\d|\w+\W+\d+\W+\d")
    # A row of times without values, of which one is mistyped, is no note either.
    mistyped = text.str.fullmatch(r"\d+[./-]\d+[./-]\d+.*") & ~below[untimed]
    if (at_fault := (has_figures & ~summary & ~footer) | mistyped).any():
        raise _unreadable(stamps, at_fault)
    return untimed


def find_totals(frame: pd.DataFrame, columns: DataParams) -> pd.Series:
    """Mark the rows that have a time but total other rows, and would be counted twice if combined with them."""
    labels = frame.loc[:, ~frame.columns.isin(columns.names)].select_dtypes(["str", "category"]).astype("str")
    marked = pd.DataFrame({i: c.str.fullmatch(TOTAL, na=False) for i, (_, c) in enumerate(labels.items())}, frame.index)
    return marked.loc[:, marked.mean() < 0.5].any(axis=1)


def describe_notes(rows: pd.DataFrame, most: int = 3) -> list[str]:
    """Say where each of the first few notes is, and how it begins."""
    cells = ((place, [str(cell) for cell in row.dropna() if str(cell)]) for place, row in rows[:most].iterrows())
    return [f"{rows.index.name} {place} ({row[0][:30]!r})" for place, row in cells if row]


def _unreadable(stamps: pd.Series, at_fault: pd.Series) -> InputError:
    place = at_fault.idxmax()
    if pd.isna(stamps[place]) or stamps[place] == "":
        return InputError(
            f"column {stamps.name!r} is empty on {stamps.index.name} {place}, which has values. "
            "Fill it in or remove the row."
        )
    return InputError(
        f"{numbers.located(stamps, at_fault)}, which cannot be read as a time. Write times as "
        "2024-01-31 23:00, remove the row, or name the right column with --time."
    )
