"""Forecasts from many past origins at once, each as `forecast` would have made it then."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from tkcast.config.params import AdaptParams, WindowParams
from tkcast.data.features.as_issued import as_issued
from tkcast.data.features.chunks import in_chunks
from tkcast.data.features.pairs import every_target
from tkcast.data.features.windows import Windows
from tkcast.data.series.panel import Panel, drop_empty_series
from tkcast.data.series.partitions import is_partitioned, sampled
from tkcast.data.series.split import Stretch, bounds
from tkcast.data.time_grid.cadence import Cadence
from tkcast.errors import InputError
from tkcast.forecasting.correction import Corrector
from tkcast.forecasting.schedule import IssueSchedule, targets_when_used
from tkcast.forecasting.tracker import Tracker, tracking_day
from tkcast.models.fitted import FittedModel
from tkcast.models.intervals import Band
from tkcast.spreading import spread

R = TypeVar("R")


class NothingToScore(InputError):
    """No origin lies in the stretch."""


@dataclass(frozen=True)
class Rolling:
    windows: Windows
    origins: np.ndarray
    unscored: list[str]
    """Series without a forecast in the stretch: they end before it, or are shorter than a look-back."""
    schedule: IssueSchedule | None = None

    def wanted(self, origins: np.ndarray) -> np.ndarray:
        """Mark the steps that count [window, step]: on a schedule, only those of the day that each forecast is for."""
        positions = self.windows.panel.positions
        ahead = positions[self.windows.forecast_rows(origins)]
        return self.schedule.wanted(positions[origins], ahead) if self.schedule else np.ones(ahead.shape, bool)

    def issue_instants(self, origins: np.ndarray) -> np.ndarray | None:
        return (
            self.schedule.days["deadline"][self.windows.panel.positions[origins]].to_numpy() if self.schedule else None
        )


def on_schedule(rolling: Rolling, window: WindowParams, stretch: Stretch, stride: int = 1) -> Rolling:
    """Keep one forecast for each day of `stretch`, or for days `stride` steps apart, if there is an issue time."""
    if not window.issue_time:
        return rolling
    windows, panel = rolling.windows, rolling.windows.recorded
    schedule = IssueSchedule.of(panel.grid, window, range(stretch.start, stretch.stop))
    days, owner = schedule.days[:: max(stride // panel.grid.steps_a_day, 1)], panel.series_of_row
    origins = np.flatnonzero(np.isin(panel.positions, days.index) & (panel.positions >= windows.first_origins[owner]))
    origins = origins[days["stop"][panel.positions[origins]].to_numpy() <= panel.end[owner[origins]]]
    return replace(rolling, origins=origins, schedule=schedule)


def check_stride(stride: int) -> None:
    if stride < 1:
        raise InputError(f"the stride cannot be {stride}. Give a whole number of steps, 1 or more.")


def check_scorable(panel: Panel, stretch: Stretch) -> None:
    start, stop = bounds(stretch, panel)
    if not ((panel.end > np.maximum(panel.start, start)) & (panel.start < stop)).any():
        raise NothingToScore(
            f"has no target values to score from {panel.grid.time(stretch.start)} on, with history before them. "
            "Give rows on both sides of that time."
        )


def rolled_partitions(work: Callable[..., R], jobs: Iterable[tuple]) -> list[R]:
    """Do each partition's job. One with nothing to score is left out, unless all are."""
    outcomes = list(spread(partial(_attempted, work), jobs))
    if not (done := [own for own in outcomes if not isinstance(own, NothingToScore)]):
        raise outcomes[0]
    return done


def _attempted(work: Callable[..., Any], *arguments: object) -> Any:
    try:
        return work(*arguments)
    except NothingToScore as error:
        return error.with_traceback(None)


def roll(model: FittedModel, panel: Panel, stretch: Stretch, stride: int = 1) -> Rolling:
    """Choose every `stride`-th origin whose forecast lies in the grid positions of `stretch`, from its first row on."""
    check_stride(stride)
    check_scorable(panel, stretch)
    usable, _ = drop_empty_series(panel, bounds(stretch, panel)[1])
    windows = Windows.for_scoring(usable, model.preparation, model.params, bounds(stretch, usable)[0])
    origins = windows.scored_origins(stretch, stride)
    if not len(origins):
        raise NothingToScore(
            f"has no series with a look-back before {panel.grid.time(stretch.stop - 1)} and values to score after it."
        )
    scored = {usable.series[series] for series in np.unique(windows.panel.series_of_row[origins])}
    return Rolling(windows, origins, [name for name in panel.series if name not in scored])


