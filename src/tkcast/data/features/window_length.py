"""How far a forecast looks back, and whether the training rows are enough for that."""

import math

from tkcast.config.params import Params
from tkcast.data.features.earlier_times import steps_a_year
from tkcast.data.series.panel import Panel
from tkcast.data.time_grid.grid import DAY
from tkcast.errors import InputError

# The default look-back: in cycles, so a week of hours; then in steps at most, without a cycle, and at least.
CYCLES, LONGEST, WITHOUT_CYCLE, SHORTEST = 7, 720, 96, 4
# The default history: in weeks and years, then in steps at least and at most.
WEEKS, YEARS, SHORTEST_HISTORY, LONGEST_HISTORY = 4, 1.25, 120, 10_000
PRETRAINED_HISTORY = 8192
# Training needs this many steps beyond the gap.
FEWEST_ROWS = 4


def choose_history(training: Panel, params: Params, lookback: int) -> int:
    """Return the given history or choose one: eight cycles, four weeks, and for days or longer well over a year."""
    grid = training.grid
    year = steps_a_year(training) if grid.step >= DAY else 0
    cycles = [count * period for count, period in zip((CYCLES + 1, WEEKS), grid.periods, strict=False)]
    wanted = [*cycles, int(YEARS * year), 2 * lookback, PRETRAINED_HISTORY * bool(params.ensemble.pretrained)]
    return params.window.history or min(max(*wanted, SHORTEST_HISTORY), LONGEST_HISTORY)


def choose_lookback(training: Panel, params: Params) -> int:
    """Return the given look-back or choose one, and refuse too few training rows.

    It is seven cycles or two horizons, or a third of the training rows if that is less; a horizon if they allow it.
    """
    window = params.window
    starts, ends = training.observed_span
    rows = int((ends - starts).max(initial=0))
    if rows < (needed := window.gap + FEWEST_ROWS):
        share = params.split.validation_start
        in_all = f", so {math.ceil(needed / share):,} in all" if isinstance(share, float) else ""
        raise InputError(
            f"too few rows: the training part has {rows:,} steps of {training.columns.target[0]!r}, and needs "
            f"{needed:,}{in_all}. Add rows{', or lower window.gap' * bool(window.gap)}."
        )
    if window.lookback:
        return window.lookback
    cycle = next(iter(training.grid.periods), None)
    wanted = max(CYCLES * cycle if cycle else WITHOUT_CYCLE, 2 * window.horizon)
    lookback = min(wanted, LONGEST, (rows - window.lead) // 3)
    if cycle and lookback > cycle:
        lookback -= lookback % cycle
    # Short series are padded, but weights on lags that hardly any window has would stay untrained.
    return max(lookback, min(window.horizon, LONGEST, 2 * rows // 3), SHORTEST)
