"""The built-in rules and the user's own as one Great Expectations suite, whose result decides.

The built-in ones are expectations of a small table with a row for each column. On the rows themselves they would be
slow for wide tables, and would pass infinity and empty columns.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import great_expectations as gx
import numpy as np
import pandas as pd
from great_expectations.data_context.types.base import ProgressBarsConfig
from great_expectations.expectations.expectation import (
    ColumnMapExpectation,
    ColumnPairMapExpectation,
    MulticolumnMapExpectation,
)
from great_expectations.expectations.registry import get_expectation_impl, list_registered_expectation_implementations

from tkcast.data.quality.validation.rules import Finding
from tkcast.data.reading import numbers
from tkcast.data.reading.names import find_column
from tkcast.data.reading.packing import plain_text
from tkcast.data.reading.table import SERIES, TIME, Table
from tkcast.data.reading.times.parse import parse_stamps
from tkcast.data.series.merge import as_raw
from tkcast.errors import InputError, blaming, listing, nearest

log = logging.getLogger(__name__)

ROW_BY_ROW = (ColumnMapExpectation, ColumnPairMapExpectation, MulticolumnMapExpectation)
COLUMN_KEYS = ("column", "column_A", "column_B", "column_list")
BOUNDS = ("min_value", "max_value")
FIRST_ROWS = 3  # examples in a message


@dataclass(frozen=True)
class Outcome:
    results: list[dict[str, Any]]
    """Without ids and times, so that the same data gives the same file."""

    @property
    def broken(self) -> list[dict[str, Any]]:
        return [result for result in self.results if not result["success"]]

    def report(self) -> dict[str, Any]:
        counts = {"evaluated_expectations": len(self.results), "unsuccessful_expectations": len(self.broken)}
        counts["successful_expectations"] = len(self.results) - len(self.broken)
        return {"success": not self.broken, "statistics": counts, "results": self.results}

    def enforce(self) -> None:
        """Raise InputError for the critical rules that are broken, and warn of the others."""
        if stopping := [result["cause"] for result in self.broken if result["severity"] == "critical"]:
            raise InputError(" Also, ".join(stopping))
        for result in self.broken:
            log.warning("Expected %s %s. %s", listing(result["columns_at_fault"]), result["expected"], result["cause"])


def run_suite(
    built_in: Sequence[Finding], rules: Sequence[dict[str, Any]], table: Table, batch: Table | None = None
) -> Outcome:
    """Check the user's `rules` on `table`. If there is a `batch`, those that go row by row look at its rows alone."""
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    whole = (
        context.data_sources.add_pandas("tkcast")
        .add_dataframe_asset("rows")
        .add_batch_definition_whole_dataframe("all")
    )
    names = list(dict.fromkeys(name for finding in built_in for name in finding.causes)) or [""]
    faults = pd.DataFrame({f.rule.expected: [int(name in f.causes) for name in names] for f in built_in})
    expectations = [
        gx.expectations.ExpectColumnValuesToBeBetween(column=f.rule.expected, max_value=0, severity=f.rule.severity)
        for f in built_in
    ]
    suite = gx.ExpectationSuite("built in", expectations)
    checks = whole.get_batch({"dataframe": faults}).validate(suite).results if built_in else []
    held = {check.expectation_config.kwargs["column"]: check.success for check in checks}
    results = [
        {
            "expected": finding.rule.expected,
            "severity": finding.rule.severity,
            "success": bool(held[finding.rule.expected]),
            "columns_at_fault": list(finding.causes),
            "cause": " ".join(list(finding.causes.values())[: 1 if finding.stops else FIRST_ROWS]),
        }
        for finding in built_in
    ]
    for number, rule in enumerate(rules, 1):
        with blaming(f"rule {number} of validate.rules"):
            kind = _expectation_class(rule["type"])
            own = _check_user_rule(whole, number, rule, table, batch if issubclass(kind, ROW_BY_ROW) else None)
        results += filter(None, [own])
    return Outcome(results)


def _expectation_class(name: str) -> Any:
    known = list_registered_expectation_implementations()
    if name not in known:
        guess = nearest(name, known)
        raise InputError(f"there is no expectation {name!r}." + f" Did you mean {guess!r}?" * bool(guess))
    return get_expectation_impl(name)