def roll_as_issued(model: FittedModel, panel: Panel, stretch: Stretch, stride: int = 1) -> Rolling:
    window = model.params.window
    rolling = on_schedule(
        roll(model, panel, stretch, min(stride, 1) if window.issue_time else stride), window, stretch, stride
    )
    if not len(rolling.origins):
        raise NothingToScore(f"has no whole day to score from {panel.grid.time(stretch.start)} on. Add rows.")
    return rolling


def roll_within(model: FittedModel, panel: Panel, stretch: Stretch) -> Rolling:
    """Choose the origins of `stretch` as they would be issued, with the rows after it cut off. There may be none."""
    panel = drop_empty_series(panel.before(bounds(stretch, panel)[1]))[0]
    windows = Windows.for_scoring(panel, model.preparation, model.params, bounds(stretch, panel)[0])
    return on_schedule(Rolling(windows, windows.scored_origins(stretch), []), model.params.window, stretch)


def _own_bands(
    model: FittedModel, rolling: Rolling, ordered: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray, Band]]:
    """Yield the model's own bands in chunks. If they are reconciled, a chunk holds all the series of one time."""
    windows = rolling.windows

    def bands(origins: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, Band]]:
        for pairs in in_chunks(origins, windows):
            parts = as_issued(windows, model.params, *pairs, rolling.issue_instants(pairs[0]))
            yield *pairs, Band.joined(model.band(*part) for part in parts)

    if not model.calibration.total_weight or not len(ordered):
        yield from bands(ordered)
        return
    for origins in np.split(ordered, np.flatnonzero(np.diff(windows.panel.positions[ordered])) + 1):
        pairs, band = every_target(origins, windows.sizes.targets), Band.joined(own for *_, own in bands(origins))
        yield *pairs, model.reconciled(windows, *pairs, band)


def hopeless_to_correct(
    model: FittedModel, panel: Panel, stretch: Stretch, stride: int, adapt: AdaptParams
) -> list[int]:
    """List the positions at which a large table's sample rules out a correction. That spares each partition the try."""
    if not (adapt.correct and is_partitioned(panel)):
        return []
    try:
        rolling = roll_as_issued(model, sampled(panel), stretch, stride)
    except NothingToScore:
        return []
    positions = np.unique(rolling.windows.panel.positions[rolling.origins])
    return np.setdiff1d(positions, _corrector(model, rolling.windows, adapt).promising(positions)).tolist()


def _corrector(model: FittedModel, windows: Windows, adapt: AdaptParams) -> Corrector:
    return Corrector(model, windows, Cadence.of(windows.panel.grid, model.params.window, adapt).day, replaying=True)


def tracked_bands(
    model: FittedModel,
    rolling: Rolling,
    *,
    track: bool,
    adapt: AdaptParams | None = None,
    hopeless: Sequence[int] = (),
) -> Iterator[tuple[np.ndarray, np.ndarray, Band]]:
    """Yield origins, targets and their bands in order of time.

    They are corrected if `adapt` says so, except from the positions that are known to be `hopeless`.
    """
    windows, panel, window = rolling.windows, rolling.windows.panel, model.params.window
    ordered, count = rolling.origins[np.argsort(panel.positions[rolling.origins], kind="stable")], windows.sizes.targets
    day = tracking_day(panel.grid, window)
    reference = panel.positions[ordered[0]] if len(ordered) else 0
    tracker = Tracker(len(panel.series) * count, window, day, reference)
    # The tracker takes in each value at the end of its day, and must not see a later revision.
    labels = targets_when_used(panel, window, reference - (reference - panel.positions) // day * day)
    corrector = _corrector(model, windows, adapt) if adapt and adapt.correct else None
    for origins, targets, band in _own_bands(model, rolling, ordered):
        rows = windows.forecast_rows(origins)
        band = corrector.correct(origins, targets, band, hopeless) if corrector else band
        if track:
            widths = tracker.tracked(
                panel.positions[origins].repeat(window.horizon),
                (panel.series_of_row[origins] * count + targets).repeat(window.horizon),
                (rows - origins[:, None]).ravel(),
                (labels[rows, targets[:, None]] - band.forecast).ravel(),
                np.column_stack([band.below.ravel(), band.above.ravel()]),
            ).T.reshape(2, *rows.shape)
            band = replace(band, below=widths[0], above=widths[1])
        yield origins, targets, band
