"""A fitted model: its preparation of the rows, its contender, and its bands."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from torch import Tensor

from tkcast.config.params import IntervalParams, Params
from tkcast.data.features.as_issued import as_issued
from tkcast.data.features.preparation import Preparation
from tkcast.data.features.windows import Windows
from tkcast.data.model_reading import read_history
from tkcast.data.observations import Observations
from tkcast.data.quality.faults import Faults
from tkcast.data.reading.raw import Frame, RawTable
from tkcast.data.series.counts import mean_targets
from tkcast.data.series.panel import Panel
from tkcast.data.series.partitions import is_partitioned, partitions
from tkcast.data.series.split import Split
from tkcast.errors import blaming
from tkcast.models.blend import as_blend
from tkcast.models.contender import Contender
from tkcast.models.intervals import UNCALIBRATED, Band, Calibration, Intervals, describe_windows
from tkcast.models.leaderboard import Leaderboard
from tkcast.models.mean import LiftTerms
from tkcast.models.reconciliation import reconciled
from tkcast.models.threads import one_thread


@dataclass(frozen=True)
class FittedModel:
    params: Params
    """With the search's winners, and the window and offsets worked out."""
    preparation: Preparation
    split: Split
    contender: Contender
    intervals: Intervals | None = None
    """None for a model whose bands have no width: an exported one, or a trial that is judged and thrown away."""
    leaderboard: Leaderboard = field(default_factory=Leaderboard)
    fit_seconds: Mapping[str, float] = field(default_factory=dict)
    """Each contender's CPU time. It is not saved, since the same fit must give the same files."""

    @property
    def calibration(self) -> Calibration:
        return self.intervals.calibration if self.intervals else UNCALIBRATED

    @property
    def design(self) -> str:
        """Name the kind of model, for a title: Time-TK's preset, a blend with it, or another contender."""
        names = list(as_blend(self.contender).contenders)
        if "timetk" not in names:
            return self.contender.name
        return f"blend with {self.params.model.preset}" if len(names) > 1 else self.params.model.preset

    @property
    def is_adapted(self) -> bool:
        return self.contender.adapted_until is not None

    @property
    def fitted_until(self) -> int:
        """The grid position after the last row that it learned from."""
        return max(self.preparation.fitted_until, self.contender.adapted_until or 0)

    @property
    def unseen_from(self) -> pd.Timestamp:
        return self.preparation.grid.time(self.fitted_until)

    def mean_targets(self, params: IntervalParams) -> list[str]:
        """List the targets whose `forecast` is the mean. That of the others is the median."""
        return mean_targets(params, self.preparation.columns.target, self.preparation.summed)

    def affords(self, panel: Panel) -> int:
        """Count the origins that one job may forecast from."""
        return self.contender.affords(panel, self.params)

    def for_partitions(self, panel: Panel) -> Iterator[tuple[slice, "FittedModel", Panel]]:
        """Yield each partition after its place among the series, and the model with only what it knows of those."""
        is_whole = not is_partitioned(panel)
        for place, own in partitions(panel):
            yield place, self if is_whole else replace(self, preparation=self.preparation.among(own.series)), own

    def observe(self, frame: Frame, *, brought: bool = False) -> Observations:
        """Parse raw rows the way that the training rows were."""
        raw = RawTable.of(frame)
        with blaming(raw.source):
            return Observations(read_history(raw, self.preparation), self.preparation, self.params, raw.source, brought)

    def windows(self, panel: Panel, history_end: np.ndarray) -> Windows:
        """Prepare a panel's windows. A series that is new to the model is scaled by its rows before `history_end`."""
        return Windows(panel, self.preparation.for_panel(panel, history_end, self.params), self.params)

    def faults(self, panel: Panel) -> Faults:
        return self.preparation.faults(panel, self.params)

    def forecast_as_issued(self, windows: Windows, origins: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Forecast from the values that were known at the time."""
        return np.concatenate([self.forecast(*part) for part in as_issued(windows, self.params, origins, targets)])

    def forecast(self, windows: Windows, origins: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Return the contender's own forecasts [window, step], in original units."""
        with one_thread():
            return self.contender.predict(windows, origins, targets).forecast

    def described_forecast(
        self, windows: Windows, origins: np.ndarray, targets: np.ndarray
    ) -> tuple[np.ndarray, Tensor, np.ndarray]:
        """Return the forecasts, then what `describe_windows` says of them."""
        with one_thread():
            made = self.contender.predict(windows, origins, targets)
            return made.forecast, *describe_windows(
                windows, origins, targets, made, by_window=self.calibration.by_window
            )

    def reconciled(self, windows: Windows, origins: np.ndarray, targets: np.ndarray, band: Band) -> Band:
        """Reconcile the bands of all the series at each of those times with a forecast of their total."""
        return reconciled(windows, origins, targets, band, self.calibration.total_weight, len(self.preparation.series))

    def band(self, windows: Windows, origins: np.ndarray, targets: np.ndarray) -> Band:
        """Return the contender's own forecasts with their 80% bands and means."""
        forecast, features, noise = self.described_forecast(windows, origins, targets)
        floor, ceiling = windows.limits(origins, targets)
        with one_thread():
            widths = (
                self.intervals.widths(features, noise, targets) if self.intervals else np.zeros((*forecast.shape, 2))
            )
        widths = widths * (ceiling > floor)[..., None]
        lift = LiftTerms.of(windows, origins, targets, forecast, widths).lift(self.calibration.slopes, targets)
        # After a silence each step lies further from the last value.
        steps = windows.steps
        widths *= self.calibration.widening(steps, steps + windows.silence(origins, targets)[:, None])[..., None]
        return Band(forecast, widths[..., 0], widths[..., 1], lift, np.broadcast_to(floor, forecast.shape))
