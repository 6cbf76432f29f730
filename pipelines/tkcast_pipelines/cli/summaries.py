"""What `init`, `inspect` and `run` tell the user."""

import calendar
import json
from typing import Any

import pandas as pd

from tkcast.data.inspection import describe_cleaning
from tkcast.data.quality.faults import describe_faults
from tkcast.data.time_grid.grid import step_label
from tkcast.errors import listing
from tkcast.search.results import SearchResult, StageResult, describe_settings
from tkcast_pipelines.cli.tables import format_table
from tkcast_pipelines.tracking.registration import Registration
from tkcast_pipelines.workspace.fingerprints import configured_params
from tkcast_pipelines.workspace.layout import Workspace

METHODS = {"model": "tkcast", "present": "present forecast", "linear": "linear", "seasonal_naive": "seasonal naive"}
METRICS = ("mae", "rmse", "mape", "mase")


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
            for role in ("time", "series", "target", "known", "observed", "static", "issued", "baseline")
            if role in columns
        },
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


def _describe_step(facts: dict[str, Any]) -> str:
    rules = {"timezone": "in {}", "follows": "on the days of {}", "closed_by": "without the holidays of {}"}
    rules |= {"open_steps": "in opening hours only ({} steps a week)", "time_labels": "written as {}"}
    days = [calendar.day_abbr[day] for day, is_open in enumerate(facts["weekmask"] or "") if is_open == "1"]
    step = f"days: {' '.join(days)}" if facts["freq"] == "C" else facts["freq"]
    return ", ".join([step, *(words.format(facts[key]) for key, words in rules.items() if facts[key])])


def describe_run(workspace: Workspace, registration: Registration) -> str:
    test = json.loads((workspace.reports / "metrics.json").read_bytes())["test"]
    errors = [
        [f"  {label}", *(f"{test[method][metric]:.5g}" if metric in test[method] else "-" for metric in METRICS)]
        for method, label in METHODS.items()
        if method in test
    ]
    header = ["Test error", *map(str.upper, METRICS)]
    lines = ["", format_table(errors, header=header, right=range(1, len(header)))]
    if "coverage" in test["model"]:
        lines.append(f"  The 80% band holds {test['model']['coverage']:.1%} of the actual values.")
    if left_out := test["model"].get("mape_left_out"):
        lines.append(f"  MAPE leaves out the {left_out:.1%} of actual values that are 0.")
    if share := test["model"].get("observed_covariates"):
        lines.append(f"  {share:.0%} of the forecasts read the known columns as observed, not as forecast at the time.")
    result = SearchResult.read(workspace.outputs("tune") / "search.json")
    lines += ["", f"No search: {result.skipped}." if result.skipped else "Search winners"]
    if result.stages:
        lines.append(format_table([(stage.name, _describe_winner(stage)) for stage in result.stages], indent=2))
    return "\n".join([*lines, "", _describe_registration(registration), "", *_next_steps(workspace, registration)])


def _describe_winner(stage: StageResult) -> str:
    kept = ", as it started" if stage.winner.number == 0 else ""
    return f"{describe_settings(stage.winner.settings)} (best of {len(stage.trials)}{kept})"


def _describe_registration(registration: Registration) -> str:
    model = f"version {registration.version} of {registration.name}"
    if registration.experiment:
        outcome = f"the champion stays version {registration.champion}"
        outcome = outcome if registration.champion else "there is no champion yet"
        return (
            f"This is {model}. It is an experiment, since it differs from params.yaml in "
            f"{', '.join(registration.experiment)}, so {outcome}. "
            "`--model latest` uses it; edit params.yaml to change the job."
        )
    if registration.decision:
        return f"{'Registered' if registration.is_new else 'This is'} {model}. {registration.decision.describe()}"
    promoted = registration.champion == registration.version
    champion = "It is the champion" if promoted else f"The champion is version {registration.champion}"
    return f"Nothing new: this model is already {model}. {champion}."


def _next_steps(workspace: Workspace, registration: Registration) -> list[str]:
    facts = json.loads((workspace.reports / "cleaning.json").read_bytes())
    needs_future = set(facts["columns"]["known"]) - set(facts["dropped"]) and not facts["future_rows"]
    daily = configured_params(workspace).window.issue_time
    latest = "" if registration.champion == registration.version else " --model latest"
    steps = {
        "tkcast forecast"
        + (" --day tomorrow" if daily else " --future FILE" if needs_future else ""): "the steps ahead",
        f"tkcast backtest --out backtest.csv{latest}": "forecasts over the test part",
        f"tkcast report{latest}": "how good it is and why, as one page",
        "tkcast up": "the MLflow UI, and Prefect for the schedules",
    }
    return ["Next", format_table(steps.items(), indent=2), f"  tkcast reproduce {registration.run_id}"]
