"""The stage `evaluate`."""

import logging
import os

from tkcast.config.params import Params
from tkcast.data.write import write_table
from tkcast.errors import blaming, listing
from tkcast.files import write_json
from tkcast.forecaster import Forecaster
from tkcast_pipelines.stages.configure import UNTRACKED_VARIABLE
from tkcast_pipelines.workspace.layout import Workspace
from tkcast_pipelines.workspace.raw import read_raw

log = logging.getLogger(__name__)


def evaluate(workspace: Workspace, params: Params) -> None:
    frame = read_raw(workspace, params.data)
    with blaming(frame.attrs["source"]):
        scores = Forecaster.load(workspace.model).score(frame)
    if scores.unscored:
        log.warning("Not scored, since they end early or are too short: series %s.", listing(scores.unscored))
    write_json(workspace.reports / "metrics.json", scores.metrics)
    write_table(scores.by_step, workspace.reports / "error_by_step.csv")
    write_table(scores.by_series, workspace.reports / "error_by_series.csv")
    write_table(scores.sample, workspace.reports / "forecast.csv")
    if not os.environ.get(UNTRACKED_VARIABLE):
        from tkcast_pipelines.tracking.runs import track_run

        track_run(workspace)
