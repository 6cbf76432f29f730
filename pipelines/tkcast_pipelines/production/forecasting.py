"""A forecast on request, by the champion or by the model that is named."""

import contextlib

from tkcast.config.params import Params
from tkcast.data.reading.raw import RawTable
from tkcast.errors import InputError
from tkcast.forecaster import Forecaster
from tkcast.forecasting.forecast import Forecast, issue_forecast
from tkcast.forecasting.request import ForecastRequest
from tkcast_pipelines.production.best_effort_log import BestEffortLog
from tkcast_pipelines.tracking.model_cache import LoadedModel, open_champion
from tkcast_pipelines.workspace.layout import Workspace
from tkcast_pipelines.workspace.raw import read_raw


def forecast(
    workspace: Workspace, request: ForecastRequest, reference: str | None = None, rows: RawTable | None = None
) -> Forecast:
    """Forecast from `rows` or else the raw data, with the model that `reference` names. It takes no lock."""
    forecaster, version = open_model(workspace, request.params, reference)
    model = forecaster.deployed
    observations = model.observe(rows or read_raw(workspace, model.preparation.columns), brought=rows is not None)
    with contextlib.closing(BestEffortLog(request.params.name, workspace.forecast_log)) as log:
        return issue_forecast(model, observations, request, log, version)


def open_model(workspace: Workspace, params: Params, reference: str | None) -> tuple[Forecaster, int | None]:
    """Load the model that `--model` names, or else the champion. Also return its version."""
    loaded = load_model(workspace, params, reference)
    return loaded.forecaster, loaded.version


def load_model(workspace: Workspace, params: Params, reference: str | None) -> LoadedModel:
    if reference and reference.lstrip("@") != "champion":
        from tkcast_pipelines.tracking.registry import open_named

        return LoadedModel(*open_named(workspace, params, reference))
    loaded = open_champion(workspace, params)
    if reference and not loaded.version:
        raise InputError(f"--model {reference}: there is no champion yet. Train one with `tkcast run`.")
    return loaded
