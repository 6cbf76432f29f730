"""Registering a run's model, and deciding whether it becomes the champion."""

import logging
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from tkcast.errors import InputError
from tkcast.evaluation.comparison import Verdict, compare, task_changes
from tkcast.forecaster import Forecaster
from tkcast_pipelines.stages.configure import configured_params
from tkcast_pipelines.tracking.models import load_forecaster
from tkcast_pipelines.tracking.registration import Registration
from tkcast_pipelines.tracking.runs import track_run
from tkcast_pipelines.tracking.store import connect, has_store
from tkcast_pipelines.workspace.layout import Workspace
from tkcast_pipelines.workspace.raw import read_raw

log = logging.getLogger(__name__)
CHAMPION = "champion"


def register(workspace: Workspace) -> Registration:
    """Safe to repeat: a model is known by its hash, and is judged again only if the champion does another job."""
    run, client, name = track_run(workspace), connect(workspace), configured_params(workspace).name
    tags = {key: run.data.tags[key] for key in ("model_hash", "data_hash", "code_version")}
    if not client.search_registered_models(f"name = '{name}'"):
        client.create_registered_model(name, description="Raw rows in, forecasts in original units out.")
    same = client.search_model_versions(f"name = '{name}' and tags.model_hash = '{tags['model_hash']}'")
    uri = run.data.tags["model_uri"]
    version = (
        same[0] if same else client.create_model_version(name, uri, run.info.run_id, tags, model_id=Path(uri).name)
    )
    champion, reason = find_version(client, name, CHAMPION), version.tags.get("decision")
    if reason is None or champion is None or _does_another_job(champion, version):
        verdict = _judge(workspace, version, champion)
        if verdict.promote:
            client.set_registered_model_alias(name, CHAMPION, version.version)
        champion, reason = version if verdict.promote or champion is None else champion, verdict.reason
        client.set_model_version_tag(name, version.version, "decision", reason)
    return Registration(run.info.run_id, name, int(version.version), not same, int(champion.version), reason)


def find_version(client: MlflowClient, name: str, reference: str) -> ModelVersion | None:
    """By number or by alias."""
    try:
        if reference.isdigit():
            return client.get_model_version(name, reference)
        return client.get_model_version_by_alias(name, reference)
    except MlflowException as error:
        if error.error_code in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
            return None
        raise


def open_forecaster(workspace: Workspace, name: str, reference: str | None) -> Forecaster:
    """The champion; or a version, an alias, a models:/ URI or the folder of a saved model."""
    if reference and Path(reference).is_dir():
        return Forecaster.load(reference)
    wanted = reference or CHAMPION
    if wanted.startswith("models:/"):
        name, _, wanted = wanted.removeprefix("models:/").replace("@", "/").partition("/")
    version = find_version(connect(workspace), name, wanted.lstrip("@")) if has_store(workspace) else None
    if version:
        log.info("Using version %s of %s.", version.version, name)
        return _load(version)
    if reference:
        raise InputError(f"--model {reference}: {name!r} has no such version or alias, and there is no such folder.")
    forecaster = Forecaster.load(workspace.trained_model())
    log.warning("There is no champion of %r yet, so the workspace's own model is used.", name)
    return forecaster


def _does_another_job(champion: ModelVersion, version: ModelVersion) -> bool:
    """As after one run with another horizon: going back to params.yaml must bring its model back."""
    return champion.version != version.version and bool(
        task_changes(_load(version).evaluated, _load(champion).evaluated)
    )


def _judge(workspace: Workspace, version: ModelVersion, champion: ModelVersion | None) -> Verdict:
    if champion is None:
        return Verdict(True, "there was no champion")
    if int(champion.version) == int(version.version):
        return Verdict(True, "it was promoted by a run that was then interrupted")
    challenger = Forecaster.load(workspace.model).evaluated
    return compare(challenger, _load(champion).evaluated, read_raw(workspace, configured_params(workspace).data))


def _load(version: ModelVersion) -> Forecaster:
    return load_forecaster(f"models:/{version.name}/{version.version}")
