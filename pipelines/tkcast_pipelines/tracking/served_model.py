"""The script that MLflow runs to load a registered model. It is stored with each one, beside the library."""

from typing import Any

import mlflow
import pandas as pd
from mlflow.pyfunc import PythonModel, PythonModelContext

from tkcast.config.loading import changed
from tkcast.forecaster import Forecaster
from tkcast.forecasting.forecast import forecast
from tkcast.forecasting.request import ForecastRequest
from tkcast.forecasting.totals import Summing


class ServedForecaster(PythonModel):
    def load_context(self, context: PythonModelContext) -> None:
        self.model = Forecaster.load(context.artifacts["model"]).deployed
        self.params = changed(self.model.params, {"adapt": context.model_config})

    def predict(self, context: PythonModelContext, model_input: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        asked = {name: value for name, value in (params or {}).items() if value}
        summing = Summing.of(asked.get("by"), cumulative="cumulative" in asked, samples=asked.get("samples"))
        own = changed(self.params, {"intervals.quantiles": asked["quantiles"]}) if "quantiles" in asked else self.params
        request = ForecastRequest(own, horizon=asked.get("horizon"), summing=summing)
        table = forecast(self.model, self.model.observe(model_input), request).written
        # As text, since MLflow's own type for times has no zones.
        return table.assign(origin=table["origin"].astype("str"), time=table["time"].astype("str"))


mlflow.models.set_model(ServedForecaster())
