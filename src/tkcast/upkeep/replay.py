"""History played through the production loop with a simulated clock, once for each update policy."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from tkcast.config.loading import changed
from tkcast.config.params import Params, SplitParams
from tkcast.data.dataset import read_table
from tkcast.data.quality.clean import without_faults
from tkcast.data.reading.raw import Frame
from tkcast.data.series.merge import as_raw
from tkcast.data.series.placement import place_on_grid, zoned_times
from tkcast.data.series.split import shift_split
from tkcast.data.series.versions import Versions, instants
from tkcast.data.time_grid.local_days import days_within, deadline_for, usual_origin, with_lead
from tkcast.errors import InputError, blaming, listing
from tkcast.evaluation.backtest import labelled
from tkcast.forecaster import Forecaster
from tkcast.forecasting.due import due_forecast
from tkcast.forecasting.forecast import issue_forecast
from tkcast.forecasting.log import KEY, ForecastLog, actuals
from tkcast.forecasting.request import ForecastRequest, TargetDay
from tkcast.forecasting.tables import coverage, mae_by_target
from tkcast.models.fitted import FittedModel
from tkcast.processes import cpu_seconds
from tkcast.progress import only_from
from tkcast.upkeep.decision import Decision
from tkcast.upkeep.live_data import LiveData
from tkcast.upkeep.loop import Loop
from tkcast.upkeep.registry import MemoryRegistry

log = logging.getLogger(__name__)
POLICIES = ("frozen", "corrected", "lora", "retrain", "default")
# Checks, adaptations and retrains, as in the shipped prefect.yaml.
SCHEDULE = tuple(pd.Timedelta(days=days) for days in (1, 7, 30))


@dataclass
class PolicyRun:
    policy: str
    table: pd.DataFrame = field(default_factory=pd.DataFrame)
    cpu_seconds: float = 0
    """Of forecasts and updates, without the first fit."""
    updates: int = 0
    """Changes of the model in use."""
    decisions: list[Decision] = field(default_factory=list)

    @property
    def errors(self) -> pd.Series:
        return mae_by_target(self.table)

    @property
    def coverage(self) -> float | None:
        """Of the 80% band, if its edges are among the quantiles."""
        return coverage(self.table) if {"q0.1", "q0.9"} <= set(self.table) else None


def checked_policies(names: Sequence[str], params: Params) -> list[str]:
    """Check the names of policies. If there are none, return all that the contender allows."""
    for name in (name for name in names if name not in POLICIES):
        raise InputError(f"there is no policy {name!r}. Give some of {listing(POLICIES)}.")
    adapts = params.ensemble.has_timetk
    if "lora" in names and not adapts:
        raise InputError("a model without timetk cannot be adapted. Leave out the policy 'lora'.")
    return list(dict.fromkeys(names)) or [name for name in POLICIES if adapts or name != "lora"]


def replay(
    frame: Frame, params: Params, start: pd.Timestamp, policies: Sequence[str], stride: int | None = None
) -> list[PolicyRun]:
    policies = checked_policies(policies, params)
    if stride is not None and stride < 1:
        raise InputError(f"the stride cannot be {stride}. Give a whole number of steps, 1 or more.")
    history = _History(frame, params, start, stride)
    with only_from(log):
        return [_play(history, policy) for policy in policies]


class _History:
    """The rows as they stood at each time, and the models fitted to them. Policies share both."""

    def __init__(self, frame: Frame, params: Params, start: pd.Timestamp, stride: int | None) -> None:
        table = read_table(frame, params)
        self.table, self.panel = table, place_on_grid(table)[0]
        self.grid, params = self.panel.grid, with_lead(params, self.panel.grid)
        self.trusted = without_faults(self.panel, params.clean)
        self.window, self.positions = params.window, self.grid.place(zoned_times(table, self.grid))
        first, end = self.grid.first_position_from(start), int(self.panel.end.max())
        # A clock stands just after its origin. The first forecast begins at `start`.
        stride, self.days = stride or (1 if self.window.issue_time else self.window.horizon), {}
        self.clocks = list(range(first - self.window.gap, end - self.window.lead + 1, stride))
        if self.window.issue_time and first < end:
            days = list(days_within(self.grid, range(first, end)))[:: max(stride // self.grid.steps_a_day, 1)]
            self.days = {usual_origin(self.grid, day, self.window) + 1: day for day in days}
            self.clocks = list(self.days)
        if not self.clocks or first <= self.panel.first.min():
            raise InputError(
                f"a replay from {start} needs rows before that time, and a horizon of them after it. The data runs "
                f"from {self.grid.time(self.panel.first.min())} to {self.grid.time(end - 1)}."
            )
        self.params = changed(
            params, {"data": self.panel.columns.model_dump(), "split": self._split_before(params.split)}
        )
        log.info("Fitting on the rows before %s.", self.grid.time(self.clocks[0]))
        with blaming(f"the rows before {start}"):
            self.first = Forecaster(settings=self.params.flat()).fit(self.at(self.clocks[0]))
        self._retrained: dict[int, tuple[Forecaster, float]] = {}

    def now(self, clock: int) -> pd.Timestamp:
        """Return when that clock's forecast is issued: at its deadline, or as its first step begins."""
        if self.days:
            return deadline_for(self.days[clock], self.window, self.grid.zone)
        return self.grid.time(clock + self.window.gap - self.grid.ending)

    def at(self, clock: int) -> pd.DataFrame:
        table, due = self.table, self.positions < clock + self.window.lead
        rows, versions, columns = table.rows[due], None, table.columns
        if table.versions is not None:
            whole, now = Versions(table.versions, columns.known), self.now(clock)
            rows, versions = (
                whole.applied(rows, np.full(len(rows), instants(pd.Series([now]))[0])),
                whole.until(now).rows,
            )
        blanked = {name: rows[name].mask(self.positions[due] >= clock) for name in [*columns.target, *columns.observed]}
        return as_raw(replace(table, rows=rows.assign(**blanked), versions=versions))

    def retrained(self, clock: int) -> tuple[Forecaster, float]:
        """Retrain with the first fit's tuned settings. Also return the CPU seconds, if they were spent earlier."""
        if clock in self._retrained:
            return self._retrained[clock]
        started, passed = cpu_seconds(), self.grid.time(clock) - self.grid.time(self.clocks[0])
        settings = {
            **self.first.tuned,
            "tune.enabled": False,
            "split": shift_split(self.params.split, passed).model_dump(),
        }
        forecaster = Forecaster(settings=changed(self.params, settings).flat()).fit(self.at(clock))
        self._retrained[clock] = forecaster, cpu_seconds() - started
        return forecaster, 0

    def _split_before(self, split: SplitParams) -> dict[str, Any]:
        """Return the split for the first fit. Times that lie within the replay cannot split the rows before it."""
        times = [pd.Timestamp(boundary) for _, boundary in split if isinstance(boundary, str)]
        usable = all(self.grid.first_position_from(time) < self.clocks[0] for time in times)
        return (split if usable else SplitParams()).model_dump()


