"""Where each series is forecast from. Live series share an origin; unrelated ones that end apart keep their own."""

import logging

import numpy as np
import pandas as pd

from tkcast.config.params import WindowParams
from tkcast.data.series.panel import Panel
from tkcast.data.time_grid.grid import DAY
from tkcast.errors import InputError, listing

log = logging.getLogger(__name__)

# In days: how far the series of one feed may trail each other.
USUAL_LAG = 2
# A position beyond any real one.
NEVER = 2**62


def choose_origins(
    history: Panel, plan: Panel | None, window: WindowParams, *, related: bool, apart: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return each series' origin, and whether it is forecast at all. `plan` holds the future rows, if any are given.

    If `apart`, every series keeps its own origin.
    """
    last_value, last_row = history.end - 1, history.first + history.lengths - 1
    patience, latest = max(window.lookback or 0, window.horizon), last_value.max()
    is_live = last_row >= latest - patience
    lag = min(window.horizon, USUAL_LAG * history.grid.steps_a_day) if history.grid.step <= DAY else 0
    apart = apart or (not related and np.mean(last_row >= latest - lag) < 0.5)
    origins = np.where(is_live & (not apart), latest, last_value)
    keep, is_planned = is_live | (not related), np.zeros(len(origins), bool)
    if plan is not None:
        first, last = _planned_span(history, plan)
        # Rows that begin long after the history are another forecast's, or mistyped.
        is_planned = first <= (last_row if apart else np.maximum(last_row, latest)) + patience + window.lead
        is_planned &= is_live | (plan.columns.series is not None)
        if not is_planned.any() and (first < NEVER).any():
            raise InputError(
                f"begins at {history.grid.label(first.min())}, too long after the history's end at "
                f"{history.grid.label(latest)}. Check its names and times, or give newer history."
            )
        own = np.maximum(last_value, first - window.gap - 1)
        common = max(latest, own[is_planned & is_live].min()) if (is_planned & is_live).any() else latest
        # A series follows the others, unless its own future rows end earlier or lie wholly beyond theirs.
        shared = np.maximum(
            np.where(first > common + window.lead, own, np.minimum(own, common)), np.minimum(common, last - window.lead)
        )
        origins = np.where(is_planned, own if apart else shared, np.where(origins == latest, common, origins))
        keep |= is_planned
    if not keep.all():
        log.warning("No forecast for series that ended early: %s.", listing(history.only(~keep).series))
    if (earlier := keep & ~is_planned & (origins < latest)).any():
        log.warning(
            "Series %s end before the others, and are forecast from their own ends.",
            listing(history.only(earlier).series),
        )
    if (late := keep & (origins > last_value)).any():
        where = f" of series {listing(history.only(late).series)}" if history.columns.series else ""
        log.warning(
            "The values%s end up to %d steps before the origin, %s. The band is wider for that.",
            where,
            (origins - last_value)[late].max(),
            history.grid.label(origins[late].max()),
        )
    return origins, keep


def _planned_span(history: Panel, plan: Panel) -> tuple[np.ndarray, np.ndarray]:
    """Find the first and the last future position after each series' last value. The first is NEVER if it has none."""
    place = pd.Index(plan.series).get_indexer(history.series) if plan.columns.series else np.zeros_like(history.first)
    first, last = np.maximum(plan.first[place], history.end), (plan.first + plan.lengths - 1)[place]
    return np.where((place >= 0) & (last >= first), first, NEVER), last
