"""Rows that their forecasts missed by far more than usual, for a moment or for a while.

Each row is forecast from origins at several backward offsets. The look-backs are cleaned, so that a spike casts no
echo, and the errors are against the values as recorded.
"""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tkcast.data.new_rows import with_targets
from tkcast.data.panel import Panel
from tkcast.errors import InputError
from tkcast.model.fitted import FittedModel, in_chunks

OFFSETS, MOST_WINDOWS = 4, 400_000
# Added to a target's median error, in its own spread, so that one that is nearly always exact does not decide alone.
LEAST_SCALE, LEAST_USUAL = 0.5, 0.02
LONGEST_WHILE, WHILES_IN_DATA = 25, 20
FEWEST_USUAL_ROWS = 30
# A threshold lies this many times the distance from the 90th to the 99th percentile beyond the latter. It is at
# least the second figure, in 90th percentiles of a row's error.
MOMENT, WHILE = (2.5, 2.0), (2.0, 0.8)
CAUSE_SHARE, MOST_CAUSES = 0.3, 5


@dataclass(frozen=True)
class _Misses:
    panel: Panel
    errors: np.ndarray
    """[row, target]: the mean absolute error over the offsets, in the target's spread. NaN where there is none."""
    usual: np.ndarray
    """Which rows show what errors are usual."""


def find_anomalies(
    model: FittedModel, panel: Panel, reference: Panel | None = None, threshold: float = 1.0
) -> pd.DataFrame:
    """A row for each one scored. What is usual is learned before the test part, from `reference` if it is given."""
    if not threshold > 0:
        raise InputError(f"the threshold cannot be {threshold}. Give a score above 0; the default is 1.")
    own = _misses(model, panel)
    others = [] if reference is None else [_misses(model, reference.before(model.split.test))]
    parts = [own, *others]
    names = np.concatenate([np.array(part.panel.series)[part.panel.series_of_row] for part in parts])
    series, errors = pd.factorize(names)[0], np.concatenate([part.errors for part in parts])
    usual = np.concatenate([own.usual & (not others), *(part.usual for part in others)])
    # A series with too few earlier rows is judged against itself.
    usual |= (np.bincount(series, usual)[series] < FEWEST_USUAL_ROWS) & ~np.isnan(errors).all(axis=1)
    shares = errors / (_by_series(errors, series, usual, 0.5) + LEAST_SCALE)
    size = pd.DataFrame(shares).mean(axis=1).to_numpy()[:, None]
    size = (size / np.maximum(_by_series(size, series, usual, 0.9), LEAST_USUAL))[:, 0]
    length = min(LONGEST_WHILE, (model.split.test - model.split.start) // WHILES_IN_DATA // 2 * 2 + 1)
    moment = _threshold(size[usual], *MOMENT)
    # Capped and averaged as roots, so that one spike does not flag the rows around it.
    runs = pd.Series(np.sqrt(np.minimum(size, moment))).groupby(np.cumsum(np.diff(series, prepend=-1) != 0))
    lasting = runs.rolling(length, length // 2 + 1, center=True).mean().to_numpy() ** 2
    score = np.fmax(size / moment, lasting / _threshold(lasting[usual], *WHILE))
    rows = np.flatnonzero(~np.isnan(own.errors).all(axis=1))
    return _table(own.panel, rows, score[rows], np.nan_to_num(shares[rows]), score[rows] >= threshold, length // 2 + 1)


def events_of(anomalies: pd.DataFrame) -> pd.DataFrame:
    """A row for each event, the highest score first."""
    columns = {"start": ("time", "min"), "end": ("time", "max"), "score": ("score", "max")}
    named = {name: (name, "first") for name in ("series", "event_targets")}
    events = anomalies.dropna(subset="event").groupby("event").agg(**named, **columns, rows=("flag", "sum"))
    return events.sort_values("score", ascending=False, kind="stable").reset_index()


def _misses(model: FittedModel, panel: Panel) -> _Misses:
    panel = with_targets(panel)[0]
    windows = model.windows(panel, panel.observed_span[1])
    panel, count = windows.panel, windows.sizes.targets
    first, end = (bound[panel.series_of_row] for bound in panel.observed_span)
    age = panel.positions - first - (windows.lookback - 1) // 2
    candidates = (age >= 0) & (panel.positions + windows.gap + 1 < end)
    if not candidates.any():
        raise InputError(f"too few rows: a score needs {(windows.lookback + 1) // 2 + windows.gap} steps before it.")
    stride = min(max(windows.horizon // OFFSETS, candidates.sum() * count // MOST_WINDOWS, 1), windows.horizon)
    total, weight = np.zeros((2, *panel.targets.shape))
    for origins, targets in in_chunks(np.flatnonzero(candidates & (age % stride == 0)), windows):
        cells = windows.forecast_rows(origins), targets[:, None]
        # After a long gap there is nothing to forecast from. From the very row of a spike, it is not yet repaired.
        trust = (windows.share_missing(origins, targets) < 1) * np.where(windows.at_spike(origins, targets), 1e-6, 1)
        np.add.at(total, cells, np.abs(model.forecast(windows, origins, targets) - panel.targets[cells]) * trust)
        np.add.at(weight, cells, np.broadcast_to(trust, cells[0].shape))
    errors = total / np.where(weight > 0, weight, np.nan) / windows.scaler.unit[panel.series_of_row]
    return _Misses(panel, errors, ~np.isnan(errors).all(axis=1) & (panel.positions < model.split.test))


def _by_series(values: np.ndarray, series: np.ndarray, usual: np.ndarray, level: float) -> np.ndarray:
    """For each row, that quantile of its series' usual rows."""
    return pd.DataFrame(values[usual]).groupby(series[usual]).quantile(level).reindex(series).fillna(0).to_numpy()


def _threshold(sizes: np.ndarray, reach: float, least: float) -> float:
    """The tail is taken to fall exponentially, from percentiles that a few anomalies among the rows cannot move."""
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        high, highest = np.nanquantile(sizes, (0.9, 0.99))
    return float(np.fmax(highest + reach * (highest - high), least))


def _table(
    panel: Panel, rows: np.ndarray, score: np.ndarray, shares: np.ndarray, flag: np.ndarray, reach: int
) -> pd.DataFrame:
    """Flags within `reach` steps of each other are one event."""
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
