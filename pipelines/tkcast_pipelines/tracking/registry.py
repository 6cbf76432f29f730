"""MLflow as the loop's registry: a version for each model, two aliases, and a run for each decision."""

import contextlib
import logging
import tempfile
from functools import cached_property
from pathlib import Path
from typing import Any

import mlflow
from mlflow.entities import Run
from mlflow.entities.model_registry import ModelVersion, RegisteredModel
from mlflow.exceptions import MlflowException

from tkcast.config.loading import changed
from tkcast.config.params import Params
from tkcast.errors import InputError
from tkcast.forecaster import Forecaster
from tkcast.models.blend import as_blend
from tkcast.models.storage import model_hash
from tkcast.upkeep.decision import Decision
from tkcast_pipelines.failures import PipelineError
from tkcast_pipelines.markdown import escaped, paragraphs, table
from tkcast_pipelines.tracking.entries import DESCRIPTION, log_inputs, log_values, shortened, source_tags
from tkcast_pipelines.tracking.keeper import KEEPER_TAG, claim, keeper_tags, other_keeper
from tkcast_pipelines.tracking.models import load_forecaster, log_model
from tkcast_pipelines.tracking.store import (
    both_experiments,
    connect,
    find_runs,
    has_store,
    open_experiment,
    upkeep_name,
)
from tkcast_pipelines.workspace.fingerprints import code_version
from tkcast_pipelines.workspace.layout import Workspace

log = logging.getLogger(__name__)
CHAMPION, SHADOW, LATEST = "champion", "challenger", "latest"
MODEL_DESCRIPTION = "Raw rows in, forecasts in original units out."
VERSION_TAGS = ("model_hash", "data_hash", "code_version", "parent_version")
VERSION_SCORES = ("test_mae", "test_mase", "validation_mae")
LONGEST_REASON = 1500  # with as much on the drift, a decision then fits MLflow's tag of 8,000 characters


