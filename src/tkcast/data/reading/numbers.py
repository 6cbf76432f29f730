"""Numbers as people write them: decimal commas, thousands marks, units, yes and no, words for a missing value."""

import contextlib
import unicodedata
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd
import pyarrow as pa

from tkcast.errors import InputError

MISSING = ["", "-", "--", "---", "–", "—", "?", ".", "..", "...", ":", "na", "n/a", "n.a.", "n/e", "#n/a", "nan"]
MISSING += ["null", "none", "<na>", "nat", "missing", "\\n"]
SPREADSHEET_ERRORS = ["#div/0!", "#value!", "#ref!", "#num!", "#name?", "#nv"]
# What publishers write among numbers for a value that is withheld, unreliable or not measured.
WITHHELD = r"[(\[]?(?:[xcsdzwfu]|n\.?[dpc]\.?|na|n/d|n\.?a|k\.a\.|suppressed|withheld|low|\*+|#|/|…)[)\]]?"
# After a number: provisional, estimated, revised, a break in the series, or a footnote.
FOOTNOTE = r"(\d) ?(?:\*+|†|\[\w+\]|\([a-z]\)| (?:[per]|ep|be|bp))$"
# Values that show a decimal mark must outnumber this share of the ambiguous ones, so that a typo decides nothing.
FEWEST_VOTES = 0.02
TRUTHS = dict.fromkeys(("true", "yes", "y", "t", "wahr", "ja", "vrai", "oui", "verdadero"), "1")
TRUTHS |= dict.fromkeys(("false", "no", "n", "f", "falsch", "nein", "faux", "non", "falso"), "0")
GROUPING_SPACE = "[ '\u2019]"
# Only such as cannot change a value's size: 5k and 5M are refused.
UNIT = r"[$€£¥₹%]|°[cf]?|[kmg]?wh?|eur|usd|gbp"
# For speed, this many rows stand for a column: to show its decimal mark, and to show what kind of values it holds.
SAMPLE, SNIFFED_ROWS = 1000, 200
# A column's size may be this many times off its usual one. A wrong decimal mark puts it 1,000 times off.
SIZE_LEEWAY = 20


def _number_pattern(decimal: str) -> str:
    point, group = (r"\.", ",") if decimal == "." else (",", r"\.")
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:(?:{group}|{GROUPING_SPACE})\d{{3}})+|[1-9]\d?(?:{group}\d\d)+{group}\d{{3}})"
    return rf"[+-]?(?:(?:{whole}(?:{point}\d*)?|{point}\d+)(?:e[+-]?\d+)?|inf|infinity)"


def is_typed(column: pd.Series) -> bool:
    """Tell whether a column holds numbers already, rather than text."""
    return bool(pd.api.types.is_numeric_dtype(column)) or (
        column.dtype == object and pd.api.types.infer_dtype(column) == "decimal"
    )


def is_flag(column: pd.Series) -> bool:
    """Tell whether a typed column holds only 0 and 1."""
    return column.dtype == "float64" and bool(((column == 0) | (column == 1) | column.isna()).all())


def plain_digits(text: pd.Series) -> pd.Series:
    """Convert digits, marks and spaces of any script or width to ASCII."""
    foreign = ~text.str.isascii().fillna(True).astype(bool) & text.notna()
    if not foreign.any():
        return text
    normal = text[foreign].str.normalize("NFKC")
    marks = {"−": "-", "\u066b": ".", "\u066c": ",", "\u200e": "", "\u200f": "", "\u200b": "", "\ufeff": ""}
    marks |= {sign: str(unicodedata.decimal(sign)) for sign in set("".join(normal.unique())) if sign.isdecimal()}
    return text.mask(foreign, normal.str.translate(str.maketrans(marks)))


def as_text(column: pd.Series) -> pd.Series:
    """Return the cells as lower-case text without the column's unit, and NaN where the value is missing."""
    text = plain_digits(column.astype("str")).str.strip().str.lower()
    text = text.mask(text.isin(MISSING + SPREADSHEET_ERRORS))
    odd = text[text.str.contains(r"[^\d.,+e-]|\d-$", na=False)]
    if odd.empty:
        return text
    if len(odd) == text.count() and odd.isin(TRUTHS).all():
        return text.map(TRUTHS).astype("str")
    odd = odd.str.replace(FOOTNOTE, r"\1", regex=True).str.replace(r"^[<>≤≥]=? ?", "", regex=True)
    # Spreadsheets guard text with a quote or a formula. Accounts write negatives in brackets, or the sign behind.
    odd = odd.str.replace(r"""^'|^="|"$""", "", regex=True)
    if odd.str.replace(rf"[\d.,()+-]|{GROUPING_SPACE}", "", regex=True).nunique() == 1:
        odd = odd.str.replace(rf"^([(+-]?)(?:{UNIT})\s*|\s*(?:{UNIT})(\)?)$", r"\1\2", regex=True)
    text[odd.index] = odd.str.replace(r"^\((\d.*)\)$|^(\d.*)-$", r"-\1\2", regex=True)
    return text


def fits(text: pd.Series, decimal: str) -> pd.Series:
    """Mark the cells that are numbers when read with that decimal mark."""
    return text.str.fullmatch(_number_pattern(decimal), na=False)


def is_number(column: pd.Series) -> pd.Series:
    text = as_text(column)
    return fits(text, ".") | fits(text, ",")


