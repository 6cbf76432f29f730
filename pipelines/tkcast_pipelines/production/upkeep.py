"""The loop on a workspace: its raw data, its MLflow registry and its forecast log."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from tkcast.config.loading import load_params
from tkcast.config.params import Params
from tkcast.data.model_reading import as_read_by
from tkcast.data.observations import Observations
from tkcast.errors import InputError, blaming
from tkcast.upkeep.decision import Decision
from tkcast.upkeep.live_data import LiveData
from tkcast.upkeep.loop import Loop, LoopResult
from tkcast_pipelines.production.expected import loop_of
from tkcast_pipelines.tracking.entries import DESCRIPTION
from tkcast_pipelines.tracking.model_cache import cache_champion
from tkcast_pipelines.tracking.registration import Registration
from tkcast_pipelines.tracking.registry import LATEST, MlflowRegistry
from tkcast_pipelines.tracking.runs import track_run
from tkcast_pipelines.tracking.snapshot import RegistrySnapshot
from tkcast_pipelines.tracking.store import SERVER, has_store
from tkcast_pipelines.workspace.layout import Workspace
from tkcast_pipelines.workspace.raw import raw_source, read_raw
from tkcast_pipelines.workspace.tables import load_panel

JOB_KEYS = [
    *(f"data.{key}" for key in ("target", "time", "series", "known", "observed", "static", "issued", "stockout")),
    *(f"data.{key}" for key in ("timezone", "freq", "aggregate", "hour_ending", "time_labels")),
    *(f"window.{key}" for key in ("horizon", "gap", "issue_time", "delay")),
]


def count_decisions(workspace: Workspace) -> int:
    """Count the decisions that are carried out. An attempt that is repeated reports all those after them."""
    return MlflowRegistry(workspace, load_params(workspace.params)).carried_out if has_store(workspace) else 0


def register(workspace: Workspace, params: Params, since: int | None = None) -> Registration:
    """Register the workspace's model and put it to the gate. Safe to repeat. The caller holds the lock."""
    run, registry = track_run(workspace), MlflowRegistry(workspace, params)
    registry.finish_interrupted()
    version, is_new = registry.add_run(run)
    decision, experiment = None, _changed_job_keys(params, load_params(workspace.params))
    if not experiment and not registry.keeper:
        # The stage `clean` has parsed the rows. They are read again only for a champion that reads them otherwise.
        model = registry.load(version).deployed
        parsed = Observations(as_read_by(load_panel(workspace), model.preparation), model.preparation, model.params)
        data = LiveData(partial(read_raw, workspace, params.data), params.adapt, [parsed])
        decision = Loop(registry).consider(version, data)
    if since is not None and not decision:
        decision = next((own for own in reversed(registry.decisions[since:]) if own.version == version), None)
    _prepare_for_readers(workspace, params)
    done = Registration(
        run_id=run.info.run_id,
        experiment_id=run.info.experiment_id,
        name=params.name,
        version=version,
        is_new=is_new,
        champion=registry.champion,
        decision=decision,
        experiment=experiment,
        keeper=registry.keeper,
        results=run.data.tags.get(DESCRIPTION, ""),
    )
    if is_new and not decision:
        registry.note_verdict(version, "not judged", done.describe())
    return done


def run_loop(workspace: Workspace, *, due: bool, since: int | None = None) -> LoopResult:
    """Run the loop on the raw data, which the caller has versioned under the same hold of the lock."""
    with _writing(workspace) as registry:
        data = champions_live_data(workspace, registry)
        with blaming(raw_source(workspace)):
            done = loop_of(workspace, registry).run(data, due=due)
        return done if since is None else replace(done, decisions=registry.decisions[since:])


def roll_back(workspace: Workspace) -> Decision:
    with _writing(workspace) as registry:
        data = None
        with contextlib.suppress(InputError):
            data = champions_live_data(workspace, registry)
        return Loop(registry).rollback(data)


def take_over(workspace: Workspace) -> str:
    """Make this workspace the one that may move the champion, and return the model's name."""
    if not SERVER:
        raise InputError("this workspace has its own registry, so there is nothing to take over.")
    with workspace.writing():
        registry = MlflowRegistry(workspace, load_params(workspace.params))
        if not registry.find(LATEST):
            raise InputError(f"the registry has no model {registry.name!r}. Train one with `tkcast run`.")
        registry.take_over()
    return registry.name


def registry_with_champion(workspace: Workspace) -> MlflowRegistry | None:
    registry = MlflowRegistry(workspace, load_params(workspace.params)) if has_store(workspace) else None
    return registry if registry and registry.champion else None


def champions_live_data(workspace: Workspace, registry: MlflowRegistry) -> LiveData:
    assert registry.champion is not None
    raw = read_raw(workspace, registry.load(registry.champion).evaluated.preparation.columns)
    return LiveData(lambda: raw, registry.params.adapt)


@contextlib.contextmanager
def _writing(workspace: Workspace) -> Iterator[MlflowRegistry]:
    with workspace.writing():
        registry = MlflowRegistry(workspace, load_params(workspace.params)) if has_store(workspace) else None
        if registry:
            registry.finish_interrupted()
        if not registry or not registry.champion:
            raise InputError("there is no champion yet. Train one with `tkcast run`.")
        if registry.keeper:
            raise InputError(registry.keeper)
        yield registry
        _prepare_for_readers(workspace, registry.params)


def _prepare_for_readers(workspace: Workspace, params: Params) -> None:
    """Keep the champion and the registry's state at hand, so that `forecast` and `status` need not import MLflow."""
    cache_champion(workspace, params)
    with contextlib.suppress(InputError):
        if not SERVER:
            RegistrySnapshot(workspace, params)


def _changed_job_keys(run: Params, usual: Params) -> list[str]:
    """List the keys in which a run's `--set` changed what is forecast, or what a forecast must be given."""
    own, others = run.flat(), usual.flat()
    return [key for key in JOB_KEYS if own[key] != others[key]]
