"""What `run` tells the user."""

import json

from tkcast.evaluation.metrics import percent_error
from tkcast.forecaster import Forecaster
from tkcast.search.results import SearchResult, StageResult, describe_settings
from tkcast_pipelines.cli.leaderboard import describe_leaderboard
from tkcast_pipelines.cli.tables import format_table
from tkcast_pipelines.local_services.addresses import mlflow_address
from tkcast_pipelines.tracking.descriptions import error_rows
from tkcast_pipelines.tracking.registration import Registration
from tkcast_pipelines.tracking.views import ranked_link
from tkcast_pipelines.workspace.fingerprints import configured_params
from tkcast_pipelines.workspace.layout import Workspace


def describe_run(workspace: Workspace, registration: Registration) -> str:
    test = json.loads(workspace.scores.read_bytes())["test"]
    (header, errors), percent = error_rows(test), percent_error(test["model"])
    errors = [[f"  {label}", *cells] for label, *cells in errors]
    lines = ["", format_table(errors, header=header, right=range(1, len(header)))]
    if "coverage" in test["model"]:
        lines.append(f"  The 80% band holds {test['model']['coverage']:.1%} of the actual values.")
    if percent == "wape" and "bias_percent" in test["model"]:
        bias = test["model"]["bias_percent"]
        lines.append(f"  WAPE is the errors in percent of the total. Their bias is {bias:+.1f}%.")
    if share := test["model"].get("observed_covariates"):
        lines.append(f"  {share:.0%} of the forecasts read the known columns as observed, not as forecast at the time.")
    lines += ["", describe_leaderboard(workspace, Forecaster.load(workspace.model))]
    result = SearchResult.read(workspace.outputs("tune") / "search.json")
    lines += ["", f"No search: {result.skipped}." if result.skipped else "Search winners"]
    if result.stages:
        lines.append(format_table([(stage.name, _describe_winner(stage)) for stage in result.stages], indent=2))
    return "\n".join([*lines, "", registration.describe(), "", *_next_steps(workspace, registration)])


def _describe_winner(stage: StageResult) -> str:
    kept = ", as it started" if stage.winner.number == 0 else ""
    return f"{describe_settings(stage.winner.settings)} (best of {len(stage.trials)}{kept})"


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
    }
    if not (address := mlflow_address(workspace)):
        steps["tkcast up"] = "every run ranked in MLflow, and Prefect for the schedules"
    lines = ["Next", format_table(steps.items(), indent=2), f"  tkcast reproduce {registration.run_id}"]
    return [*lines, "", f"Every run, ranked: {ranked_link(address, registration.experiment_id)}"] if address else lines
