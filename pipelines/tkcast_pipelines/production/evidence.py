"""The rows that a forecast is made from. Apart from `upkeep`, so that a server's workers need not import MLflow."""

import pandas as pd

from tkcast.adaptation.evidence import Evidence
from tkcast.config.params import Params
from tkcast.forecaster import Forecaster
from tkcast_pipelines.workspace.layout import Workspace
from tkcast_pipelines.workspace.raw import read_raw


def evidence_for(
    workspace: Workspace, params: Params, forecaster: Forecaster, brought: pd.DataFrame | None = None
) -> Evidence:
    if brought is not None:
        return Evidence(brought, params.adapt, brought=True)
    return Evidence(read_raw(workspace, forecaster.evaluated.preparation.columns), params.adapt)
