"""A model's usual errors, against which drift is judged. They take a year of forecasts, so they are kept."""

import hashlib
from functools import partial

import pandas as pd

from tkcast.data.reading.table import TIME
from tkcast.forecaster import Forecaster
from tkcast.models.fitted import FittedModel
from tkcast.upkeep.drift import Drift, expected_errors, find_drift
from tkcast.upkeep.live_data import LiveData
from tkcast.upkeep.loop import Loop
from tkcast.upkeep.registry import Registry
from tkcast_pipelines.workspace.layout import Workspace
from tkcast_pipelines.workspace.memos import remembered


def loop_of(workspace: Workspace, registry: Registry) -> Loop:
    return Loop(registry, partial(_expected_errors, workspace))


def drift_of(workspace: Workspace, champion: Forecaster, live: LiveData) -> Drift:
    return find_drift(champion, live, partial(_expected_errors, workspace))


def _expected_errors(workspace: Workspace, evaluated: FittedModel, live: LiveData) -> pd.Series:
    end = evaluated.split.end
    recorded, trusted = live.recorded(evaluated).before(end), live.trusted(evaluated).before(end)
    tables = [
        recorded.values,
        trusted.values[trusted.columns.target],
        pd.DataFrame({"s": recorded.series, "f": recorded.first}),
    ]
    if recorded.versions:
        tables.append(recorded.versions.rows[recorded.versions.rows[TIME] < recorded.grid.time(end)])
    rows = hashlib.sha256(b"".join(pd.util.hash_pandas_object(own, index=False).to_numpy().tobytes() for own in tables))
    # The calibration follows from the weights, and so stands for them.
    model = evaluated.params.model_dump_json(), evaluated.calibration.model_dump_json(), end

    def compute() -> list[list]:
        errors = expected_errors(evaluated, live)
        return [errors.index.tolist(), errors.tolist()]

    days, errors = remembered(workspace, "expected", (model, rows.hexdigest(), live.cadence(evaluated)), compute)
    return pd.Series(errors, days, float)
