"""The built-in rules for a batch: it must be like the rows before it. `ingest --accept` sets these aside."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tkcast.data.batches.units import changed_units
from tkcast.data.quality.validation.rules import Causes, Rule
from tkcast.data.reading.table import SERIES, Table
from tkcast.data.series.merge import KEY
from tkcast.data.series.panel import Panel
from tkcast.data.series.placement import zoned_times
from tkcast.data.time_grid.grid import COARSER_RATIO, DAY, FINER_RATIO
from tkcast.data.time_grid.inference import find_spacing

# New steps that a batch needs before its spacing is judged.
FEWEST_FOR_A_RATE = 12
# This share of the times, or this many in each series, may repeat with other values, as when the clocks go back.
MOST_REPEATS, REPEATS_A_SERIES = 0.2, 4
# A history with this share of empty steps skips steps as a habit.
SPARSE_SHARE = 0.2
# The gap that is always allowed before a batch: just under what a mistyped month adds.
LONGEST_SILENCE = 27 * DAY
# Times look mistyped if they are at most this share of a batch, and lie this many batch lengths beyond the rest.
STRAY_SHARE, STRAY_DISTANCE = 0.1, 10
REMEDY = " Correct the file or, if it is right, ingest it with --accept."


@dataclass(frozen=True)
class Addition:
    history: Table
    batch: Table
    before: Panel
    after: Panel
    """The history on its grid, without the batch and with it."""
    complete: bool = False
    """Whether the batch is known to have all the sales of its times."""

    def of_times(self, cause: str) -> Causes:
        """Blame the time column for `cause`, and add the remedy."""
        return {self.batch.columns.time[0]: cause + REMEDY}


def _repeats(added: Addition) -> Causes:
    batch = added.batch
    values = batch.rows.groupby(KEY)[[*batch.columns.target, *batch.columns.covariates]].nunique()
    most = max(MOST_REPEATS * len(values), REPEATS_A_SERIES * len(values.index.unique(0)))
    if batch.columns.aggregate or (values > 1).any(axis=1).sum() <= most:
        return {}
    return added.of_times(
        "its times repeat with different values, which would be averaged. If it holds several issues of a "
        "forecast, name their column with --issued, or data.issued in params.yaml."
    )


def _fewer_events(added: Addition) -> Causes:
    """Find a time with fewer rows than it replaces: one late sale would take the place of its whole day's."""
    if not added.history.columns.adds_rows or added.complete:
        return {}
    new, old = (own.rows.dropna(subset=own.columns.target).groupby(KEY).size() for own in (added.batch, added.history))
    if not (fewer := new < old.reindex(new.index, fill_value=0)).any():
        return {}
    key = fewer.idxmax()
    return added.of_times(f"it has {new[key]} rows for {key[1]}, which would replace the {old[key]} there are.")


def _other_step(added: Addition) -> Causes:
    history, batch, grid = added.before, added.batch, added.before.grid
    times = zoned_times(batch, grid)
    positions = grid.place(times)
    later = (positions >= history.end.max()) & _has_target(batch)
    if len(np.unique(positions[later])) < FEWEST_FOR_A_RATE or grid.working_days or grid.events:
        return {}
    spacing = find_spacing(times[later], pd.factorize(batch.rows[SERIES])[0][later])
    # A column of sparse events, such as sales, may skip steps as a habit.
    coarser = (
        spacing
        and spacing.step > COARSER_RATIO * grid.step
        and np.isnan(history.targets).all(axis=1).mean() < SPARSE_SHARE
    )
    if spacing and (coarser or (spacing.step < FINER_RATIO * grid.step and not history.columns.freq)):
        apart = pd.Timedelta(microseconds=spacing.step)
        return added.of_times(f"its rows are {apart} apart, and the data's step is {grid.freq!r}.")
    return {}


def _stray_times(added: Addition) -> Causes:
    grid, end = added.before.grid, added.before.end.max()
    distinct = np.unique(grid.place(zoned_times(added.batch, grid))[_has_target(added.batch)])
    if len(distinct) and distinct[0] - end > max(STRAY_DISTANCE * len(distinct), LONGEST_SILENCE // grid.step):
        return added.of_times(
            f"it begins at {grid.label(distinct[0])}, long after the data's end at {grid.label(end - 1)}."
        )
    if len(distinct) > 1:
        widest = int(np.diff(distinct).argmax()) + 1
        far = distinct[widest] - max(distinct[widest - 1], end) > STRAY_DISTANCE * len(distinct)
        if far and len(distinct) - widest <= max(STRAY_SHARE * len(distinct), 1):
            return added.of_times(f"the time {grid.label(distinct[widest])} lies far beyond the rest, as if mistyped.")
    return {}


def _other_units(added: Addition) -> Causes:
    return {name: cause + REMEDY for name, cause in changed_units(added.after, added.batch).items()}


def _has_target(batch: Table) -> np.ndarray:
    return batch.rows[batch.columns.target].notna().any(axis=1).to_numpy()


BATCH_RULES: list[Rule[Addition]] = [
    Rule("to give each time once", _repeats),
    Rule("to keep the data's step", _other_step),
    Rule("to go on from the data's end", _stray_times),
    Rule("to have all the sales of a time that it replaces", _fewer_events),
    Rule("to keep its unit", _other_units),
]
