"""Numbers as people write them: decimal commas, thousands marks, yes and no, words for a missing value."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from tkcast.errors import InputError

MISSING = ["", "-", "--", "–", "?", "na", "n/a", "#n/a", "nan", "null", "none", "<na>", "nat"]
SPREADSHEET_ERRORS = ["#div/0!", "#value!", "#ref!", "#num!"]
FEWEST_VOTES = 0.02
TRUTHS = {"true": "1", "yes": "1", "false": "0", "no": "0"}
GROUPING_SPACE = "[ '\u2019\u00a0\u202f]"


def _pattern(decimal: str) -> str:
    point, group = (r"\.", ",") if decimal == "." else (",", r"\.")
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:(?:{group}|{GROUPING_SPACE})\d{{3}})+)"
    return rf"[+-]?(?:(?:{whole}(?:{point}\d*)?|{point}\d+)(?:e[+-]?\d+)?|inf|infinity)"


def is_typed(column: pd.Series) -> bool:
    return bool(pd.api.types.is_numeric_dtype(column))


def as_text(column: pd.Series) -> pd.Series:
    """Lower-case text, NaN where the value is missing."""
    text = column.astype("str").str.strip().str.lower().str.replace("−", "-")
    text = text.mask(text.isin(MISSING + SPREADSHEET_ERRORS))
    # Accounts write a negative number in brackets, or with the sign behind it.
    text = text.str.replace(r"^\((\d.*)\)$|^(\d.*)-$", r"-\1\2", regex=True)
    return text.replace(TRUTHS) if text.dropna().isin(TRUTHS).all() else text


def fits(text: pd.Series, decimal: str) -> pd.Series:
    return text.str.fullmatch(_pattern(decimal), na=False)


def decimal_mark(columns: Iterable[pd.Series], preferred: str | None) -> str | None:
    """The mark that the values themselves show, else `preferred`. One typo among many `1,200` shows nothing."""
    votes, ambiguous = {".": 0, ",": 0}, 0
    for column in columns:
        if not is_typed(column):
            text = as_text(column)
            point, comma = fits(text, "."), fits(text, ",")
            votes["."] += int((point & ~comma).sum())
            votes[","] += int((comma & ~point).sum())
            ambiguous += int((point & comma & text.str.contains("[.,]", na=False)).sum())
    shown = max(votes, key=lambda mark: votes[mark])
    return shown if votes[shown] > ambiguous * (1 if preferred else FEWEST_VOTES) else preferred


def looks_numeric(column: pd.Series) -> bool:
    """Whether most values are numbers. A stray word among them is then an error, not a category."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return False
    if is_typed(column):
        return True
    text = as_text(column).dropna()
    return text.empty or bool((fits(text, ".") | fits(text, ",")).mean() > 0.5)


def parse_numbers(column: pd.Series, decimal: str | None) -> pd.Series:
    if is_typed(column):
        return pd.Series(column.to_numpy(dtype="float64", na_value=np.nan), index=column.index)
    text = as_text(column)
    unreadable = text.notna() & ~fits(text, decimal or ".")
    if unreadable.any():
        raise InputError(
            f"{located(column, unreadable)}, which is not a number. "
            "Correct it or leave the cell empty; a target must be a column of numbers."
        )
    if decimal is None and (doubtful := _doubtful(text)).any():
        raise InputError(
            f"{located(column, doubtful)}, where the mark could be for decimals or thousands. "
            "Add --set data.decimal=. if decimals are written 1.5, or --set data.decimal=, if 1,5."
        )
    grouping = r"\." if decimal == "," else ","
    plain = text.str.replace(f"{grouping}|{GROUPING_SPACE}", "", regex=True).str.replace(",", ".")
    return plain.astype("float64")


def _doubtful(text: pd.Series) -> pd.Series:
    """Any comma; and `1.200` beside `950`, since a writer that keeps trailing zeros would have put `950.000`."""
    grouped, plain = text.str.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", na=False), text.str.fullmatch(r"-?\d{1,3}", na=False)
    if (grouped | plain | text.isna()).all() and (plain & (text != "0")).any():
        return grouped & text.str.endswith("0", na=False)
    return text.str.contains(",", na=False)


def located(column: pd.Series, at_fault: pd.Series) -> str:
    """Name the first faulty cell, as the start of a sentence."""
    place = at_fault.idxmax()
    return f"column {column.name!r}, {column.index.name} {place}, holds {str(column[place])[:60]!r}"
