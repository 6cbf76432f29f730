"""What `init` and `inspect` tell the user."""

import calendar
from typing import Any

import pandas as pd

from tkcast.data.inspection import describe_cleaning
from tkcast.data.quality.faults import describe_faults
from tkcast.data.time_grid.grid import step_label
from tkcast.errors import listing
from tkcast_pipelines.cli.tables import format_table


def describe_data(facts: dict[str, Any], in_file: list[str]) -> str:
    def when(key: str) -> str:
        time = pd.Timestamp(facts[key])
        return step_label(time) if facts["time_labels"] == "steps" else str(time)

    columns = {role: [names] if isinstance(names, str) else names for role, names in facts["columns"].items() if names}
    named = {name for names in columns.values() for name in names}
    order = {True: ", day first", False: ", month first", None: ""}[facts["day_first"]]
    lines = {
        "rows": f"{facts['rows']:,} in {facts['series']:,} series, from {when('start')} to {when('end')}",
        "step": _describe_step(facts),
        **{
            role: listing(columns[role])
            for role in ("time", "series", "target", "known", "observed", "static", "issued", "baseline", "stockout")
            if role in columns
        },
        "forecast": _describe_point(columns["target"], facts["mean_targets"]),
        "not used": listing(name for name in in_file if name and name not in named),
        "dropped": ", ".join(f"{name!r} ({reason})" for name, reason in facts["dropped"].items()),
        "left out": facts["notes"]
        and f"rows that are not data: {facts['notes']:,}, as on {', '.join(facts['first_notes'])}",
        "cleaning": describe_cleaning(facts),
        "untrusted": describe_faults(pd.DataFrame(facts["faults"])) if facts["faults"] else "",
        "codes": ", ".join(f"{count:,} in {name!r}" for name, count in facts["placeholders"].items())
        + ": placeholders, read as blank" * bool(facts["placeholders"]),
        "clocks": facts["clock_changes"]
        and f"nights with an hour repeated or absent: {facts['clock_changes']:,}; --timezone reads them exactly",
        "future": facts["future_rows"] and f"{facts['future_rows']:,} rows after the last target value",
        "split": f"validation from {when('validation_start')}, test from {when('test_start')}"
        + f"; series held out from their own ends: {facts['own_splits']:,}" * bool(facts["own_splits"]),
        "problem": facts.get("problem"),
    }
    lines["time"] += order + ", hour-ending" * facts["hour_ending"]
    return format_table((label, text) for label, text in lines.items() if text)


def _describe_point(targets: list[str], means: list[str]) -> str:
    said = "the mean, which adds up over series and steps" if means else "the median"
    said += f", for {listing(means)}; otherwise the median" * (0 < len(means) < len(targets))
    return f"{said} (intervals.point)"


def _describe_step(facts: dict[str, Any]) -> str:
    rules = {"timezone": "in {}", "follows": "on the days of {}", "closed_by": "without the holidays of {}"}
    rules |= {"open_steps": "in opening hours only ({} steps a week)", "time_labels": "written as {}"}
    days = [calendar.day_abbr[day] for day, is_open in enumerate(facts["weekmask"] or "") if is_open == "1"]
    step = f"days: {' '.join(days)}" if facts["freq"] == "C" else facts["freq"]
    return ", ".join([step, *(words.format(facts[key]) for key, words in rules.items() if facts[key])])
