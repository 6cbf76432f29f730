"""Rows that share a grid step, made one: repeats and finer readings by their mean, or targets by their sum."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tkcast.config.params import DataParams
from tkcast.data.reading.table import ISSUED, SERIES, TIME
from tkcast.data.time_grid.grid import DAY, TimeGrid

READING = "<reading>"
# The share of its readings that a step needs to count as whole; less for daily rows, which may skip weekends.
COVERED_SHARE, OPEN_SHARE = 0.9, 0.7
# Rows that repeat a time more often than this are events.
MOST_REPEATS = 0.1
# The quantiles that stand for an early last event of a step, and a late first one.
EARLY_QUANTILE, LATE_QUANTILE = 0.05, 0.95


@dataclass(frozen=True)
class Placed:
    """Rows as recorded, with their series, time and grid position."""

    series: np.ndarray
    times: pd.DatetimeIndex
    positions: np.ndarray

    def repeats(self) -> np.ndarray:
        """Mark the rows whose series and time an earlier row has too."""
        return pd.DataFrame({"series": self.series, "time": self.times}).duplicated().to_numpy()


def are_events(placed: Placed, grid: TimeGrid) -> bool:
    """Tell whether rows come when something happens, rather than at a steady rate that fills each step."""
    if not grid.resamples or placed.repeats().mean() > MOST_REPEATS:
        return True
    counts = pd.DataFrame({"series": placed.series, "position": placed.positions}).value_counts()
    expected = _readings_in(counts.index.get_level_values("position").to_numpy(), grid)
    return bool(np.median(counts / expected) < COVERED_SHARE)


def merge_rows(values: pd.DataFrame, placed: Placed, grid: TimeGrid, columns: DataParams) -> pd.DataFrame:
    """Merge the rows that share a step into one. The index of `values` is each one's row on the grid."""
    targets, adding = columns.target, columns.adds_rows
    if values.index.is_unique and not grid.resamples:
        return values
    repeated = values.index.duplicated(keep=False)
    rules = {name: "mean" if column.dtype == "float64" else "last" for name, column in values.items()}
    shared = values[repeated].groupby(level=0).agg(rules) if rules else values[repeated].groupby(level=0).first()
    merged = pd.concat([values[~repeated], shared]).sort_index()
    if not targets or not (grid.resamples or grid.events):
        return merged
    steps = pd.DataFrame({"series": placed.series, "position": placed.positions}, values.index).groupby(level=0).first()
    counts = values[targets].groupby(level=0).count()
    if grid.events:
        merged[targets] = values[targets].groupby(level=0).sum(min_count=1)
        unfinished = _partly_traded(placed, values[targets].notna().any(axis=1).to_numpy(), grid)
        merged.loc[steps["position"].isin(unfinished), targets] = np.nan
        return merged
    if adding:
        # From the mean, so that a repeated row is not counted twice, nor a stray blank as nothing.
        due = _readings_in(steps["position"].to_numpy(), grid)[:, None]
        # A day without a row may be a day of rest, where an hour without one is a fault of the meter.
        rows = pd.Series(~placed.repeats(), values.index).groupby(level=0).sum().to_numpy()[:, None]
        counted, share = (due, COVERED_SHARE) if grid.recorded_step < DAY else (rows, OPEN_SHARE)
        merged[targets] = (merged[targets] * counted).where(counts >= share * due)
    merged.loc[_partly_read(counts.max(axis=1), steps["series"]), targets] = np.nan
    return merged


def merge_versions(versions: pd.DataFrame, final: pd.DataFrame, columns: DataParams) -> pd.DataFrame:
    """Build versions of whole steps from those of their rows. TIME is each row's step, and READING its own time."""
    step, parts = [SERIES, TIME], []
    for name in versions.columns.drop([*step, READING, ISSUED]).intersection([*columns.target, *columns.covariates]):
        own = versions.loc[versions[name].notna(), [*step, READING, ISSUED, name]]
        if name in columns.known or own[name].dtype != "float64":
            # A forecast is issued for whole steps at once.
            rule = "mean" if own[name].dtype == "float64" else "last"
            parts.append(own.groupby([*step, ISSUED], sort=False, dropna=False, as_index=False)[name].agg(rule))
        elif len(own):
            parts.append(_running_versions(own, final, name, adding=columns.adds_rows and name in columns.target))
    return pd.concat(parts, ignore_index=True) if parts else versions[:0]


def _running_versions(versions: pd.DataFrame, final: pd.DataFrame, name: str, *, adding: bool) -> pd.DataFrame:
    """Compute a step's value after each arrival, from its readings' latest versions, once nearly all have come."""
    step, reading = [SERIES, TIME], [SERIES, TIME, READING]
    others = final.loc[final[name].notna(), [*reading, name]].merge(versions[step].drop_duplicates())
    others = others[~pd.MultiIndex.from_frame(others[reading]).isin(pd.MultiIndex.from_frame(versions[reading]))]
    rows = pd.concat([versions, others]).groupby([*reading, ISSUED], dropna=False, as_index=False)[name]
    rows = rows.agg("sum" if adding else "mean").sort_values(ISSUED, na_position="first", kind="stable")
    before = rows.groupby(reading)[name].shift()
    changes = rows[step].assign(total=rows[name] - before.fillna(0), count=before.isna()).groupby(step)
    total, count = changes["total"].cumsum(), changes["count"].cumsum()
    rows[name] = (total if adding else total / count).where(count >= COVERED_SHARE * changes["count"].transform("sum"))
    rows = rows.drop_duplicates([*step, ISSUED], keep="last")
    return rows.drop(columns=READING)


def _readings_in(positions: np.ndarray, grid: TimeGrid) -> np.ndarray:
    return np.maximum(np.round(grid.durations(positions) / grid.recorded_step), 1)


def _partly_read(counts: pd.Series, series: pd.Series) -> pd.Index:
    """Find each series' first and last step, if less covered than the others: a morning is not that day's mean."""
    counts = counts[counts > 0]
    by_series = counts.groupby(series)
    usual = by_series.transform("median")
    ends = by_series.head(1).index.union(by_series.tail(1).index)
    return ends[counts[ends] < COVERED_SHARE * usual[ends]]


def _partly_traded(placed: Placed, has_target: np.ndarray, grid: TimeGrid) -> list[int]:
    """Find the table's first or last step, if its events begin later or end earlier than nearly every other's."""
    positions = placed.positions[has_target]
    if not len(positions):
        return []
    within = pd.Series((placed.times[has_target] - grid.times(positions)).as_unit("us").asi8 / grid.step)
    earliest, latest = within.groupby(positions).min(), within.groupby(positions).max()
    late_start = earliest.iloc[0] > earliest[1:].quantile(LATE_QUANTILE) + 1 - COVERED_SHARE
    early_end = latest.iloc[-1] < latest[:-1].quantile(EARLY_QUANTILE) - 1 + COVERED_SHARE
    return [*[positions.min()] * int(late_start), *[positions.max()] * int(early_end)]
