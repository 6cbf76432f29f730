"""Where training, validation and test rows begin: at the same times for all series, unless they are unrelated."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tkcast.config.params import SplitParams
from tkcast.data.series.panel import Panel
from tkcast.data.series.partitions import sampled
from tkcast.data.series.related import are_related, follow_later_ones
from tkcast.data.time_grid.grid import TimeGrid
from tkcast.data.time_grid.local_days import settling_steps
from tkcast.errors import InputError
from tkcast.stored import Stored

# If training would get less than this much of its share of the rows, the split goes by rows instead of time.
FEWEST_TRAINED = 0.75
# Fewer values than this say little of a series' spread.
FEWEST_VALUES = 12
# To be trained on, a series needs this many cycles, or else the values of the fullest series over the divisor.
FEWEST_CYCLES, FULLEST_DIVISOR = 2, 4


@dataclass(frozen=True)
class Part:
    """Grid positions from `start` up to `stop`, as a range has them, and others for the series in `own`."""

    start: int
    stop: int
    own: Mapping[str, tuple[int, int]]


Stretch = Part | range


class Split(Stored):
    """The grid positions at which each part begins. `end` is the one after the last settled target."""

    start: int
    validation: int
    test: int
    end: int
    own: dict[str, tuple[int, int, int]] = {}
    """`validation`, `test` and `end` for each series that is held out from its own end."""
    related: bool = False
    """Whether the series keep to one calendar."""

    @property
    def validation_part(self) -> Part:
        return Part(self.validation, self.test, {name: own[:2] for name, own in self.own.items()})

    @property
    def test_part(self) -> Part:
        return Part(self.test, self.end, {name: own[1:] for name, own in self.own.items()})

    @property
    def held_out_part(self) -> Part:
        """The validation and test parts together."""
        return Part(self.validation, self.end, {name: own[::2] for name, own in self.own.items()})

    def training_end(self, panel: Panel) -> np.ndarray:
        return bounds(self.validation_part, panel)[0]

    def training_rows(self, panel: Panel) -> Panel:
        """Return the rows that models learn from: of a large panel, those of its sample."""
        return training_rows(sample := sampled(panel), self.training_end(sample))


def bounds(stretch: Stretch, panel: Panel) -> tuple[np.ndarray, np.ndarray]:
    """Return where a stretch starts and stops in each series of the panel."""
    shared, own = (stretch.start, stretch.stop), stretch.own if isinstance(stretch, Part) else {}
    start, stop = np.array([own.get(name, shared) for name in panel.series], np.int64).reshape(-1, 2).T
    return start, stop


def training_rows(panel: Panel, until: int | np.ndarray) -> Panel:
    """Keep the rows before `until` of the series with enough values there to be scaled by. Others count as new."""
    head = panel.before(until)
    counts = np.bincount(head.series_of_row[~np.isnan(head.targets).all(axis=1)], minlength=len(head.series))
    wanted = max(FEWEST_CYCLES * next(iter(panel.grid.periods), 0), FEWEST_VALUES)
    enough = min(wanted, counts.max(initial=0) // FULLEST_DIVISOR)
    return head.only(counts >= max(enough, 1))


def settled_end(panel: Panel) -> int:
    """Return the position from which readings are provisional, or have yet to come."""
    return int(panel.end.max()) - settling_steps(panel.columns.settling, panel.grid)


def settled(panel: Panel) -> Panel:
    """Blank the provisional readings."""
    if not panel.columns.settling:
        return panel
    return panel.with_target_values(np.where((panel.positions < settled_end(panel))[:, None], panel.targets, np.nan))


def locate_split(panel: Panel, params: SplitParams) -> Split:
    """Find where validation and test begin. Unrelated series that end early are split from their own end."""
    starts, ends = panel.observed_span
    ends = np.minimum(ends, settled_end(panel))
    if not (ends > starts).any():
        raise InputError(
            f"every reading is still provisional under data.settling ({panel.columns.settling}). Add rows."
        )
    has_values = ends > starts
    split = _shared_split(starts[has_values], ends[has_values], panel.grid, params)
    related = are_related(panel) if params.related is None else params.related
    if related or isinstance(params.validation_start, str) or isinstance(params.test_start, str):
        return split.model_copy(update={"related": related})
    apart = has_values & (ends <= split.test)
    if params.related is False or 2 * apart.sum() > has_values.sum():
        apart = has_values & (ends < split.end)
        split = _shared_split(starts[has_values & ~apart], ends[has_values & ~apart], panel.grid, params)
    elif apart.any():
        apart &= ~follow_later_ones(panel)
    own: dict[str, tuple[int, int, int]] = {}
    # Series that end together may be related among themselves.
    for end, group in pd.Series(np.flatnonzero(apart)).groupby(ends[apart]):
        found = _shared_split(starts[group], ends[group], panel.grid, params)
        own |= {panel.series[series]: (found.validation, found.test, int(end)) for series in group}
    return split.model_copy(update={"own": own})


def _shared_split(starts: np.ndarray, ends: np.ndarray, grid: TimeGrid, params: SplitParams) -> Split:
    """Split series at the same times. A fraction is of the time covered, or of the rows if too few would train."""
    start, end = int(starts.min()), int(ends.max())
    edges, places = np.unique(np.concatenate([starts, ends]), return_inverse=True)
    running = np.cumsum(np.bincount(places, np.repeat([1, -1], len(starts))))[:-1]

    def position(boundary: float | str, weights: np.ndarray) -> int:
        if isinstance(boundary, str):
            return grid.first_position_from(pd.Timestamp(boundary))
        covered = np.concatenate([[0], np.cumsum(weights * np.diff(edges))])
        # Rounded first, since 0.7 * 90 is 62.99999999999999.
        wanted = math.floor(round(boundary * covered[-1], 6))
        stretch = min(int(np.searchsorted(covered, wanted, "right")), len(weights)) - 1
        return int(edges[stretch] + (wanted - covered[stretch]) // weights[stretch])

    weights = np.minimum(running, 1)
    if isinstance(share := params.validation_start, float):
        trained = (np.minimum(ends, position(share, weights)) - starts).clip(min=0).sum()
        weights = running if trained < FEWEST_TRAINED * share * (ends - starts).sum() else weights
    validation, test = position(params.validation_start, weights), position(params.test_start, weights)
    if isinstance(share, float) and isinstance(params.test_start, float) and share < params.test_start:
        # However few the rows, each part gets one.
        validation = min(validation, end - 2)
        test = min(max(test, validation + 1), end - 1)
    return Split(start=start, validation=validation, test=test, end=end)


def shift_split(params: SplitParams, passed: pd.Timedelta) -> SplitParams:
    """Move a split's fixed times on by as much as the data has `passed`, as fractions do by themselves."""
    times = {name: (pd.Timestamp(value) + passed).isoformat() for name, value in params if isinstance(value, str)}
    return params.model_copy(update=times)


def check_split(split: Split, panel: Panel, params: SplitParams) -> None:
    if not split.start < split.validation < split.test < split.end:
        raise InputError(
            f"split.validation_start ({params.validation_start}) and split.test_start ({params.test_start}) "
            f"must leave rows for training, validation and test, in that order. The data has "
            f"{split.end - split.start:,} steps, from {panel.grid.time(split.start)} to "
            f"{panel.grid.time(split.end - 1)}. Move them, or add rows."
        )
