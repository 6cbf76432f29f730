"""The script that MLflow runs to load a registered model. It is stored with each one, beside the library."""

from typing import Any

import mlflow
import pandas as pd
from mlflow.pyfunc import PythonModel, PythonModelContext

from tkcast.forecaster import Forecaster


class ServedForecaster(PythonModel):
    def load_context(self, context: PythonModelContext) -> None:
        self.forecaster = Forecaster.load(context.artifacts["model"])

    def predict(self, context: PythonModelContext, model_input: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        table = self.forecaster.predict(model_input)
        # As text, since MLflow's own type for times has no zones.
        return table.assign(origin=table["origin"].astype("str"), time=table["time"].astype("str"))


mlflow.models.set_model(ServedForecaster())