def _check_user_rule(whole: Any, number: int, rule: dict[str, Any], table: Table, batch: Table | None) -> dict | None:
    """Check one of the user's rules. Return None if it does not apply, as one on load does not to a weather feed."""
    arguments = {key: value for key, value in rule.items() if key != "type"}
    shown = f"{rule['type']}({', '.join(f'{key}={value!r}' for key, value in arguments.items())})"
    named = [name for key in COLUMN_KEYS if key in rule for name in pd.Series(rule[key]).astype("str")]
    every = as_raw(Table(table.rows, table.columns))
    spelled = {name: str(find_column(every, name).name) for name in named}
    names, columns = list(spelled.values()), table.columns
    if columns.aggregate == "count" and set(names) & set(columns.target):
        raise InputError(f"rules check the file's rows, and {columns.target[0]!r} is their count. Name another column.")
    arguments |= {key: _respelled(rule[key], spelled) for key in COLUMN_KEYS if key in rule}
    if names == columns.time[:1]:
        arguments |= {key: _as_time(rule[key], table) for key in BOUNDS if rule.get(key) is not None}
    try:
        expectation = get_expectation_impl(rule["type"])(**arguments)
    except (ValueError, TypeError, gx.exceptions.GreatExpectationsError) as error:
        raise InputError(f"{shown} has a mistake: {' '.join(str(error).split())[:300]}.") from None
    table, rows = batch or table, as_raw(Table(batch.rows, columns)) if batch else every
    if not set(names) <= set(rows.columns):
        return None
    # A condition may be on a column that this feed lacks.
    rows = rows.assign(**{name: every[name][:0].reindex(range(len(rows))).array for name in every if name not in rows})
    read = list(rows.columns) if "row_condition" in rule else names
    rows = _with_numbers(rows.assign(**plain_text(rows[list(dict.fromkeys(read))])), table, read)
    if names and (not batch or set(names) & {*columns.target, *columns.observed}):
        rows = rows[~(_are_ahead(table) & rows[names].isna().all(axis=1).to_numpy())]
    if rows.empty:
        return None
    check = whole.get_batch({"dataframe": rows.reset_index(drop=True)}).validate(expectation, result_format="SUMMARY")
    cause = f"rule {number} of validate.rules, {shown}, {_how_broken(check, table, rows, names)}"
    return {
        "expected": f"to meet {shown}",
        "severity": getattr(expectation.severity, "value", expectation.severity),
        "success": bool(check.success),
        "columns_at_fault": [] if check.success else names,
        "cause": "" if check.success else f"{cause}. Correct the data or the rule.",
    }


def _how_broken(check: Any, table: Table, rows: pd.DataFrame, names: list[str]) -> str:
    if failure := _failure_of(check.exception_info):
        cells = (rows[name].dropna() for name in names if rows[name].dtype == "str")
        text = [own[~numbers.is_number(own)] for own in cells if numbers.is_number(own).any()]
        if text and len(text[0]):
            return f"meets text among numbers, in {_example(table, rows.loc[text[0].index[:1]].iloc[0], names)}"
        return f"cannot be checked: {failure[:300].rstrip('.')}"
    if not (count := check.result.get("unexpected_count")):
        return f"is broken: it found {check.result.get('observed_value')}"[:200]
    places = [place for place in check.result.get("partial_unexpected_index_list") or [] if isinstance(place, int)]
    examples = [_example(table, rows.iloc[place], names) for place in sorted(places)[:FIRST_ROWS]]
    return f"is broken: {count:,} row{'s' * (count > 1)}" + f", first {'; '.join(examples)}" * bool(examples)


def _are_ahead(table: Table) -> np.ndarray:
    """Mark the rows after the last reading, which only bring covariates for the steps ahead."""
    readings = table.rows.columns.intersection([*table.columns.target, *table.columns.observed])
    times = table.rows[TIME]
    return ~(times <= times[table.rows[readings].notna().any(axis=1)].max()).to_numpy()


def _as_time(bound: object, table: Table) -> pd.Timestamp:
    """Parse a rule's bound on the time column as that column's cells are parsed."""
    columns, zone = table.columns, table.rows[TIME].dt.tz
    text = pd.Series([str(bound)], name=columns.time[0])
    time = parse_stamps(text, columns.day_first, None, columns.time_labels).times.iloc[0]
    if pd.isna(time):
        raise InputError(f"{bound!r} is not a time. Write it as those of {columns.time[0]!r} are.")
    return time.tz_convert(zone) if time.tz else time.tz_localize(zone)


def _respelled(names: Any, spelled: dict[str, str]) -> Any:
    return [spelled[str(name)] for name in names] if isinstance(names, list) else spelled[str(names)]


def _with_numbers(rows: pd.DataFrame, table: Table, names: list[str]) -> pd.DataFrame:
    """Parse those of the named columns that hold numbers but, having no role, are still text."""
    text = [name for name in dict.fromkeys(names) if name not in table.columns.names and rows[name].dtype == "str"]
    numeric = {
        name: rows[name] for name in text if numbers.is_number(rows[name])[numbers.as_text(rows[name]).notna()].all()
    }
    return rows.assign(**numbers.parse_columns(numeric, table.columns.decimal, {}, wary=False)[0])


def _failure_of(info: dict[str, Any]) -> str | None:
    """Return the error that Great Expectations reports in place of raising, for the check or one of its metrics."""
    raised = (
        [info] if info.get("raised_exception") else [own for own in info.values() if hasattr(own, "raised_exception")]
    )
    return " ".join(str(raised[0]["exception_message"]).split()) if raised else None


def _example(table: Table, row: pd.Series, names: list[str]) -> str:
    keys = table.rows.loc[row.name]
    where = f"{keys[TIME]}" + f", series {keys[SERIES]!r}" * bool(table.columns.series)
    return f"{table.rows.index.name or 'row'} {row.name} ({where}): {', '.join(str(row[name])[:60] for name in names)}"
