"""The command `leaderboard`. It does not wait for the workspace's lock."""

from argparse import Namespace
from pathlib import Path

from tkcast.config.loading import load_params
from tkcast.evaluation.leaderboard import leaderboard_table
from tkcast.forecaster import Forecaster
from tkcast.report.contenders import COLUMNS, failure_lines, leaderboard_rows
from tkcast_pipelines.cli.tables import format_table
from tkcast_pipelines.production.forecasting import open_model
from tkcast_pipelines.workspace.costs import load_costs
from tkcast_pipelines.workspace.layout import Workspace


def leaderboard(arguments: Namespace) -> None:
    workspace = Workspace.around(Path.cwd())
    forecaster = open_model(workspace, load_params(workspace.params), arguments.model)[0]
    if arguments.json:
        seconds = load_costs(workspace, forecaster.evaluated)
        table = leaderboard_table(forecaster.evaluated, forecaster.deployed, seconds)
        print(table.to_json(orient="records", indent=2, double_precision=15))
    else:
        print(describe_leaderboard(workspace, forecaster))


def describe_leaderboard(workspace: Workspace, forecaster: Forecaster) -> str:
    evaluated, seconds = forecaster.evaluated, load_costs(workspace, forecaster.evaluated)
    table = leaderboard_table(evaluated, forecaster.deployed, seconds)
    rows = leaderboard_rows(table, evaluated.leaderboard)
    rows = [[*row, f"{seconds[row[0]]:.1f}" if row[0] in seconds else "–"] for row in rows]
    header = ["Contender", "weight", *COLUMNS.values(), "fit, CPU s"]
    return "\n".join([format_table(rows, header=header, right=range(1, len(header))), *failure_lines(table)])
