"""A backtest in which the model is fitted again at several cutoffs, as it would be in production."""

import itertools
import logging
from dataclasses import replace

import numpy as np
import pandas as pd

from tkcast.config.params import Params
from tkcast.data.series.panel import Panel
from tkcast.data.series.partitions import is_partitioned
from tkcast.data.series.split import Part, bounds
from tkcast.errors import InputError
from tkcast.evaluation.backtest import backtest
from tkcast.forecasting.rolling import check_stride
from tkcast.forecasting.schedule import IssueSchedule
from tkcast.forecasting.totals import Summing
from tkcast.models.fit import fit_deployed
from tkcast.models.fitted import FittedModel
from tkcast.spreading import spread

log = logging.getLogger(__name__)
USUAL_CUTOFFS, MOST_CUTOFFS = 4, 100


def backtest_with_refits(
    model: FittedModel, panel: Panel, part: Part, stride: int, params: Params, summing: Summing, cutoffs: int
) -> pd.DataFrame:
    """Share the origins of `part` among `cutoffs` refits of the evaluated model, each on the rows before its first."""
    if not 1 <= cutoffs <= MOST_CUTOFFS:
        raise InputError(f"the number of cutoffs cannot be {cutoffs}. Give one from 1 to {MOST_CUTOFFS}.")
    check_stride(stride)
    window, (start, stop) = model.params.window, bounds(part, panel)
    summing.check(panel, window.horizon)
    # For each forecast, the steps from the part's start to its first, and to the one after its last.
    begins = np.arange(0, max(part.stop - part.start - window.horizon, 0) + 1, stride)
    ends = begins + window.horizon
    if window.issue_time:
        days = IssueSchedule.of(panel.grid, window, range(part.start, part.stop)).days
        days = days[:: max(stride // panel.grid.steps_a_day, 1)]
        begins, ends = (days[edge].to_numpy() - part.start for edge in ("start", "stop"))
    if not len(begins):
        raise InputError(f"has no whole day to score from {panel.grid.time(part.start)} on. Add rows.")
    jobs = []
    for own in np.array_split(np.arange(len(begins)), min(cutoffs, len(begins))):
        # A forecast that begins at the cutoff is made before the gap, and the model may know no more.
        first = np.minimum(start + begins[own[0]], stop)
        until = np.minimum(first - window.gap, days.index[own[0]] + 1) if window.issue_time else first - window.gap
        last = np.minimum(start + ends[own[-1]], stop)
        spans = {
            name: (int(a), int(b)) for name, a, b in zip(panel.series, first, last, strict=True) if name in part.own
        }
        jobs.append((model, panel, until, Part(int(first.max()), int(last.max()), spans), stride, params, summing))
    # The folds of a large panel take turns, since each spreads its partitions.
    tables = (itertools.starmap if is_partitioned(panel) else spread)(_fold, jobs)
    return pd.concat([table.assign(cutoff=number) for number, table in enumerate(tables, 1)], ignore_index=True)


def _fold(
    model: FittedModel, panel: Panel, until: np.ndarray, part: Part, stride: int, params: Params, summing: Summing
) -> pd.DataFrame:
    log.info("Refitting on the rows before %s.", panel.grid.label(until.max()))
    return backtest(_refitted(model, panel, until), panel, part, stride, params, summing)


def _refitted(model: FittedModel, panel: Panel, until: np.ndarray) -> FittedModel:
    split, ends = model.split, dict(zip(panel.series, until.tolist(), strict=True))
    own = {name: (*parts[:2], ends.get(name, parts[2])) for name, parts in split.own.items()}
    split = split.model_copy(update={"end": int(until.max()), "own": own})
    return fit_deployed(panel.before(until), replace(model, split=split))