class MlflowRegistry:
    """The models in MLflow. Aliases are read once, so a reader sees one state; users may move them between commands."""

    def __init__(self, workspace: Workspace, params: Params) -> None:
        self.workspace, self.params, self.name = workspace, params, params.name
        self.client, self._loaded = connect(workspace), dict[int, Forecaster]()
        self._model = self._registered()
        self.champion, self.shadow = _holders(self._model)

    @property
    def keeper(self) -> str | None:
        """Say which other workspace keeps the champion, if one does."""
        return other_keeper(self.workspace, self.name, self._model.tags) if self._model else None

    def take_over(self) -> None:
        claim(self.client, self.workspace, self.name)

    @cached_property
    def decisions(self) -> list[Decision]:
        return [Decision.model_validate_json(run.data.tags["decision"]) for run in self._runs("decision")]

    @property
    def carried_out(self) -> int:
        return len(self._runs("decision", "and attributes.status != 'RUNNING'"))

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
        if not self._model:
            try:
                self.client.create_registered_model(self.name, keeper_tags(self.workspace), MODEL_DESCRIPTION)
            except MlflowException as error:
                if error.error_code != "RESOURCE_ALREADY_EXISTS":  # or another clone came first
                    raise
            self._model = self._registered()
        if same := self.with_hash(run.data.tags["model_hash"]):
            return same, False
        tags, uri = (
            {key: run.data.tags[key] for key in VERSION_TAGS if key in run.data.tags},
            run.data.tags["model_uri"],
        )
        tags |= {name: f"{run.data.metrics[name]:.5g}" for name in VERSION_SCORES if name in run.data.metrics}
        version = self.client.create_model_version(
            self.name, uri, run.info.run_id, tags, description=run.data.tags.get(DESCRIPTION), model_id=Path(uri).name
        )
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
        self._check_nobody_else_has_decided()
        number, subject = len(self.decisions) + 1, f"version {decision.version}" if decision.version else "an adapter"
        texts = {name: shortened(getattr(decision, name), LONGEST_REASON) for name in ("reason", "drift")}
        tags = {"kind": "decision", "action": decision.action, "number": str(number)}
        tags["decision"] = decision.model_copy(update=texts).model_dump_json()
        tags |= {DESCRIPTION: shortened(escaped(decision.describe()))} | source_tags(self.workspace, "the gate")
        name = f"decision {number}: {decision.action} {subject}"
        self._carry_out(self.client.create_run(self._experiment, run_name=name, tags=tags), decision)
        self.decisions.append(decision)

    def finish_interrupted(self) -> None:
        """Carry out interrupted decisions, and mark interrupted adaptations as killed. The caller holds the lock."""
        if self.keeper:  # they may be under way there
            return
        for run in self._runs("decision", "and attributes.status = 'RUNNING'"):
            self._carry_out(run, Decision.model_validate_json(run.data.tags["decision"]))
        for run in self._runs("adaptation", "and attributes.status = 'RUNNING'"):
            self.client.set_terminated(run.info.run_id, "KILLED")

    def note_verdict(self, version: int, action: str, verdict: str) -> None:
        """Put the latest word on a version at the top of its description, above the earlier ones."""
        found, verdict = self.client.get_model_version(self.name, str(version)), shortened(verdict, LONGEST_REASON)
        if not (before := found.description or "").startswith(said := f"**{escaped(verdict)}**"):
            self.client.update_model_version(self.name, str(version), shortened(paragraphs(said, before)))
        # For the list of runs. The user may have deleted this one.
        with contextlib.suppress(MlflowException):
            self.client.set_tag(str(found.run_id), "verdict", f"{action} (v{version})")
        self.client.set_model_version_tag(self.name, str(version), "decision", verdict)

    def _registered(self) -> RegisteredModel | None:
        found = self.client.search_registered_models(f"name = '{self.name}'")
        return self.client.get_registered_model(self.name) if found else None

    def _check_nobody_else_has_decided(self) -> None:
        """Refuse a decision whose grounds have gone. MLflow has no locks, and judging takes minutes."""
        self._model = self._registered()
        if self.keeper:
            raise InputError(self.keeper)
        if _holders(self._model) != (self.champion, self.shadow):
            raise PipelineError("an alias was moved while the models were judged, so nothing is decided. Run it again.")
        if self._model and KEEPER_TAG not in self._model.tags:
            self.take_over()

    @cached_property
    def _experiment(self) -> str:
        return open_experiment(self.client, self.workspace, upkeep_name(self.name))

    def _runs(self, kind: str, condition: str = "") -> list[Run]:
        experiments = both_experiments(self.client, self.name)
        runs = find_runs(self.client, experiments, f"tags.kind = '{kind}' {condition}", deleted=True)
        return sorted(runs, key=lambda run: int(run.data.tags.get("number", 0)))

    def with_hash(self, digest: str) -> int | None:
        same = self.client.search_model_versions(f"name = '{self.name}' and tags.model_hash = '{digest}'")
        return int(same[0].version) if same else None

    def _track(self, folder: Path, forecaster: Forecaster, parent: int | None) -> Run:
        tags = {"kind": "adaptation", "parent_version": str(parent), "model_hash": model_hash(folder)}
        tags |= {"code_version": code_version("evaluate")} | source_tags(self.workspace, "tkcast adapt")
        weights = as_blend(forecaster.deployed.contender).weights
        rows = [(name, f"{weight:.0%}") for name, weight in weights.items()]
        tags[DESCRIPTION] = paragraphs(f"Adapted from version {parent}.", table(["Contender", "weight"], rows))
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
            self.note_verdict(decision.version, decision.action, decision.describe())
        log_values(self.client, run.info.run_id, {}, [(name, value, 0) for name, value in decision.figures.items()])
        self.client.set_terminated(run.info.run_id)


def _holders(model: RegisteredModel | None) -> tuple[int | None, int | None]:
    """Return the versions that are the champion and its shadow."""
    aliases = {alias: int(version) for alias, version in (model.aliases if model else {}).items()}
    return aliases.get(CHAMPION), aliases.get(SHADOW)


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