def _issue(
    history: _History, clock: int, model: FittedModel, live: LiveData, request: ForecastRequest, past: ForecastLog
) -> pd.DataFrame:
    if not history.days:
        return issue_forecast(model, live.observed_by(model), request, past, None).table
    request = replace(request, day=TargetDay(history.days[clock], history.now(clock)))
    return due_forecast(lambda: (model, None), history.at(clock), request, past).table


def _play(history: _History, policy: str) -> PolicyRun:
    log.info("Playing %s.", policy)
    played, started = PolicyRun(policy), cpu_seconds()
    adapting = history.params.adapt
    correct = policy == "corrected" or (policy == "default" and adapting.correct)
    request = ForecastRequest(changed(history.params, {"adapt.correct": correct}))
    registry, forecast_log = MemoryRegistry(), ForecastLog(policy)
    loop, forecaster, first = Loop(registry), history.first, history.clocks[0]
    live = LiveData(partial(history.at, first), adapting)
    loop.consider(registry.add(forecaster, None), live)
    last, issued = pd.Timedelta(0), []
    for clock in history.clocks:
        live, in_use = LiveData(partial(history.at, clock), adapting), forecaster
        passed = history.grid.time(clock) - history.grid.time(first)
        daily, weekly, monthly = (passed // span > last // span for span in SCHEDULE)
        if policy == "default" and daily:
            loop.run(live, due=weekly)
        if policy in ("retrain", "default") and monthly:
            log.info("%s: retraining at %s.", policy, history.grid.time(clock))
            forecaster, spent_earlier = history.retrained(clock)
            played.cpu_seconds += spent_earlier
            if policy == "default":
                loop.consider(registry.add(forecaster, None), live)
        if policy == "lora" and weekly:
            forecaster = forecaster.adapt(history.at(clock))
        if policy == "default":
            assert registry.champion is not None
            forecaster = registry.load(registry.champion)
        try:
            issued.append(_issue(history, clock, forecaster.deployed, live, request, forecast_log))
        except InputError as error:
            log.warning("%s: no forecast at %s: %s", policy, history.grid.time(clock), error)
        played.updates, last = played.updates + (forecaster is not in_use), passed
    played.cpu_seconds += cpu_seconds() - started
    if not issued:
        raise InputError("no forecast could be made, for the reasons above. Start the replay at another time.")
    # While readings are missing the origin stands still, and the same forecast is issued again.
    table = pd.concat(issued).drop_duplicates(KEY, ignore_index=True)
    played.table = labelled(table.assign(actual=actuals(history.trusted, table)), forecaster.deployed, history.panel)
    if not history.days:
        played.table = played.table[history.grid.positions(pd.DatetimeIndex(table["origin"])) >= first - 1]
    played.table = history.grid.as_written(played.table)
    played.decisions = registry.decisions[1:]
    forecast_log.close()
    return played
