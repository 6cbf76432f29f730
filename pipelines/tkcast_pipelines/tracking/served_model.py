"""The script that MLflow runs to load a registered model. It is stored with each one, beside the library."""

from typing import Any

import mlflow
import pandas as pd
from mlflow.pyfunc import PythonModel, PythonModelContext

from tkcast.config.params import AdaptParams
from tkcast.forecaster import Forecaster
from tkcast.forecasting.forecast import corrected
from tkcast.forecasting.tables import with_quantiles
from tkcast.upkeep.live_data import LiveData


class ServedForecaster(PythonModel):
    def load_context(self, context: PythonModelContext) -> None:
        self.forecaster = Forecaster.load(context.artifacts["model"])
        self.adapt = AdaptParams(**context.model_config)

    def predict(self, context: PythonModelContext, model_input: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        model, live = self.forecaster.deployed, LiveData(model_input, self.adapt, brought=True)
        table = corrected(self.forecaster.predict_banded(live.recorded(model), None, None), model, live)
        table = model.preparation.grid.as_written(
            with_quantiles(table, model.calibration, model.params.intervals.quantiles)
        )
        # As text, since MLflow's own type for times has no zones.
        return table.assign(origin=table["origin"].astype("str"), time=table["time"].astype("str"))


mlflow.models.set_model(ServedForecaster())
