"""A run's results in words and tables, for its pages in MLflow and Prefect."""

from collections.abc import Mapping

import pandas as pd

from tkcast.evaluation.metrics import percent_error
from tkcast.models.leaderboard import Leaderboard
from tkcast.report.contenders import COLUMNS, failure_lines, leaderboard_rows
from tkcast_pipelines.markdown import escaped, paragraphs, table

METHODS = {"model": "tkcast", "present": "present forecast", "linear": "linear", "seasonal_naive": "seasonal naive"}


def error_rows(test: Mapping[str, Mapping[str, float]]) -> tuple[list[str], list[list[str]]]:
    """Return the header and the rows of a table of the test errors, the model's beside the baselines'."""
    percent = percent_error(dict(test["model"]))
    metrics = ["mae", "rmse", percent, "mase", *["rmsse"] * (percent == "wape")]
    rows = [
        [label, *(f"{test[method][metric]:.5g}" if metric in test[method] else "-" for metric in metrics)]
        for method, label in METHODS.items()
        if method in test
    ]
    return ["Test error", *map(str.upper, metrics)], rows


def describe_results(test: Mapping[str, Mapping[str, float]], contenders: pd.DataFrame, board: Leaderboard) -> str:
    return paragraphs(
        table(*error_rows(test)),
        f"The 80% band holds {test['model']['coverage']:.1%} of the actual values."
        if "coverage" in test["model"]
        else "",
        table(["Contender", "weight", *COLUMNS.values()], leaderboard_rows(contenders, board)),
        *map(escaped, failure_lines(contenders)),
    )
