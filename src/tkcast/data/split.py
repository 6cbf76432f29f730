"""Where training, validation and test rows begin: the same times for every series."""

import math

import numpy as np
import pandas as pd

from tkcast.config.params import SplitParams
from tkcast.data.lead import settling_steps
from tkcast.data.panel import Panel
from tkcast.errors import InputError
from tkcast.stored import Stored


class Split(Stored):
    """Grid positions. `end` is the one after the last settled target."""

    start: int
    validation: int
    test: int
    end: int


def settled_end(panel: Panel) -> int:
    """The position from which readings are provisional, or have yet to come."""
    return int(panel.observed_span[1].max()) - settling_steps(panel.columns.settling, panel.grid)


def settled(panel: Panel) -> Panel:
    """Without the provisional readings."""
    if not panel.columns.settling:
        return panel
    return panel.with_values(np.where((panel.positions < settled_end(panel))[:, None], panel.targets, np.nan))


def locate_split(panel: Panel, params: SplitParams) -> Split:
    starts, ends = panel.observed_span
    ends = np.minimum(ends, settled_end(panel))
    if not (ends > starts).any():
        raise InputError(
            f"every reading is still provisional under data.settling ({panel.columns.settling}). Add rows."
        )
    starts, ends = starts[ends > starts], ends[ends > starts]
    order = np.argsort(starts)
    # What each series adds to the time covered by those that begin before it. Years with no series do not count.
    reach = np.maximum.accumulate(ends[order])
    covered = np.cumsum(reach - np.maximum(starts[order], np.concatenate([starts[order][:1], reach[:-1]])))
    start, end = int(starts.min()), int(ends.max())

    def position(boundary: float | str) -> int:
        if isinstance(boundary, str):
            return panel.grid.first_position_from(pd.Timestamp(boundary))
        # Rounded first, since 0.7 * 90 is 62.99999999999999.
        steps = math.floor(round(boundary * covered[-1], 6))
        series = min(int(np.searchsorted(covered, steps, "right")), len(covered) - 1)
        return int(reach[series] - (covered[series] - steps))

    return Split(start=start, validation=position(params.validation_start), test=position(params.test_start), end=end)


def rolled(params: SplitParams, passed: pd.Timedelta) -> SplitParams:
    """Times move on as far as the data has, as fractions do by themselves."""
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
