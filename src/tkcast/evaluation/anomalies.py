"""Rows that their forecasts missed by far more than usual, for a moment or for a while.

Each row is forecast from origins at several backward offsets, and the errors are against the values as recorded.
"""

import warnings
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from tkcast.data.reading.packing import plain_text
from tkcast.data.series.panel import Panel
from tkcast.data.series.split import bounds
from tkcast.data.time_grid.grid import HOUR
from tkcast.errors import InputError
from tkcast.evaluation.hindcasts import Hindcasts, laid_over
from tkcast.forecasting.rolling import NothingToScore, rolled_partitions
from tkcast.models.fitted import FittedModel

# Added to a target's median error, in its own spread, so that one that is nearly always exact does not decide alone.
LEAST_SCALE, LEAST_USUAL = 0.5, 0.02
# A lasting change shows in the mean over this many rows, or fewer if the data would not hold that many such spans.
LONGEST_WHILE, WHILES_IN_DATA = 25, 20
# A series with fewer rows before the test part learns what is usual from all of its rows.
FEWEST_USUAL_ROWS = 30
# In 90th percentiles of a row's error.
GROSS_ERROR, MOST_GROSS_SHARE = 8, 0.03
# A threshold lies this many times the distance from the 90th to the 99th percentile beyond the latter. It is at
# least the second figure, in 90th percentiles of a row's error.
MOMENT, WHILE = (2.5, 2.0), (2.0, 0.8)
# A target is named as a cause if its error is this share of the worst one's.
CAUSE_SHARE, MOST_CAUSES = 0.3, 5
# The quantiles of the usual errors from which their tail is extended.
HIGH, HIGHEST = 0.9, 0.99


@dataclass(frozen=True)
class _Scored:
    shares: np.ndarray
    """[row, target]: each one's error in its own usual ones."""
    moment: np.ndarray
    lasting: np.ndarray
    """Both over their thresholds."""


def find_anomalies(
    model: FittedModel, panel: Panel, reference: Panel | None = None, threshold: float = 1.0
) -> pd.DataFrame:
    """Score each row. What is usual is learned before the test part, and `reference` has rows around these."""
    if not threshold > 0:
        raise InputError(f"the threshold cannot be {threshold}. Give a score above 0; the default is 1.")
    jobs = (
        (own, rows, reference and _alike(reference, rows), threshold, len(rows.values) / len(panel.values))
        for _, own, rows in model.for_partitions(panel)
    )
    tables, events = [], 0
    for table in rolled_partitions(_anomalies, jobs):
        tables.append(table.assign(event=table["event"] + events))
        events += table["event"].nunique()
    return pd.concat(tables, ignore_index=True)


def _alike(reference: Panel, panel: Panel) -> Panel:
    keep = pd.Index(reference.series).isin(panel.series)
    kept = reference.only(keep | (np.arange(len(keep)) == 0))
    return replace(kept, values=plain_text(kept.values))


