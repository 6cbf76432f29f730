"""MLflow as the loop's registry: a version for each model, two aliases, and a run for each decision."""

import logging
import tempfile
from functools import cached_property
from pathlib import Path
from typing import Any

import mlflow
from mlflow.entities import Run, ViewType
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from tkcast.config.loading import changed
from tkcast.config.params import Params
from tkcast.errors import InputError
from tkcast.forecaster import Forecaster
from tkcast.models.storage import model_hash
from tkcast.upkeep.decision import Decision
from tkcast_pipelines.tracking.models import load_forecaster, log_model
from tkcast_pipelines.tracking.runs import data_hash, log_inputs, log_values
from tkcast_pipelines.tracking.store import MOST_RUNS, connect, has_store, open_experiment
from tkcast_pipelines.workspace.fingerprints import code_version
from tkcast_pipelines.workspace.layout import Workspace

log = logging.getLogger(__name__)
CHAMPION, SHADOW, LATEST = "champion", "challenger", "latest"
VERSION_TAGS = ("model_hash", "data_hash", "code_version", "parent_version")


class MlflowRegistry:
    """The models in MLflow. Aliases are read once, so a reader sees one state; users may move them between commands."""

    def __init__(self, workspace: Workspace, params: Params) -> None:
        self.workspace, self.params, self.name = workspace, params, params.name
        self.client, self._loaded = connect(workspace), dict[int, Forecaster]()
        found = self.client.search_registered_models(f"name = '{self.name}'")
        self._exists, aliases = bool(found), self.client.get_registered_model(self.name).aliases if found else {}
        self.champion, self.shadow = (int(aliases[a]) if a in aliases else None for a in (CHAMPION, SHADOW))

    @cached_property
    def decisions(self) -> list[Decision]:
        return [Decision.model_validate_json(run.data.tags["decision"]) for run in self._runs("decision")]

    def load(self, version: int) -> Forecaster:
        if version not in self._loaded:
            if not self.find(str(version)):
                raise InputError(f"version {version} of {self.name} has been deleted from MLflow.")
            self._loaded[version] = load_forecaster(f"models:/{self.name}/{version}")
        return self._loaded[version]

    def find(self, reference: str) -> ModelVersion | None:
        """Find a version by its number, by an alias, or as `latest`."""
        if reference.lower() == LATEST:
            versions = self.client.search_model_versions(f"name = '{self.name}'", 1, ["version_number DESC"])
            return versions[0] if versions else None
        try:
            if reference.isdigit():
                return self.client.get_model_version(self.name, reference)
            return self.client.get_model_version_by_alias(self.name, reference)
        except MlflowException as error:
            if error.error_code in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
                return None
            raise

    def lineage(self, version: int) -> dict[str, Any]:
        found, model = self.client.get_model_version(self.name, str(version)), self.load(version).deployed
        parent = found.tags.get("parent_version")
        return {
            "name": self.name,
            "version": version,
            "kind": "adapted" if model.is_adapted else "trained",
            "parent": parent and int(parent),
            "fitted_until": model.preparation.grid.time(model.fitted_until - 1).isoformat(),
            "run_id": found.run_id,
            "data_hash": found.tags.get("data_hash"),
        }

    def trained_version(self, version: int) -> ModelVersion | None:
        """Find the trained model that this version is, or was adapted from."""
        found = self.find(str(version))
        while found and (parent := found.tags.get("parent_version")):
            found = self.find(parent)
        return found

    def add_run(self, run: Run) -> tuple[int, bool]:
        """Register a run's model unless one has its hash. Return the version, and whether it is new."""
        if not self._exists:
            self.client.create_registered_model(self.name, description="Raw rows in, forecasts in original units out.")
            self._exists = True
        if same := self.with_hash(run.data.tags["model_hash"]):
            return same, False
        tags, uri = (
            {key: run.data.tags[key] for key in VERSION_TAGS if key in run.data.tags},
            run.data.tags["model_uri"],
        )
        version = self.client.create_model_version(self.name, uri, run.info.run_id, tags, model_id=Path(uri).name)
        return int(version.version), True

    def add(self, forecaster: Forecaster, parent: int | None) -> int:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch) / "model"
            forecaster.save(folder)
            version = self.with_hash(model_hash(folder)) or self.add_run(self._track(folder, forecaster, parent))[0]
        self._loaded[version] = forecaster
        return version

    def apply(self, decision: Decision) -> None:
        """Record a decision and move the aliases.

        The run is made first, whole, so that a kill part-way leaves the next writer all it needs to finish.
        """
        number, subject = len(self.decisions) + 1, f"version {decision.version}" if decision.version else "an adapter"
        tags = {"kind": "decision", "action": decision.action, "decision": decision.model_dump_json()}
        tags |= {"number": str(number), "mlflow.note.content": decision.describe()}
        name = f"decision {number}: {decision.action} {subject}"
        self._carry_out(self.client.create_run(self._experiment, run_name=name, tags=tags), decision)
        self.decisions.append(decision)

    def finish_interrupted(self) -> None:
        """Carry out interrupted decisions, and mark interrupted adaptations as killed. The caller holds the lock."""
        for run in self._runs("decision", "and attributes.status = 'RUNNING'"):
            self._carry_out(run, Decision.model_validate_json(run.data.tags["decision"]))
        for run in self._runs("adaptation", "and attributes.status = 'RUNNING'"):
            self.client.set_terminated(run.info.run_id, "KILLED")

    @cached_property
    def _experiment(self) -> str:
        return open_experiment(self.client, self.workspace, self.name)

    def _runs(self, kind: str, condition: str = "") -> list[Run]:
        runs = self.client.search_runs([self._experiment], f"tags.kind = '{kind}' {condition}", ViewType.ALL, MOST_RUNS)
        return sorted(runs, key=lambda run: int(run.data.tags.get("number", 0)))

    def with_hash(self, digest: str) -> int | None:
        same = self.client.search_model_versions(f"name = '{self.name}' and tags.model_hash = '{digest}'")
        return int(same[0].version) if same else None

    def _track(self, folder: Path, forecaster: Forecaster, parent: int | None) -> Run:
        tags = {"kind": "adaptation", "parent_version": str(parent), "model_hash": model_hash(folder)}
        tags |= {"data_hash": data_hash(self.workspace), "code_version": code_version("evaluate")}
        run_id = self.client.create_run(
            self._experiment, run_name=f"adapter of version {parent}", tags=tags
        ).info.run_id
        with mlflow.start_run(run_id, self._experiment):
            log_values(self.client, run_id, {f"adapt.{key}": value for key, value in self.params.adapt}, [])
            log_inputs(self.client, run_id, self.workspace, self.params)
            self.client.set_tag(run_id, "model_uri", log_model(folder, forecaster.deployed, self.params.adapt))
        return self.client.get_run(run_id)

    def _carry_out(self, run: Run, decision: Decision) -> None:
        self.client.set_registered_model_alias(self.name, CHAMPION, str(decision.champion))
        if decision.shadow:
            self.client.set_registered_model_alias(self.name, SHADOW, str(decision.shadow))
        else:
            self.client.delete_registered_model_alias(self.name, SHADOW)
        self.champion, self.shadow = decision.champion, decision.shadow
        if decision.version:
            self.client.set_model_version_tag(self.name, str(decision.version), "decision", decision.describe())
        log_values(self.client, run.info.run_id, {}, [(name, value, 0) for name, value in decision.figures.items()])
        self.client.set_terminated(run.info.run_id)


