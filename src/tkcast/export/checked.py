"""Exporting a model, and measuring the result beside torch before anything is written."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import onnx

from tkcast import __version__
from tkcast.data.features.pairs import every_target, sample_pairs
from tkcast.data.reading.raw import Frame
from tkcast.data.series.panel import Panel, drop_empty_series
from tkcast.data.series.partitions import sampled
from tkcast.errors import InputError, blaming
from tkcast.export.graph import InOriginalUnits, traced
from tkcast.export.others import Parts, as_notes
from tkcast.export.runtime import Feed, feed_of, in_parts, notes_of, run, session_of, wanted_by
from tkcast.models.contender import ExportOptions
from tkcast.models.fitted import FittedModel
from tkcast.models.threads import one_thread

# The share by which an export's error may exceed torch's.
WORST_LOSS = 0.02
# In each target's standard deviation. A value on the edge of a byte may round either way.
TOLERANCE, INT8_TOLERANCE = 1e-3, 3e-2
# These keep the check to a few seconds.
MOST_WINDOWS, TIMED_WINDOWS, TIMING_SECONDS = 2048, 64, 0.5
FEWEST_TIMINGS, MOST_TIMINGS = 3, 200


@dataclass(frozen=True)
class Figures:
    size: int
    """In bytes; for torch, of the weights."""
    seconds_alone: float
    seconds_in_batch: float
    """CPU time for one window, without preparing its inputs."""
    error: float
    """MAE on validation, in each target's standard deviation."""


@dataclass(frozen=True)
class Export:
    content: bytes
    options: ExportOptions
    """Those that found something to change."""
    figures: Figures
    loss: float
    """The share by which its error is above torch's."""
    difference: float
    """The largest from torch under the same options, in the target's standard deviation."""

    @property
    def fault(self) -> str | None:
        if not self.difference <= (INT8_TOLERANCE if self.options.int8 else TOLERANCE):
            return f"its forecasts differ from torch's by {self.difference:.2g} of a standard deviation"
        if not self.loss <= WORST_LOSS:
            return f"it is {self.loss:.1%} worse on validation, and the limit is {WORST_LOSS:.0%}"
        return None


class Exporter:
    """`frame` must hold the model's validation rows."""

    def __init__(self, model: FittedModel, frame: Frame) -> None:
        observations = model.observe(frame)
        self.model, panel = model, drop_empty_series(sampled(observations.recorded), model.split.test)[0]
        self.together = len(panel.columns.target) if model.params.model.channel_attention else 1
        self.at_once = max(TIMED_WINDOWS // self.together, 2) * self.together
        self._parts = Parts.of(model.contender)
        with blaming(observations.source):
            self.feed, self.actual, self.expected, self.spread = self._windows(panel)
        self._original = module = InOriginalUnits(self._parts.network.graph(None)[0], self._parts.share)
        size = sum(weights.nbytes for weights in module.state_dict().values())
        with one_thread():
            self.torch = Figures(size, *self._timed(module.run), self._error(self.expected))

    def export(self, options: ExportOptions) -> Export:
        scaled, options = self._parts.network.graph(options)
        module = InOriginalUnits(scaled, self._parts.share)
        with one_thread():
            graph = traced(module, self._first(2 * self.together), self.together)
            graph.producer_name, graph.producer_version = "tkcast", __version__
            onnx.helper.set_model_props(graph, notes_of(self.model) | as_notes(self._parts.others))
            onnx.checker.check_model(graph)
            content = graph.SerializeToString()
            session = session_of(content)
            forecast, expected = run(session, self.feed, self.at_once), self.expected
            # Where the options lose something, torch under the same options is the reference, and the loss is judged.
            twin = module if options.low_rank or options.int8 else self._original
            if twin is module:
                expected = np.concatenate([twin.run(part) for part in in_parts(self.feed, self.at_once)])
            holed, spread = _with_gaps(self._first(self.at_once)), np.resize(self.spread, (self.at_once, 1))
            differences = (
                np.max(np.abs(forecast - expected) / self.spread),
                np.max(np.abs(run(session, holed, self.together) - twin.run(holed)) / spread),
            )
            timed = self._timed(lambda feed: session.run(None, wanted_by(session, feed)))
        figures = Figures(len(content), *timed, self._error(forecast))
        loss = (figures.error - self.torch.error) / max(self.torch.error, TOLERANCE)
        return Export(content, options, figures, loss, float(np.max(differences)))

    def _windows(self, panel: Panel) -> tuple[Feed, np.ndarray, np.ndarray, np.ndarray]:
        """Return inputs, actual values, the model's own forecasts, and the targets' standard deviations."""
        split, windows = self.model.split, self.model.windows(panel, panel.end)
        origins = windows.scored_origins(split.validation_part)
        if not len(origins := origins[windows.has_labels(origins)]):
            raise InputError(
                f"has no values from {panel.grid.time(split.validation)} to {panel.grid.time(split.test)}, the "
                "model's validation part, on which an export is checked. Restore them, or train again."
            )
        most = min(MOST_WINDOWS, self.model.affords(panel))
        if self.together > 1:
            origins, targets = every_target(sample_pairs(origins, 1, max(most // self.together, 2))[0], self.together)
        else:
            origins, targets = sample_pairs(origins, windows.sizes.targets, most)
        actual = windows.actual(origins, targets)
        spread = (
            windows.panel.by_series(windows.panel.targets)
            .std()
            .to_numpy()[windows.panel.series_of_row[origins], targets, None]
        )
        forecast = self.model.forecast(windows, origins, targets)
        return feed_of(windows, origins, targets, self._parts.others), actual, forecast, np.where(spread > 0, spread, 1)

    def _first(self, count: int) -> Feed:
        return {name: np.resize(rows, (count, *rows.shape[1:])) for name, rows in self.feed.items()}

    def _error(self, forecast: np.ndarray) -> float:
        return float((np.abs(forecast - self.actual) / self.spread)[~np.isnan(self.actual)].mean())

    def _timed(self, forecast: Callable[[Feed], object]) -> tuple[float, float]:
        alone, batch = (_seconds(partial(forecast, self._first(n))) / n for n in (self.together, self.at_once))
        return alone, batch


def _with_gaps(feed: Feed) -> Feed:
    """Blank a third of each look-back. The validation rows may have no gaps, and the file must handle them too."""
    windows, lookback = feed["past"].shape
    absent = (np.arange(lookback) + np.arange(windows)[:, None] * lookback // windows) % lookback < lookback / 3
    return feed | {"past_present": feed["past_present"] & ~absent, "past_imputed": feed["past_imputed"] | absent}


def _seconds(action: Callable[[], object]) -> float:
    seconds: list[float] = []
    while len(seconds) < FEWEST_TIMINGS or (sum(seconds) < TIMING_SECONDS and len(seconds) < MOST_TIMINGS):
        started = time.process_time()
        action()
        seconds.append(time.process_time() - started)
    return statistics.median(seconds)
