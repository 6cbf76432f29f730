"""The rows that a forecast is made from. Apart from `upkeep`, so that a server's workers need not import MLflow."""

import pandas as pd

from tkcast.config.params import Params
from tkcast.forecaster import Forecaster
from tkcast.upkeep.live_data import LiveData
from tkcast_pipelines.workspace.layout import Workspace
from tkcast_pipelines.workspace.raw import read_raw


def live_data_for(
    workspace: Workspace, params: Params, forecaster: Forecaster, brought: pd.DataFrame | None = None
) -> LiveData:
    if brought is not None:
        return LiveData(brought, params.adapt, brought=True)
    return LiveData(read_raw(workspace, forecaster.evaluated.preparation.columns), params.adapt)