def find_champion(workspace: Workspace, params: Params) -> ModelVersion | None:
    return MlflowRegistry(workspace, params).find(CHAMPION) if has_store(workspace) else None


def open_named(workspace: Workspace, params: Params, reference: str) -> tuple[Forecaster, int | None]:
    """Load a version, an alias, a models:/ URI, the folder of a saved model, or `latest`. Also return its version."""
    if Path(reference).is_dir():
        return Forecaster.load(reference), None
    name, wanted = params.name, reference
    if wanted.startswith("models:/"):
        name, _, wanted = wanted.removeprefix("models:/").replace("@", "/").partition("/")
    registry = MlflowRegistry(workspace, changed(params, {"name": name})) if has_store(workspace) else None
    if reference.lower() == LATEST and (workspace.model.is_dir() or not registry):
        # The last run's, also if it was refused, or was made by `dvc repro` and never registered.
        folder = workspace.trained_model()
        return Forecaster.load(folder), registry.with_hash(model_hash(folder)) if registry else None
    if registry and (found := registry.find(wanted.lstrip("@"))):
        log.info("Using version %s of %s.", found.version, name)
        return registry.load(int(found.version)), int(found.version) if name == params.name else None
    raise InputError(f"--model {reference}: {name!r} has no such version or alias, and there is no such folder.")
