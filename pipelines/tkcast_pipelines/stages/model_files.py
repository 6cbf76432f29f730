"""The files of the stages from `tune` on, which need torch, and where a workspace runs its search."""

import hashlib
import os
from collections.abc import Callable
from functools import partial
from typing import ClassVar

from tkcast.config.params import Params
from tkcast.data.writing import write_table
from tkcast.models.fitted import FittedModel
from tkcast.models.history import mean_curves
from tkcast.models.storage import load_models, save_models
from tkcast.search.results import SearchResult
from tkcast.search.studies import Studies
from tkcast.search.watcher import Watcher
from tkcast_pipelines.cluster.choice import has_cluster
from tkcast_pipelines.local_services.orchestration import any_prefect
from tkcast_pipelines.stages.files import File, StageFiles, json_file, stored_file
from tkcast_pipelines.workspace.costs import save_costs
from tkcast_pipelines.workspace.fingerprints import UNTRACKED_VARIABLE, code_version, configured_params
from tkcast_pipelines.workspace.layout import Workspace


def _save_evaluated(workspace: Workspace, model: FittedModel) -> None:
    save_models(workspace.outputs("train"), {"evaluated": model})
    save_costs(workspace, model)
    write_table(mean_curves(model.contender.histories), workspace.reports / "loss.csv")


class ModelFiles(StageFiles):
    files: ClassVar[dict[str, File]] = StageFiles.files | {
        "search": stored_file("tune", "search.json", SearchResult),
        "winners": json_file(lambda workspace: workspace.outputs("tune") / "winners.json"),
        "evaluated": File(_save_evaluated, lambda workspace: load_models(workspace.outputs("train"))["evaluated"]),
        "models": File(
            lambda workspace, models: save_models(workspace.model, models),
            lambda workspace: load_models(workspace.model),
        ),
    }
    watcher = Watcher()

    def run_search(self, searching: Callable[..., SearchResult], params: Params) -> SearchResult:
        searching = partial(searching, studies=_studies(self.workspace, params), watcher=self.watcher)
        if not (params.tune.enabled and has_cluster()):
            return searching()
        with any_prefect(self.workspace):
            from tkcast_pipelines.cluster.trials import search_on_ray

            return search_on_ray(searching)


def _studies(workspace: Workspace, params: Params) -> Studies | None:
    # A run that is being reproduced must train its trials again.
    if os.environ.get(UNTRACKED_VARIABLE):
        return None
    unused = {"train": {"steps", "members", "member_gain", "processes"}, "tune": {"trials", "patience"}}
    digest = hashlib.sha256((code_version("tune") + params.model_dump_json(exclude=unused)).encode())
    for path in sorted([*workspace.outputs("clean").iterdir(), *workspace.outputs("scale").iterdir()]):
        digest.update(path.read_bytes())
    return Studies(workspace.studies_url(), digest.hexdigest(), configured_params(workspace).name)
