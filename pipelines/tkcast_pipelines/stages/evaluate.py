"""The stage `evaluate`."""

import json
import logging
import os
from dataclasses import asdict

from tkcast.config.params import Params
from tkcast.data.observations import read_history
from tkcast.data.writing import write_table
from tkcast.errors import blaming, listing
from tkcast.evaluation.scores import score
from tkcast.explanation.explain import explain
from tkcast.files import write_json
from tkcast.models.storage import load_models
from tkcast.report.data import data_section
from tkcast.report.page import run_page, write_page
from tkcast.report.training import training_section
from tkcast.search.results import SearchResult
from tkcast_pipelines.workspace.fingerprints import UNTRACKED_VARIABLE
from tkcast_pipelines.workspace.histories import load_histories
from tkcast_pipelines.workspace.layout import Workspace
from tkcast_pipelines.workspace.raw import read_raw

log = logging.getLogger(__name__)


def evaluate(workspace: Workspace, params: Params) -> None:
    frame, model = read_raw(workspace, params.data), load_models(workspace.model)["evaluated"]
    with blaming(frame.attrs["source"]):
        panel = read_history(frame, model.preparation)
        scores, explanation = score(model, panel), explain(model, panel)
    if scores.unscored:
        log.warning("Not scored, since they end early or are too short: series %s.", listing(scores.unscored))
    write_json(workspace.reports / "metrics.json", scores.metrics)
    write_table(scores.by_step, workspace.reports / "error_by_step.csv")
    write_table(scores.by_series, workspace.reports / "error_by_series.csv")
    write_table(scores.sample, workspace.reports / "forecast.csv")
    write_json(workspace.reports / "explanation.json", asdict(explanation))
    checks = [json.loads((workspace.reports / f"{name}.json").read_bytes()) for name in ("validation", "cleaning")]
    training = SearchResult.read(workspace.outputs("tune") / "search.json"), load_histories(workspace)
    page = run_page(
        params.name,
        model,
        panel,
        scores,
        explanation,
        [data_section(model, panel, *checks), training_section(*training)],
    )
    page.write(workspace.page)
    write_page(page, workspace.reports / "report.html")
    if not os.environ.get(UNTRACKED_VARIABLE):
        from tkcast_pipelines.tracking.runs import track_run

        track_run(workspace)
