"""Whether series that end at different times move together, so that one's past could give away another's future."""

import numpy as np

from tkcast.data.series.panel import Panel
from tkcast.data.series.partitions import partitions

# A correlation of changes counts from this size on, and from this many standard errors.
LEAST_CORRELATION, STANDARD_ERRORS = 0.2, 3
# The table is related if this share of the series that end early follow the others.
SHARE_OF_SERIES = 0.5
# Changes are clipped at this many standard deviations, so that one outlier cannot make a correlation.
WILDEST = 3
# A cycle is differenced out only if the median series holds this many of it.
FEWEST_CYCLES = 3


def are_related(panel: Panel) -> bool:
    """Tell whether the series move together. Those that all end together are taken to."""
    starts, ends = panel.observed_span
    early = (ends > starts) & (ends < ends.max())
    return not early.any() or bool(follow_later_ones(panel)[early].mean() >= SHARE_OF_SERIES)


def follow_later_ones(panel: Panel) -> np.ndarray:
    """Mark the series whose changes go with the mean of the series that end after them, at the same times."""
    changes = np.concatenate([_changes(own) for _, own in partitions(panel)])
    times = panel.first - panel.first.min()
    total, count = np.zeros((2, (times + panel.lengths).max()))
    ends, follows = panel.end, np.zeros(len(panel.series), bool)
    order = np.argsort(-ends, kind="stable")

    def changes_of(series: int) -> tuple[np.ndarray, np.ndarray]:
        own = changes[panel.first_rows[series] :][: panel.lengths[series]]
        return own[(ages := np.flatnonzero(~np.isnan(own)))], times[series] + ages

    for group in np.split(order, np.flatnonzero(np.diff(ends[order])) + 1):
        for series in group if count.any() else ():
            own, when = changes_of(series)
            own, when = own[count[when] > 0], when[count[when] > 0]
            follows[series] = _are_correlated(own, total[when] / count[when])
        for own, when in map(changes_of, group):
            total[when] += own
            count[when] += 1
    return follows


def _changes(panel: Panel) -> np.ndarray:
    changes = panel.targets[:, :1]
    # A cycle is in any two series, whatever their dates.
    cycles = [period for period in panel.grid.periods if FEWEST_CYCLES * period <= np.median(panel.lengths)]
    for lag in (1, *cycles[-1:]):
        changes = changes - panel.shifted(changes, lag)
    spread = panel.by_series(changes).std().to_numpy()[panel.series_of_row]
    return (changes / np.where(spread > 0, spread, np.nan)).clip(-WILDEST, WILDEST)[:, 0]


def _are_correlated(first: np.ndarray, second: np.ndarray) -> bool:
    # Differencing makes neighbours alike, which doubles the variance of a correlation.
    least = max(LEAST_CORRELATION, STANDARD_ERRORS * np.sqrt(2 / max(len(first), 1)))
    return bool(first @ second > least * np.sqrt((first @ first) * (second @ second)))