def looks_numeric(column: pd.Series) -> bool:
    """Tell whether most values are numbers. A stray word among them is then an error, not a category."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return False
    if is_typed(column):
        return True
    counts = column.value_counts()
    text = as_text(pd.Series(counts.index))
    numeric = (fits(text, ".") | fits(text, ",")).to_numpy()
    return not text.count() or bool(counts[numeric].sum() > 0.5 * counts[text.notna().to_numpy()].sum())


def parse_columns(
    columns: Mapping[str, pd.Series], preferred: str | None, sizes: Mapping[str, tuple[float, float]], *, wary: bool
) -> tuple[dict[str, pd.Series], str | None]:
    """Parse columns as numbers, and find the decimal mark that they share.

    If `wary`, a column of nothing but `3.901` is refused as ambiguous.
    """
    plain = {name: None if preferred == "," else _plain_numbers(column) for name, column in columns.items()}
    # A plain column of any length says as much with a sample.
    samples = {n: c if plain[n] is None else c.iloc[:: max(len(c) // SAMPLE, 1)] for n, c in columns.items()}
    decimal = decimal_mark(samples.values(), preferred)
    if sizes and decimal_mark(samples.values(), None) is None:
        decimal = _mark_by_size(samples, sizes) or decimal
    return {
        name: parse_numbers(column, decimal, wary=wary) if plain[name] is None or decimal == "," else plain[name]
        for name, column in columns.items()
    }, decimal


def _mark_by_size(columns: Mapping[str, pd.Series], sizes: Mapping[str, tuple[float, float]]) -> str | None:
    """Find the one decimal mark that gives values such as `1,200` their usual size."""
    for name in (name for name in columns if name in sizes and not is_typed(columns[name])):
        text, (low, high) = as_text(columns[name]), sizes[name]
        text = text[fits(text, ".") & fits(text, ",") & text.str.contains("[.,]", na=False)]
        usual = [
            mark for mark in ".," if low / SIZE_LEEWAY <= parse_numbers(text, mark).abs().median() <= SIZE_LEEWAY * high
        ]
        if len(usual) == 1:
            return usual[0]
    return None


def decimal_mark(columns: Iterable[pd.Series], preferred: str | None) -> str | None:
    """Return the decimal mark that the values show, else `preferred`. One typo among many `1,200` shows nothing."""
    votes, ambiguous = {".": 0, ",": 0}, 0
    for column in columns:
        if not is_typed(column):
            text = as_text(column)
            point, comma = fits(text, "."), fits(text, ",")
            votes["."] += int((point & ~comma).sum())
            votes[","] += int((comma & ~point).sum())
            ambiguous += int((point & comma & text.str.contains("[.,]", na=False)).sum())
    shown = max(votes, key=lambda mark: votes[mark])
    return shown if votes[shown] > ambiguous * (1 if preferred and votes[preferred] else FEWEST_VOTES) else preferred


def parse_numbers(column: pd.Series, decimal: str | None, *, wary: bool = False) -> pd.Series:
    if is_typed(column):
        return (column.fillna(np.nan) if column.dtype == object else column).astype("float64").rename(None)
    text = as_text(column)
    text = text.mask(text.str.fullmatch(WITHHELD, na=False) & fits(text, decimal or ".").any())
    unreadable = text.notna() & ~fits(text, decimal or ".")
    if unreadable.any():
        raise InputError(
            f"{located(column, unreadable)}, which is not a number. "
            "Correct it or leave the cell empty; a target must be a column of numbers."
        )
    if decimal is None and (doubtful := _has_ambiguous_mark(text, wary=wary)).any():
        raise InputError(
            f"{located(column, doubtful)}, where the mark could be for decimals or thousands. "
            "Add --set data.decimal=. if decimals are written 1.5, or --set data.decimal=, if 1,5; "
            "in a workspace, set it in params.yaml."
        )
    grouping = r"\." if decimal == "," else ","
    values = _as_floats(text.str.replace(f"{grouping}|{GROUPING_SPACE}", "", regex=True).str.replace(",", "."))
    # `<1` lies between 0 and 1.
    return values.mask(column.astype("str").str.match(r"\s*[<≤]", na=False) & (values > 0), values / 2)


def _plain_numbers(column: pd.Series) -> pd.Series | None:
    """Parse a column quickly, if every value is written as a program would and no mark is in doubt; else None."""
    if is_typed(column):
        return parse_numbers(column, None)
    text = column.astype("str")
    with contextlib.suppress(pa.ArrowInvalid):
        values = _as_floats(text.mask(text.isin(("", "NA", "NaN", "null"))))
        if not text.str.contains(".", regex=False).any() or decimal_mark([text[:SAMPLE]], None) == ".":
            return values
    return None


def _as_floats(text: pd.Series) -> pd.Series:
    return pd.Series(pa.array(text).cast(pa.float64()).to_numpy(zero_copy_only=False), text.index)


def _has_ambiguous_mark(text: pd.Series, *, wary: bool) -> pd.Series:
    """Mark the values whose mark could be for decimals or thousands.

    Those are any with a comma; and `1.200` beside `950`, since a writer that keeps trailing zeros would have put
    `950.000`.
    """
    grouped, plain = text.str.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", na=False), text.str.fullmatch(r"-?\d{1,3}", na=False)
    if wary and grouped.any() and (grouped | plain | text.isna()).all():
        return grouped
    if (grouped | plain | text.isna()).all() and (plain & (text != "0")).any():
        return grouped & text.str.endswith("0", na=False)
    return text.str.contains(",", na=False)


def located(column: pd.Series, at_fault: pd.Series) -> str:
    """Name the first faulty cell, as the start of a sentence."""
    place = at_fault.idxmax()
    return f"column {column.name!r}, {column.index.name} {place}, holds {str(column[place])[:60]!r}"
