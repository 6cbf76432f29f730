"""How far a forecast looks back, and whether the training rows are enough for that."""

import math

from tkcast.config.params import Params
from tkcast.data.panel import Panel
from tkcast.errors import InputError

CYCLES, LONGEST, WITHOUT_CYCLE, SHORTEST = 7, 720, 96, 4


def choose_lookback(training: Panel, params: Params) -> int:
    """Seven cycles or two horizons, but no more than a third of the training rows."""
    window = params.window
    starts, ends = training.observed_span
    rows = int((ends - starts).max(initial=0))
    needed = (window.lookback or _shortest(window.horizon)) + window.lead
    if rows < needed:
        share = params.split.validation_start
        in_all = f", so {math.ceil(needed / share):,} in all" if isinstance(share, float) else ""
        raise InputError(
            f"too few rows: the training part has {rows:,} steps of {training.columns.target[0]!r}, and one "
            f"window needs {needed:,} (look-back {needed - window.lead}, gap {window.gap}, horizon "
            f"{window.horizon}){in_all}. Add rows, or lower window.horizon or window.lookback."
        )
    if window.lookback:
        return window.lookback
    cycle = next(iter(training.grid.periods), None)
    wanted = max(CYCLES * cycle if cycle else WITHOUT_CYCLE, 2 * window.horizon)
    lookback = min(wanted, LONGEST, (rows - window.lead) // 3)
    if cycle and lookback > cycle:
        lookback -= lookback % cycle
    return max(lookback, _shortest(window.horizon))


def _shortest(horizon: int) -> int:
    return min(max(horizon, SHORTEST), LONGEST)
