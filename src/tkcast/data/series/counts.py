"""Which targets are counts or sums of sales. Their users add forecasts up, so those must be means."""

import numpy as np

from tkcast.config.params import IntervalParams
from tkcast.data.series.panel import Panel

# Whole numbers are counts if this share of them is this small. A meter in whole megawatts never comes so near 0.
SMALL_SHARE, SMALL = 0.02, 10


def whole_targets(panel: Panel) -> list[str]:
    """List the targets whose values are all whole numbers."""
    columns = zip(panel.columns.target, panel.targets.T, strict=True)
    return [name for name, values in columns if not (values > np.floor(values)).any()]


def summed_targets(panel: Panel) -> list[str]:
    if panel.holds_transactions:
        return panel.columns.target
    values = (panel.values[name].dropna() for name in whole_targets(panel))
    return [str(own.name) for own in values if own.min() >= 0 and np.mean(own <= SMALL) >= SMALL_SHARE]


def mean_targets(params: IntervalParams, targets: list[str], summed: list[str]) -> list[str]:
    """List the targets whose `forecast` is the mean: the `summed` ones, unless `intervals.point` says otherwise."""
    return {"mean": targets, "median": [], None: summed}[params.point]
