"""The name of a series, which is made of its ids, and the way back to the ids as the user has them."""

import re
from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
import pandas as pd

from tkcast.data.reading.formats.header import plain_name
from tkcast.data.reading.packing import cells_of, codes_of
from tkcast.data.reading.times.parse import for_each_distinct
from tkcast.stored import Stored

WHOLE_NUMBER = r"0|-?[1-9]\d{0,17}"


def parse_labels(column: pd.Series) -> pd.Series:
    if pd.api.types.is_float_dtype(column):
        # Whole-number ids turn into floats as soon as a frame has one blank.
        return for_each_distinct(column, lambda names: names.str.removesuffix(".0"))
    # Mixed objects become text first, or 1 and True would be one. One name may be composed in two ways, spaced
    # with a space that does not break, or padded with NULs.
    return for_each_distinct(column.astype("str") if column.dtype == object else column, _normalised_labels)


def parse_categories(column: pd.Series) -> pd.Series:
    return for_each_distinct(parse_labels(column), lambda names: names.map(plain_name).str.rstrip(".").astype("str"))


def join_ids(labels: Sequence[pd.Series]) -> pd.Series:
    """Name each row's series: its ids with slashes between them. A slash within an id gets a backslash."""
    if len(labels) == 1:
        return labels[0]
    (codes, names), *others = (
        (codes, _escaped(pd.Series(names, dtype="str"))) for codes, names in map(codes_of, labels)
    )
    for own, own_names in others:
        pairs = codes.astype(np.int64) * len(own_names) + own
        codes, pairs = pd.factorize(pd.arrays.IntegerArray(pairs, (codes < 0) | (own < 0)))
        left, right = np.divmod(pairs.to_numpy(np.int64), max(len(own_names), 1))
        names = pd.Series(names.array[left] + "/" + own_names.array[right])
    return pd.Series(cells_of(names.array, codes), labels[0].index, copy=False)


def split_ids(series: Sequence[str] | pd.Series, names: list[str]) -> pd.DataFrame:
    """Take the names of series apart, into a column for each id."""
    place, distinct = codes_of(series if isinstance(series, pd.Series) else pd.Series(series, dtype="str"))
    parts = [[own] * len(names) if len(names) < 2 else _ids_in(own) for own in distinct]
    ids = pd.DataFrame(parts, columns=names, dtype="str").items()
    return pd.DataFrame({name: cells_of(own.array, place) for name, own in ids}, range(len(series)), copy=False)


def _ids_in(name: str) -> list[str]:
    parts = re.findall(r"(?:\\.|[^\\/])+", name)
    return [re.sub(r"\\(.)", r"\1", part) for part in parts] if "\\" in name else parts


class Spelling(Stored):
    """How the user has a column of ids or groups, so that a forecast joins to their tables."""

    dtype: str
    originals: dict[str, str] = {}
    """By the value as tkcast keeps it, where the two differ."""

    @classmethod
    def of(cls, given: pd.Series, parsed: pd.Series, *, untyped: bool) -> Self:
        first = ~parsed.duplicated() & parsed.notna()
        given, parsed = given[first], parsed[first]
        parsed = parsed.astype("str") if parsed.dtype == "category" else parsed
        if isinstance(given.dtype, pd.CategoricalDtype):
            given = given.astype(given.cat.categories.dtype)
        if given.dtype == object:
            given = given.infer_objects()
        if pd.api.types.is_string_dtype(given) and parsed.dtype == "float64":
            if given.str.fullmatch(r"[\d\s.,+-]+").all():
                return cls(dtype="float64" if (parsed % 1).any() else "int64")
            parsed, untyped = parse_labels(parsed), False
        if not pd.api.types.is_string_dtype(given):
            return cls(dtype=str(given.dtype))
        if untyped and parsed.str.fullmatch(WHOLE_NUMBER).all():
            return cls(dtype="int64")
        differs = given != parsed
        return cls(dtype="str", originals=dict(zip(parsed[differs], given[differs], strict=True)))

    def restore(self, values: pd.Series) -> pd.Series:
        """Spell and type `values` as the user does. They stay as they are if a new one does not fit that type."""
        if values.dtype == "category":
            codes, distinct = pd.factorize(values, use_na_sentinel=False)
            spelled = self.restore(pd.Series(distinct).astype("str"))
            return pd.Series(cells_of(spelled.array, codes), values.index, copy=False)
        if self.dtype == "str":
            labels = parse_labels(values) if values.dtype == "float64" else values
            return labels.map(self.originals).fillna(labels).astype("str") if self.originals else values
        try:
            if "bool" in self.dtype:
                return values.isin([1, "True", "true"]).mask(values.isna())
            if pd.api.types.is_numeric_dtype(self.dtype):
                numbers = pd.to_numeric(values)
                typed = numbers.astype("Int64" if numbers.hasnans and "int" in self.dtype else self.dtype)
                # An id such as 007 is not 7.
                return typed if parse_labels(typed).equals(parse_labels(values)) else values
            return values.astype(self.dtype)
        except (ValueError, TypeError, OverflowError):
            return values


def restored(labels: pd.DataFrame, spellings: Mapping[str, Spelling]) -> pd.DataFrame:
    """Spell and type each column of ids or groups as the user does."""
    return labels.assign(**{name: own.restore(labels[name]) for name, own in spellings.items() if name in labels})


def merged(earlier: Mapping[str, Spelling], later: Mapping[str, Spelling]) -> dict[str, Spelling]:
    """Join the spellings of two tables. The later ones win."""
    both = {
        n: Spelling(dtype=own.dtype, originals=earlier.get(n, own).originals | own.originals)
        for n, own in later.items()
    }
    return dict(earlier) | both


def _normalised_labels(names: pd.Series) -> pd.Series:
    names = names.str.normalize("NFC").str.replace("\0", " ").str.split().str.join(" ").astype("str")
    return names.mask(names == "")


def _escaped(labels: pd.Series) -> pd.Series:
    return labels.str.replace("\\", "\\\\").str.replace("/", "\\/")
