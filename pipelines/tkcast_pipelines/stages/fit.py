"""The stages `tune`, `train` and `refit`."""

import hashlib
import importlib.util
import json
import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from tkcast.config.loading import changed
from tkcast.config.params import Params
from tkcast.data.dataset import split_panel
from tkcast.data.features.preparation import Preparation
from tkcast.data.series.panel import Panel
from tkcast.data.series.split import Split
from tkcast.data.time_grid.local_days import with_lead
from tkcast.data.writing import write_table
from tkcast.errors import blaming
from tkcast.files import write_json
from tkcast.models.fit import fit_deployed, fit_evaluated
from tkcast.models.history import mean_curves
from tkcast.models.recipe import resolve
from tkcast.models.storage import load_models, save_models
from tkcast.search.journal import Journal, SharedStudies
from tkcast.search.results import SearchResult
from tkcast.search.staged import RunTrials, search
from tkcast_pipelines.environment import OPTUNA_VARIABLE, RAY_VARIABLE
from tkcast_pipelines.failures import PipelineError
from tkcast_pipelines.local_services.orchestration import any_prefect
from tkcast_pipelines.stages.files import load_panel
from tkcast_pipelines.workspace.fingerprints import UNTRACKED_VARIABLE, code_version
from tkcast_pipelines.workspace.histories import load_histories, save_histories
from tkcast_pipelines.workspace.layout import RAW, Workspace


def tune(workspace: Workspace, params: Params) -> None:
    panel, preparation, split, params = _prepared(workspace, params)
    searching = partial(search, panel, preparation, split, params, _journal(workspace, params))
    has_cluster = params.tune.enabled and os.environ.get(RAY_VARIABLE)
    with blaming(RAW):
        result = _on_ray(workspace, searching) if has_cluster else searching()
    result.write(workspace.outputs("tune") / "search.json")
    write_json(workspace.outputs("tune") / "winners.json", result.winners)


def train(workspace: Workspace, params: Params) -> None:
    panel, preparation, split, params = _prepared(workspace, params)
    winners = json.loads((workspace.outputs("tune") / "winners.json").read_bytes())
    recipe = resolve(changed(params, winners), split.training_rows(panel))
    with blaming(RAW):
        model, histories = fit_evaluated(panel, preparation, split, recipe)
    save_models(workspace.outputs("train"), {"evaluated": model})
    save_histories(workspace, histories)
    write_table(mean_curves(histories), workspace.reports / "loss.csv")


def refit(workspace: Workspace, params: Params) -> None:
    panel, _ = load_panel(workspace)
    evaluated = load_models(workspace.outputs("train"))["evaluated"]
    evaluated = replace(evaluated, params=changed(evaluated.params, {"intervals": params.intervals.model_dump()}))
    deployed = fit_deployed(panel, evaluated, load_histories(workspace))
    save_models(workspace.model, {"evaluated": evaluated, "deployed": deployed})


def _prepared(workspace: Workspace, params: Params) -> tuple[Panel, Preparation, Split, Params]:
    panel, _ = load_panel(workspace)
    with blaming(RAW):
        split = split_panel(panel, params)
    return (
        panel,
        Preparation.read(workspace.outputs("scale") / "preparation.json"),
        split,
        with_lead(params, panel.grid),
    )


def _on_ray(workspace: Workspace, searching: Callable[[RunTrials], SearchResult]) -> SearchResult:
    if not importlib.util.find_spec("prefect_ray"):
        raise PipelineError(f"{RAY_VARIABLE} is set, but Ray is not installed. Install tkcast with the extra `ray`.")
    with any_prefect(workspace):
        from tkcast_pipelines.stages.cluster import search_on_ray

        return search_on_ray(searching)


def _journal(workspace: Workspace, params: Params) -> Journal:
    """Named by all that a trial's result depends on, so that only the same search resumes from it."""
    unused = {"train": {"steps", "members", "processes"}, "tune": {"trials"}}
    digest = hashlib.sha256((code_version("tune") + params.model_dump_json(exclude=unused)).encode())
    for path in sorted([*workspace.outputs("clean").iterdir(), *workspace.outputs("scale").iterdir()]):
        digest.update(path.read_bytes())
    # A run that is being reproduced must train its trials again.
    if (url := os.environ.get(OPTUNA_VARIABLE)) and not os.environ.get(UNTRACKED_VARIABLE):
        return SharedStudies(url, digest.hexdigest()[:16])
    return workspace.private / "search" / f"{digest.hexdigest()[:16]}.journal"
