"""Rebuilding a past run from its recorded data and params, away from the working files."""

import contextlib
import json
import logging
import math
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import Run
from mlflow.exceptions import MlflowException

from tkcast.config.loading import KEYS, load_params, make_params
from tkcast.config.params import Params
from tkcast.config.writing import params_yaml
from tkcast.errors import InputError
from tkcast.files import write_text
from tkcast.forecaster import Forecaster
from tkcast.upkeep.adapters import adapt_again
from tkcast.upkeep.daily_errors import daily_errors
from tkcast.upkeep.live_data import LiveData
from tkcast_pipelines.environment import with_variables
from tkcast_pipelines.stages.run import run_stage
from tkcast_pipelines.tracking.entries import PARAMS_ARTIFACT, PARENT, POINTER_ARTIFACT, flat_metrics
from tkcast_pipelines.tracking.registry import MlflowRegistry
from tkcast_pipelines.tracking.store import data_archive, has_store
from tkcast_pipelines.workspace.create import template
from tkcast_pipelines.workspace.fingerprints import PARAMS_VARIABLE, STAGES, UNTRACKED_VARIABLE, code_version
from tkcast_pipelines.workspace.layout import Workspace
from tkcast_pipelines.workspace.raw import read_raw
from tkcast_pipelines.workspace.restoring import check_out_data

log = logging.getLogger(__name__)
RUN_ID_LENGTH = 32
TOLERANCE = 1e-6  # relative: a few roundings of a 32-bit float


@dataclass(frozen=True)
class ComparedMetric:
    metric: str
    logged: float
    rebuilt: float

    @property
    def same(self) -> bool:
        return math.isclose(self.logged, self.rebuilt, rel_tol=TOLERANCE)


def reproduce_run(workspace: Workspace, reference: str) -> list[ComparedMetric]:
    """Rebuild a run, or that of a version or an alias. An adapted model is rebuilt through all its parents."""
    if not has_store(workspace):
        raise InputError(f"{workspace.root} has no runs yet. Make one with `tkcast run`.")
    registry = MlflowRegistry(workspace, load_params(workspace.params))
    trained, *adaptations = chain = _chain(registry, _find_run(registry, reference))
    for code in sorted({run.data.tags["code_version"] for run in chain} - {code_version("evaluate")}):
        log.warning("It was made by tkcast %s and this is %s: it may differ.", code, code_version("evaluate"))
    with _as_it_was(workspace, registry.client, trained) as (scratch, params):
        forecaster, compared = _train_again(scratch, params, trained)
    for run in adaptations:
        with _as_it_was(workspace, registry.client, run) as (scratch, params):
            forecaster, more = _adapt_again(scratch, params, run, registry, forecaster)
        compared += more
    return compared


def _train_again(scratch: Workspace, params: Params, run: Run) -> tuple[Forecaster, list[ComparedMetric]]:
    with with_variables({PARAMS_VARIABLE: params.model_dump_json(), UNTRACKED_VARIABLE: "1"}):
        for stage in ("configure", *STAGES):
            log.info("Rebuilding: %s", stage)
            run_stage(scratch, stage)
    rebuilt = flat_metrics(json.loads(scratch.scores.read_bytes()))
    # An earlier tkcast logged fewer metrics.
    compared = [
        ComparedMetric(name, run.data.metrics[name], value)
        for name, value in rebuilt.items()
        if name in run.data.metrics
    ]
    return Forecaster.load(scratch.model), compared


def _adapt_again(
    scratch: Workspace, params: Params, run: Run, registry: MlflowRegistry, parent: Forecaster
) -> tuple[Forecaster, list[ComparedMetric]]:
    """Adapt the rebuilt parent as the run did, and compare its errors on the last days with the registered model's."""
    version = registry.with_hash(run.data.tags["model_hash"])
    first = next((decision for decision in registry.decisions if version and decision.version == version), None)
    if version is None or first is None:
        raise InputError(f"the model of run {run.info.run_id} was never put to the gate, or has been deleted.")
    log.info("Rebuilding: the adapter of version %s", version)
    rows = read_raw(scratch, parent.evaluated.preparation.columns)
    live = LiveData(lambda: rows, params.adapt)
    # Through its files, as the next adaptation had it.
    parent.deploying(adapt_again(parent.deployed, int(run.data.tags["parent_version"]), first, live)).save(
        scratch.model
    )
    both = registry.load(version), Forecaster.load(scratch.model)
    last = range((end := live.end(parent.deployed)) - live.cadence(parent.deployed).holdout, end)
    errors = (float(daily_errors(live, own.deployed, last)["error"].mean()) for own in both)
    return both[1], [ComparedMetric(f"version_{version}_recent_mae", *errors)]


@contextlib.contextmanager
def _as_it_was(workspace: Workspace, client: MlflowClient, run: Run) -> Iterator[tuple[Workspace, Params]]:
    """Yield a scratch workspace with the run's data, and its settings."""
    workspace.private.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="reproduce-", dir=workspace.private) as folder:
        scratch = Workspace(Path(folder))
        logged = Path(client.download_artifacts(run.info.run_id, PARAMS_ARTIFACT, folder))
        params = make_params(json.loads(logged.read_bytes()))
        write_text(scratch.params, params_yaml(template("params.yaml"), params, KEYS))
        scratch.raw.parent.mkdir()
        shutil.move(client.download_artifacts(run.info.run_id, POINTER_ARTIFACT, folder), scratch.raw_pointer)
        check_out_data(workspace, data_archive(workspace), scratch)
        # A folder that the settings name is found from there.
        with contextlib.chdir(workspace.root):
            yield scratch, params


def _find_run(registry: MlflowRegistry, reference: str) -> Run:
    # A run's id has 32 digits, and may have no letter among them.
    version = registry.find(reference.lstrip("@")) if len(reference) < RUN_ID_LENGTH else None
    try:
        run = registry.client.get_run(version.run_id if version and version.run_id else reference)
    except MlflowException as error:
        if error.error_code not in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
            raise
        raise InputError(f"there is no run {reference!r}. Give a run's id, a version's number or an alias.") from None
    if PARENT in run.data.tags:
        return _find_run(registry, run.data.tags[PARENT])
    if "model_uri" not in run.data.tags or run.data.tags.get("kind") not in ("run", "adaptation"):
        raise InputError(f"run {reference} made no model with tkcast. Give the id from a run's summary, or `champion`.")
    return run


def _chain(registry: MlflowRegistry, run: Run) -> list[Run]:
    """List the run that trained a model, then each adaptation down to this one."""
    chain = [run]
    while parent := chain[0].data.tags.get("parent_version"):
        if not registry.find(parent):
            raise InputError(f"it was adapted from version {parent}, which has been deleted from MLflow.")
        chain.insert(0, _find_run(registry, parent))
    return chain
