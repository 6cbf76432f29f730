"""The stage `evaluate`."""

import logging
from dataclasses import asdict

from tkcast.config.params import Params
from tkcast.data.model_reading import as_read_by
from tkcast.data.writing import write_table
from tkcast.errors import listing
from tkcast.evaluation.scores import score
from tkcast.explanation.explain import explain
from tkcast.files import write_json
from tkcast.report.data import data_section
from tkcast.report.page import run_page, write_page
from tkcast.report.training import training_section
from tkcast_pipelines.stages.model_files import ModelFiles

log = logging.getLogger(__name__)
# By part and method. Each is a column of `dvc exp show`.
HEADLINE = {
    "validation": {"model": ["mae"]},
    "test": {
        "model": ["mae", "rmse", "mase", "coverage"],
        "present": ["mae"],
        "linear": ["mae"],
        "seasonal_naive": ["mae"],
    },
}
Metrics = dict[str, dict[str, dict[str, float]]]


def evaluate(state: ModelFiles, params: Params) -> None:
    """Score and explain the evaluated model, and write the report."""
    workspace, model = state.workspace, state.models["evaluated"]
    panel = as_read_by(state.panel, model.preparation)
    scores, explanation = score(model, panel), explain(model, panel)
    if scores.unscored:
        log.warning("Not scored, since they end early or are too short: series %s.", listing(scores.unscored))
    write_json(workspace.scores, scores.metrics)
    write_json(workspace.reports / "metrics.json", _headline(scores.metrics))
    write_table(scores.by_step, workspace.reports / "error_by_step.csv")
    write_table(scores.by_series, workspace.reports / "error_by_series.csv")
    write_table(scores.sample, workspace.reports / "forecast.csv")
    write_json(workspace.reports / "explanation.json", asdict(explanation))
    records = [
        data_section(model, panel, state.validation, state.cleaning),
        training_section(state.search, model.contender.histories),
    ]
    page = run_page(params.name, model, panel, scores, explanation, records)
    page.write(workspace.page)
    write_page(page, workspace.reports / "report.html")


def _headline(metrics: Metrics) -> Metrics:
    return {
        part: {
            method: {name: values[name] for name in HEADLINE[part][method] if name in values}
            for method, values in methods.items()
            if method in HEADLINE[part]
        }
        for part, methods in metrics.items()
    }
