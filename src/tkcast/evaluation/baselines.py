"""The simple forecasts that every score stands beside. Both are fitted on training rows."""

import copy

import numpy as np

from tkcast.config.loading import changed
from tkcast.config.params import Params
from tkcast.data.features.as_issued import as_issued
from tkcast.data.features.preparing import Training, prepare
from tkcast.data.features.window_length import FEWEST_ROWS, choose_lookback
from tkcast.data.features.windows import Windows
from tkcast.data.series.panel import Panel
from tkcast.data.series.partitions import sampled
from tkcast.data.series.split import Part, bounds
from tkcast.errors import InputError
from tkcast.models.examples import gather_examples
from tkcast.models.fitted import FittedModel
from tkcast.models.linear.contender import Linear
from tkcast.models.seasonal_naive import SeasonalNaive
from tkcast.models.threads import one_thread


class Baselines:
    """Their rows are prepared with default settings, so that they are the same beside every model."""

    def __init__(self, panel: Panel, model: FittedModel) -> None:
        params, split, panel = model.params, model.split, sampled(panel)
        window = params.window.model_copy(update={"lookback": None})
        plain, training = Params(data=params.data, split=params.split, window=window), split.training_rows(panel)
        if not np.isin(panel.series, training.series).any() or training.lengths.max() < window.gap + FEWEST_ROWS:
            raise InputError("the baselines need the training rows. Give all the rows that the model was fitted on.")
        self.params = changed(plain, {"window.lookback": choose_lookback(training, plain)})
        is_plain = all(getattr(params, name) == getattr(plain, name) for name in ("clean", "decompose", "scale"))
        self._shares_windows = is_plain and params.window == self.params.window
        self.preparation = (
            model.preparation if is_plain else prepare(Training(panel, split.training_end(panel)), self.params)
        )
        examples = gather_examples(panel, self.preparation, self.params, split.validation_part)
        with one_thread():
            self.naive, self.linear = SeasonalNaive.fit(examples, self.params), Linear.fit(examples, self.params)

    def among(self, series: list[str]) -> "Baselines":
        """Return a copy with only what it knows of those series."""
        other = copy.copy(self)
        other.preparation = self.preparation.among(series)
        return other

    def windows(self, models: Windows, part: Part) -> Windows:
        """Return the baselines' windows of the same rows as the model's."""
        if self._shares_windows:
            return models
        return Windows.for_scoring(models.recorded, self.preparation, self.params, bounds(part, models.recorded)[0])

    def forecasts(
        self, windows: Windows, origins: np.ndarray, targets: np.ndarray, issued: np.ndarray | None
    ) -> dict[str, np.ndarray]:
        """Forecast with each baseline, from the values that were known at the instants `issued`."""
        parts = list(as_issued(windows, self.params, origins, targets, issued))
        with one_thread():
            return {
                baseline.name: np.concatenate([baseline.predict(*part).forecast for part in parts])
                for baseline in (self.naive, self.linear)
            }


def present_forecast(windows: Windows, origins: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return the user's own forecast of the first target, where there is one."""
    values = windows.panel.values[windows.panel.columns.baseline].to_numpy()[windows.forecast_rows(origins)]
    return np.where(targets[:, None] == 0, values, np.nan)
