"""The loop on a workspace: its raw data, its MLflow registry and its forecast log."""

import contextlib
from collections.abc import Iterator

import pandas as pd

from tkcast.config.loading import changed, load_params
from tkcast.config.params import Params
from tkcast.data.series.panel import Panel
from tkcast.errors import InputError, blaming
from tkcast.forecaster import Forecaster
from tkcast.forecasting.request import Asked, answer
from tkcast.upkeep.decision import Decision
from tkcast.upkeep.live_data import LiveData
from tkcast.upkeep.loop import Loop, Pass
from tkcast_pipelines.production.best_effort_log import BestEffortLog
from tkcast_pipelines.production.live_data import live_data_for
from tkcast_pipelines.tracking.copies import Opened, keep_champion, open_champion
from tkcast_pipelines.tracking.registration import Registration
from tkcast_pipelines.tracking.registry import MlflowRegistry, open_named
from tkcast_pipelines.tracking.runs import track_run
from tkcast_pipelines.tracking.store import has_store
from tkcast_pipelines.workspace.histories import load_histories
from tkcast_pipelines.workspace.layout import Workspace
from tkcast_pipelines.workspace.raw import read_raw
from tkcast_pipelines.workspace.repository import version_raw_data

JOB_KEYS = [
    *(f"data.{key}" for key in ("target", "time", "series", "known", "observed", "static", "issued")),
    *(f"data.{key}" for key in ("timezone", "freq", "aggregate", "hour_ending", "time_labels")),
    *(f"window.{key}" for key in ("horizon", "gap", "issue_time", "delay")),
]


def register(workspace: Workspace, params: Params) -> Registration:
    """Register the workspace's model and put it to the gate. Safe to repeat. The caller holds the lock."""
    run, registry = track_run(workspace), MlflowRegistry(workspace, params)
    registry.finish_interrupted()
    version, is_new = registry.add_run(run)
    decision, experiment = None, _other_job(params, load_params(workspace.params))
    if not experiment:
        live = LiveData(read_raw(workspace, params.data), params.adapt)
        decision = Loop(registry).consider(version, live, load_histories(workspace))
    keep_champion(workspace, params)
    return Registration(run.info.run_id, params.name, version, is_new, registry.champion, decision, experiment)


def run_loop(workspace: Workspace, *, due: bool) -> Pass:
    with _writing(workspace) as registry:
        version_raw_data(workspace)
        live = champions_live_data(workspace, registry)
        with blaming(live.rows.attrs["source"]):
            return Loop(registry).run(live, due=due)


def roll_back(workspace: Workspace) -> Decision:
    with _writing(workspace) as registry:
        live = None
        with contextlib.suppress(InputError):
            live = champions_live_data(workspace, registry)
        return Loop(registry).rollback(live)


def forecast(
    workspace: Workspace, params: Params, asked: Asked, reference: str | None = None, rows: pd.DataFrame | None = None
) -> tuple[pd.DataFrame, Panel]:
    """Also the rows that it is made from. Takes no lock. A model asked for by `reference` forecasts as it stands."""
    forecaster, version = open_model(workspace, params, reference)
    params = changed(params, {"adapt.correct": False, "intervals.track": False}) if reference else params
    live = live_data_for(workspace, params, forecaster, rows)
    with contextlib.closing(BestEffortLog(params.name, workspace.forecast_log)) as forecast_log:
        return answer(asked, forecaster, version, live, forecast_log, params)


def open_model(workspace: Workspace, params: Params, reference: str | None) -> tuple[Forecaster, int | None]:
    """The model that `--model` names, or else the champion, and its version."""
    opened = opened_model(workspace, params, reference)
    return opened.forecaster, opened.version


def opened_model(workspace: Workspace, params: Params, reference: str | None) -> Opened:
    if reference and reference.lstrip("@") != "champion":
        return Opened(*open_named(workspace, params, reference))
    opened = open_champion(workspace, params)
    if reference and not opened.version:
        raise InputError(f"--model {reference}: there is no champion yet. Train one with `tkcast run`.")
    return opened


def registry_with_champion(workspace: Workspace) -> MlflowRegistry | None:
    registry = MlflowRegistry(workspace, load_params(workspace.params)) if has_store(workspace) else None
    return registry if registry and registry.champion else None


def champions_live_data(workspace: Workspace, registry: MlflowRegistry) -> LiveData:
    assert registry.champion is not None
    return live_data_for(workspace, registry.params, registry.load(registry.champion))


@contextlib.contextmanager
def _writing(workspace: Workspace) -> Iterator[MlflowRegistry]:
    with workspace.writing():
        registry = MlflowRegistry(workspace, load_params(workspace.params)) if has_store(workspace) else None
        if registry:
            registry.finish_interrupted()
        if not registry or not registry.champion:
            raise InputError("there is no champion yet. Train one with `tkcast run`.")
        yield registry
        keep_champion(workspace, registry.params)


def _other_job(run: Params, usual: Params) -> list[str]:
    """The keys in which a run's `--set` changed what is forecast, or what a forecast must be given."""
    own, others = run.flat(), usual.flat()
    return [key for key in JOB_KEYS if own[key] != others[key]]
