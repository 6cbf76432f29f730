"""Using an exported file: it carries all that is needed to turn raw rows into its inputs."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
from onnxruntime.capi import onnxruntime_pybind11_state as failures

from tkcast.config.loading import changed
from tkcast.config.params import Params
from tkcast.data.features.pairs import every_target
from tkcast.data.features.preparation import Preparation
from tkcast.data.features.windows import Windows
from tkcast.data.reading.raw import Frame
from tkcast.data.series.panel import Panel
from tkcast.data.series.split import Split
from tkcast.errors import InputError, blaming
from tkcast.export.others import OTHERS, from_notes
from tkcast.forecasting.forecast import forecast
from tkcast.forecasting.future import gather_inputs
from tkcast.forecasting.request import ForecastRequest
from tkcast.forecasting.tables import BAND, banded_table
from tkcast.models.contender import UNLIMITED, Contender, Prediction
from tkcast.models.fitted import FittedModel
from tkcast.models.intervals import Band
from tkcast.models.threads import one_thread

FORMAT = 2
OUTPUT, ORIGINS_AT_ONCE = "forecast", 64
Feed = dict[str, np.ndarray]


@dataclass(frozen=True)
class Inputs:
    feed: Feed
    """By the names of the file's inputs, with a row for each series and target."""
    index: pd.DataFrame
    """series, target, origin, time and step, for each value of the flattened output."""


@dataclass(frozen=True)
class ExportedContender(Contender):
    """Stands in for the contender that was exported. It only predicts."""

    name = "onnx"

    session: onnxruntime.InferenceSession
    others: Contender | None

    def predict(self, windows: Windows, origins: np.ndarray, targets: np.ndarray) -> Prediction:
        feed = feed_of(windows, origins, targets, self.others)
        return Prediction(run(self.session, feed, ORIGINS_AT_ONCE * windows.sizes.targets))

    def affords(self, panel: Panel, params: Params) -> int:
        return self.others.affords(panel, params) if self.others else UNLIMITED


class OnnxForecaster:
    def __init__(self, path: str | PathLike[str]) -> None:
        with blaming(path):
            try:
                self.session = session_of(Path(path).read_bytes())
            except (OSError, failures.InvalidProtobuf, failures.InvalidArgument, failures.Fail) as error:
                raise InputError(f"cannot be read as ONNX ({str(error).splitlines()[0]}).") from None
            notes = self.session.get_modelmeta().custom_metadata_map
            if "tkcast.format" not in notes:
                raise InputError("was not written by `tkcast export`.")
            if (found := int(notes["tkcast.format"])) > FORMAT:
                raise InputError(f"export format {found} is newer than this tkcast reads ({FORMAT}). Upgrade tkcast.")
        self.params = Params.model_validate_json(notes["tkcast.params"])
        self.preparation = Preparation.model_validate_json(notes["tkcast.preparation"])
        # An export has no parts left to score on.
        end, related = self.preparation.fitted_until, notes.get("tkcast.related") == "True"
        split = Split(start=end, validation=end, test=end, end=end, related=related)
        self._others = from_notes(notes, self.params)
        self._model = FittedModel(self.params, self.preparation, split, ExportedContender(self.session, self._others))

    def inputs(self, frame: Frame, future: Frame | None = None) -> Inputs:
        """Build the file's inputs for the next forecast. The rows are read as `Forecaster.predict` reads them."""
        model, window = self._model, self.params.window
        ready = gather_inputs(model, model.observe(frame).recorded, future, window.horizon)
        windows, series = model.windows(ready.panel, ready.origins + 1), np.arange(len(ready.origins))
        origins, targets = every_target(windows.panel.rows(series, ready.origins), windows.sizes.targets)
        steps, blank = np.arange(window.gap + 1, window.lead + 1), np.zeros((len(origins), window.horizon))
        index = banded_table(windows.panel, origins, targets, steps, Band(*[blank] * len(BAND))).loc[:, :"step"]
        feed = feed_of(windows, origins, targets, self._others)
        return Inputs(wanted_by(self.session, feed), ready.panel.grid.as_written(index))

    def predict(self, frame: Frame, future: Frame | None = None, *, correct: bool | None = None) -> pd.DataFrame:
        """Forecast as `Forecaster.predict` does, without quantiles. `forecast` is always the median."""
        params = changed(
            self.params, {"intervals.point": "median"} | ({} if correct is None else {"adapt.correct": correct})
        )
        made = forecast(self._model, self._model.observe(frame), ForecastRequest(params, future))
        return made.written.loc[:, :"forecast"]


def notes_of(model: FittedModel) -> dict[str, str]:
    """Return the file's metadata."""
    return {
        "tkcast.format": str(FORMAT),
        "tkcast.params": model.params.model_dump_json(),
        "tkcast.preparation": model.preparation.model_dump_json(),
        "tkcast.related": str(model.split.related),
    }


def feed_of(windows: Windows, origins: np.ndarray, targets: np.ndarray, others: Contender | None) -> Feed:
    """Gather a batch, what takes its forecasts back to original units, and the forecasts of the `others`."""
    series, powers = windows.panel.series_of_row[origins], windows.decomposition.powers
    feed = {
        name: np.ascontiguousarray(values.numpy()) for name, values in vars(windows.batch(origins, targets)).items()
    }
    feed["unit"] = windows.scaler.unit[series, targets, None]
    feed["baseline"] = windows.baseline_ahead(origins, targets)
    feed["floor"], feed["ceiling"] = windows.limits(origins, targets)
    if others:
        with one_thread():
            feed[OTHERS] = others.predict(windows, origins, targets).forecast
    return feed if powers is None else feed | {"power": powers[series, targets]}


def session_of(content: bytes) -> onnxruntime.InferenceSession:
    """Open an ONNX session on one thread, as torch forecasts."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])


def wanted_by(session: onnxruntime.InferenceSession, feed: Feed) -> Feed:
    return {wanted.name: feed[wanted.name] for wanted in session.get_inputs()}


def run(session: onnxruntime.InferenceSession, feed: Feed, at_once: int) -> np.ndarray:
    return np.concatenate([session.run([OUTPUT], wanted_by(session, part))[0] for part in in_parts(feed, at_once)])


def in_parts(feed: Feed, size: int) -> list[Feed]:
    return [{name: rows[i : i + size] for name, rows in feed.items()} for i in range(0, len(feed["unit"]), size)]
