"""Rebuilding a past run from its recorded data and params, away from the working files."""

import contextlib
import json
import logging
import math
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from dvc.repo import Repo
from mlflow import MlflowClient
from mlflow.entities import Run
from mlflow.exceptions import MlflowException

from tkcast.config.loading import KEYS, make_params
from tkcast.config.writing import params_yaml
from tkcast.errors import InputError
from tkcast.files import write_text
from tkcast_pipelines.failures import PipelineError, first_line
from tkcast_pipelines.tracking.runs import PARAMS_ARTIFACT, POINTER_ARTIFACT, flat_metrics
from tkcast_pipelines.tracking.store import connect, data_archive, has_store
from tkcast_pipelines.workspace.create import template
from tkcast_pipelines.workspace.fingerprints import PARAMS_VARIABLE, STAGES, UNTRACKED_VARIABLE, code_version
from tkcast_pipelines.workspace.layout import Workspace
from tkcast_pipelines.workspace.repository import REMOTE, quiet_dvc, reproduce

log = logging.getLogger(__name__)
TOLERANCE = 1e-6  # relative: a few roundings of a 32-bit float


@dataclass(frozen=True)
class ComparedMetric:
    metric: str
    logged: float
    rebuilt: float

    @property
    def same(self) -> bool:
        return math.isclose(self.logged, self.rebuilt, rel_tol=TOLERANCE)


def reproduce_run(workspace: Workspace, run_id: str) -> list[ComparedMetric]:
    if not has_store(workspace):
        raise InputError(f"{workspace.root} has no runs yet. Make one with `tkcast run`.")
    client = connect(workspace)
    run = _parent_run(client, run_id)
    if (code := run.data.tags["code_version"]) != code_version("evaluate"):
        log.warning("The run was made by tkcast %s and this is %s: it may differ.", code, code_version("evaluate"))
    workspace.private.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="reproduce-", dir=workspace.private) as folder:
        scratch = Workspace(Path(folder))
        logged = Path(client.download_artifacts(run.info.run_id, PARAMS_ARTIFACT, folder))
        params = make_params(json.loads(logged.read_bytes()))
        write_text(scratch.params, params_yaml(template("params.yaml"), params, KEYS))
        write_text(scratch.root / "dvc.yaml", template("dvc.yaml"))
        scratch.raw.parent.mkdir()
        shutil.move(client.download_artifacts(run.info.run_id, POINTER_ARTIFACT, folder), scratch.raw_pointer)
        _check_out_data(workspace, scratch)
        variables = {PARAMS_VARIABLE: params.model_dump_json(), UNTRACKED_VARIABLE: "1"}
        for stage in ("configure", *STAGES):
            log.info("Rebuilding: %s", stage)
            reproduce(scratch, stage, variables, reuse=False)
        rebuilt = flat_metrics(json.loads((scratch.reports / "metrics.json").read_bytes()))
    return [ComparedMetric(name, run.data.metrics.get(name, math.nan), value) for name, value in rebuilt.items()]


def _parent_run(client: MlflowClient, run_id: str) -> Run:
    try:
        run = client.get_run(run_id)
    except MlflowException as error:
        if error.error_code not in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
            raise
        raise InputError(f"there is no run {run_id!r}. Copy the id from a run's summary or the MLflow UI.") from None
    if "mlflow.parentRunId" in run.data.tags:
        return _parent_run(client, run.data.tags["mlflow.parentRunId"])
    if "model_uri" not in run.data.tags or run.data.tags.get("kind") != "run":
        raise InputError(f"run {run_id} is not a finished run of the pipeline. Give the id from a run's summary.")
    return run


def _check_out_data(workspace: Workspace, scratch: Workspace) -> None:
    """Restore the run's data from the DVC cache or the archive of runs' data, or failing those the DVC remote."""
    with quiet_dvc(workspace.root), Repo(str(workspace.root)) as origin:
        default = REMOTE if REMOTE in origin.config["remote"] else origin.config["core"].get("remote")
        settings = {"cache": {"dir": origin.cache.local_cache_dir}}
        settings |= {"remote": origin.config["remote"], "core": {"remote": default}} if default else {}
    with quiet_dvc(scratch.root):
        Repo.init(str(scratch.root), no_scm=True).close()

    def restore(*, pull: bool, **more: object) -> None:
        with quiet_dvc(scratch.root), Repo(str(scratch.root), config=settings | more) as repo:
            (repo.pull if pull else repo.checkout)([str(scratch.raw_pointer)], force=True)

    with contextlib.suppress(PipelineError):
        return restore(pull=False)
    if data_archive(workspace).exists():
        with contextlib.suppress(PipelineError):
            return restore(pull=False, cache={"dir": str(data_archive(workspace))})
    if not default:
        raise InputError(
            "the run's data is neither in the DVC cache nor in mlartifacts/data. "
            "Put its files back in data/raw, run `dvc commit data/raw.dvc`, and try again."
        )
    try:
        return restore(pull=True)
    except PipelineError as error:
        raise PipelineError(
            f"the run's data is not in the DVC cache, and cannot be pulled from {default!r}: {first_line(error)}. "
            "Check the remote and its keys, and that the data was pushed."
        ) from None