def _anomalies(
    model: FittedModel, panel: Panel, reference: Panel | None, threshold: float, share: float
) -> pd.DataFrame:
    """Score one partition, which has that `share` of the rows."""
    if not (panel.end > panel.start).any():
        raise NothingToScore("has no target values.")
    hindcasts = Hindcasts(model, panel if reference is None else laid_over(reference, panel), share)
    longest = LONGEST_WHILE if panel.grid.step >= HOUR else 2 * LONGEST_WHILE - 1
    length = min(longest, (model.split.test - model.split.start) // WHILES_IN_DATA // 2 * 2 + 1)
    test = bounds(model.split.test_part, hindcasts.panel)[0]
    found, whole = _scored(hindcasts, test, length), hindcasts.panel
    # A glitch in a look-back spoils the forecasts after it, which would be flagged as well.
    if (glitches := _glitches(found)).any():
        hindcasts.hide(glitches)
        found = _scored(hindcasts, test, length)
    place, score = (
        pd.Index(panel.series).get_indexer(whole.series)[whole.series_of_row],
        np.fmax(found.moment, found.lasting),
    )
    age = whole.positions - panel.first[place]
    rows = np.flatnonzero(~np.isnan(found.moment) & (age >= 0) & (age < panel.lengths[place]))
    if not len(rows):
        raise NothingToScore("has no row with enough values before it to be scored. Give earlier rows too.")
    return _table(
        whole, rows, score[rows], np.nan_to_num(found.shares[rows]), score[rows] >= threshold, length // 2 + 1
    )


def events_of(anomalies: pd.DataFrame) -> pd.DataFrame:
    """List the events, the highest score first."""
    columns = {"start": ("time", "min"), "end": ("time", "max"), "score": ("score", "max")}
    named = {name: (name, "first") for name in ("series", "event_targets")}
    events = anomalies.dropna(subset="event").groupby("event").agg(**named, **columns, rows=("flag", "sum"))
    return events.sort_values("score", ascending=False, kind="stable").reset_index()


def _scored(hindcasts: Hindcasts, test: np.ndarray, length: int) -> _Scored:
    errors, series = hindcasts.errors(), hindcasts.panel.series_of_row
    scored = ~np.isnan(errors).all(axis=1)
    usual = scored & (hindcasts.panel.positions < test[series])
    # A series with too few earlier rows is judged against itself.
    usual |= scored & (np.bincount(series, usual)[series] < FEWEST_USUAL_ROWS)
    shares = errors / (_by_series(errors, series, usual, 0.5) + LEAST_SCALE)
    size = pd.DataFrame(shares).mean(axis=1).to_numpy()[:, None]
    size = (size / np.maximum(_by_series(size, series, usual, HIGH), LEAST_USUAL))[:, 0]
    # A few gross errors among the usual rows are anomalies themselves, and must not raise the thresholds.
    if (gross := usual & (size > GROSS_ERROR)).sum() <= max(MOST_GROSS_SHARE * usual.sum(), 2):
        usual &= ~gross
    moment = _threshold(size[usual], *MOMENT)
    # Capped and averaged as roots, so that one spike does not flag the rows around it.
    roots = pd.Series(np.sqrt(np.minimum(size, moment))).groupby(series)
    lasting = roots.rolling(length, length // 2 + 1, center=True).mean().to_numpy() ** 2
    return _Scored(shares, size / moment, lasting / _threshold(lasting[usual], *WHILE))


def _glitches(found: _Scored) -> np.ndarray:
    """Mark [row, target] the worst values near the start of each run of flags. The lesser ones may be their echo."""
    flagged = found.moment >= 1
    runs = pd.Series(np.where(flagged, found.moment, 0)).groupby(np.cumsum(np.diff(flagged, prepend=False)))
    worst = flagged & (2 * found.moment >= runs.transform("max")) & (runs.cumcount() < LONGEST_WHILE)
    shares = np.nan_to_num(found.shares)
    return worst.to_numpy()[:, None] & (shares >= CAUSE_SHARE * shares.max(axis=1, keepdims=True))


def _by_series(values: np.ndarray, series: np.ndarray, usual: np.ndarray, level: float) -> np.ndarray:
    """Give each row that quantile of its series' usual rows."""
    return pd.DataFrame(values[usual]).groupby(series[usual]).quantile(level).reindex(series).fillna(0).to_numpy()


def _threshold(sizes: np.ndarray, reach: float, least: float) -> float:
    """Extend the tail exponentially, from percentiles that a few anomalies among the rows cannot move."""
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        high, highest = np.nanquantile(sizes, (HIGH, HIGHEST))
    return float(np.fmax(highest + reach * (highest - high), least))


def _table(
    panel: Panel, rows: np.ndarray, score: np.ndarray, shares: np.ndarray, flag: np.ndarray, reach: int
) -> pd.DataFrame:
    """Build the table of scores. Flags within `reach` steps of each other are one event."""
    targets, flagged = pd.Index(panel.columns.target), rows[flag]
    begins = (np.diff(flagged, prepend=-reach - 1) > reach) | (np.diff(panel.series_of_row[flagged], prepend=-1) != 0)
    event = pd.Series(np.cumsum(begins), np.flatnonzero(flag), "Int64")
    blame = pd.DataFrame(shares[flag] ** 2, columns=targets).groupby(event.to_numpy()).sum()
    causes = {
        number: ", ".join(own[own >= CAUSE_SHARE * own.max()].nlargest(MOST_CAUSES).index)
        for number, own in blame.iterrows()
    }
    table = pd.DataFrame(
        {
            "time": panel.grid.times(panel.positions[rows]),
            "series": pd.Index(panel.series).take(panel.series_of_row[rows]),
            "score": score,
            "flag": flag,
            "target": targets.take(shares.argmax(axis=1)),
        }
    )
    return table.assign(event=event, event_targets=event.map(causes).astype("str"))
