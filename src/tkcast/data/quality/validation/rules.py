"""The built-in rules for any table. Each returns the columns that break it, with the cause and the remedy."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

import pandas as pd

from tkcast.config.params import CleanParams
from tkcast.data.quality.clean import fit_cleaner
from tkcast.data.quality.faults import describe_faults, joined_faults, list_faults
from tkcast.data.reading.numbers import located
from tkcast.data.reading.packing import in_slices, plain_text
from tkcast.data.reading.table import SERIES, TIME, Table
from tkcast.data.series.merge import are_repeated
from tkcast.data.series.partitions import partitions
from tkcast.data.series.placement import place_on_grid
from tkcast.errors import InputError

# A larger value counts as infinite, well before its square overflows. A column with more blanks gets a warning.
LARGEST, MOST_MISSING = 1e100, 0.5
ROLES = ("target", "known", "observed", "static")

S = TypeVar("S")
Severity = Literal["critical", "warning"]
Causes = dict[str, str]
"""What is wrong, by the name of the column at fault."""


@dataclass(frozen=True)
class Rule(Generic[S]):
    expected: str
    """Completes "Expected the column …"."""
    find: Callable[[S], Causes]
    severity: Severity = "critical"


@dataclass(frozen=True)
class Finding:
    rule: Rule
    causes: Causes

    @property
    def stops(self) -> bool:
        return bool(self.causes) and self.rule.severity == "critical"


def findings(rules: Iterable[Rule[S]], subject: S) -> Iterator[Finding]:
    """Apply the rules in turn, up to the first critical one that is broken: the later ones count on it."""
    for rule in rules:
        yield (finding := Finding(rule, rule.find(subject)))
        if finding.stops:
            return


def require(rules: Iterable[Rule[S]], subject: S) -> None:
    """Refuse rows that cannot be used at all. A forecast does this without the seconds that the whole gate takes."""
    for finding in (finding for finding in findings(rules, subject) if finding.stops):
        raise InputError(next(iter(finding.causes.values())))


def summarise_columns(table: Table) -> pd.DataFrame:
    """Return one row of figures for each target and covariate, up to the last row with a target."""
    roles = {name: role for role in ROLES for name in getattr(table.columns, role)}
    figures = [(name, roles[name], own.count(), own.nunique(), own.isna().mean()) for name, own in _past_values(table)]
    return pd.DataFrame(figures, columns=["column", "role", "values", "distinct", "missing_share"])


def _is_past(table: Table) -> pd.Series:
    with_target, times = table.rows[table.columns.target].notna().any(axis=1), table.rows[TIME]
    return times <= times[with_target].max() if with_target.any() else ~with_target


def _past_values(table: Table) -> Iterator[tuple[str, pd.Series]]:
    is_past = _is_past(table).to_numpy()
    names = (name for role in ROLES for name in getattr(table.columns, role))
    return ((name, pd.Series(table.rows[name].array[is_past], copy=False)) for name in names)


def _empty_targets(table: Table) -> Causes:
    empty = (name for name in table.columns.target if table.rows[name].isna().all())
    return {name: f"target column {name!r} has no values. Fill it in, or name another --target." for name in empty}


def _infinite_values(table: Table) -> Causes:
    return {
        name: f"{located(column, infinite)}: {name!r} must be finite and below {LARGEST:g}. "
        "Correct the value or leave the cell empty."
        for name, column in table.rows.select_dtypes("float64").items()
        if (infinite := (column > LARGEST) | (column < -LARGEST)).any()
    }


def _changing_statics(table: Table) -> Causes:
    causes = {}
    for name in table.columns.static:
        pairs = pd.concat(own.dropna().drop_duplicates() for own in in_slices(table.rows[[SERIES, name]]))
        if ((distinct := plain_text(pairs).groupby(SERIES)[name].nunique()) > 1).any():
            causes[name] = (
                f"static column {name!r} changes within series {distinct.idxmax()!r}. "
                "Name it under --known or --observed instead."
            )
    return causes


def _mostly_blank(table: Table) -> Causes:
    shares = ((name, own.isna().mean()) for name, own in _past_values(table))
    return {name: f"{name!r} is blank in {share:.0%} of them." for name, share in shares if share > MOST_MISSING}


def _constant(table: Table) -> Causes:
    counted = table.columns.target if table.columns.aggregate == "count" else []
    distinct = ((name, own.nunique()) for name, own in _past_values(table) if name not in counted)
    return {name: f"{name!r} has {'one value' if count else 'none'}." for name, count in distinct if count < 2}


def _conflicts(table: Table) -> Causes:
    if table.columns.aggregate:
        return {}
    rows = table.rows[[SERIES, TIME, *table.columns.target, *table.columns.covariates]]
    differs = plain_text(rows[are_repeated(rows) & _is_past(table)]).groupby([SERIES, TIME]).nunique() > 1
    return {
        name: f"{name!r} differs at {own.sum():,} times, such as {own.idxmax()[1]}."
        for name, own in differs.items()
        if own.any()
    }


def _faults(table: Table) -> Causes:
    panel, placement = place_on_grid(table)
    plain = CleanParams(outliers=False)
    listed = joined_faults(list_faults(own, fit_cleaner(own, plain).faults(own)) for _, own in partitions(panel))
    causes = {name: f"{name!r} has {count:,} placeholders." for name, count in placement.placeholders.items()}
    return causes | {name: f"Untrusted: {describe_faults(own)}." for name, own in listed.groupby("target")}


READABLE: list[Rule[Table]] = [
    Rule("to be finite", _infinite_values),
    Rule("to stay the same within a series, if it is static", _changing_statics),
]
USABLE: list[Rule[Table]] = [Rule("to have values, as a target", _empty_targets), *READABLE]
TABLE_RULES: list[Rule[Table]] = [
    *USABLE,
    Rule("to have a value in at least half of the rows", _mostly_blank, "warning"),
    Rule("to vary", _constant, "warning"),
    Rule("to agree where a time is repeated", _conflicts, "warning"),
    Rule("to hold no placeholders, stuck readings or the like", _faults, "warning"),
]
