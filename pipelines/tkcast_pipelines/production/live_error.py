"""The error of the forecasts that were really issued, from the forecast log."""

import contextlib
from functools import partial

import pandas as pd

from tkcast.data.observations import Observations
from tkcast.data.series.partitions import is_partitioned, sampled
from tkcast.forecasting.log import KEY, ForecastLog
from tkcast.forecasting.tables import absolute_errors, coverage
from tkcast_pipelines.tracking.snapshot import RegistrySnapshot
from tkcast_pipelines.workspace.batches import batch_metadata
from tkcast_pipelines.workspace.data_files import data_files
from tkcast_pipelines.workspace.layout import Workspace


def read_log(workspace: Workspace, registry: RegistrySnapshot, rows: Observations, since: int | None) -> pd.DataFrame:
    """Read the whole log or, from position `since` on, what the live error needs: of a large table, a few series."""
    few = since is not None and is_partitioned(rows.recorded)
    panel = (rows.viewed(partial(sampled, fewest=True)) if few else rows).trusted
    with contextlib.closing(ForecastLog(registry.name, workspace.forecast_log)) as log:
        return log.scored(panel, since, others=not few)


def scorable_forecasts(workspace: Workspace, logged: pd.DataFrame, registry: RegistrySnapshot) -> pd.DataFrame:
    """Select the logged forecasts that count towards live error, of those that have an actual value.

    Where forecasts are submitted, only those count; otherwise the champions' own do. A row for a time that its model
    had already seen is no forecast.
    """
    if logged["deadline"].notna().any():
        return logged[logged["submitted"]].dropna(subset="actual")
    champions = logged["version"].isin({registry.champion, *(decision.champion for decision in registry.decisions)})
    lead = registry.load(registry.champion or 0).deployed.params.window.lead
    logged = logged[champions & (logged["step"] <= lead)].dropna(subset="actual")
    unseen = {version: registry.unseen_from(int(version)) for version in logged["version"].unique()}
    logged = logged[[time >= unseen[v] for time, v in zip(logged["time"], logged["version"], strict=True)] or slice(0)]
    # Of several from one origin the last counts, since a plan follows its what-ifs; but not one made in hindsight.
    return logged[~_made_in_hindsight(workspace, logged)].drop_duplicates(KEY, keep="last")


def _made_in_hindsight(workspace: Workspace, logged: pd.DataFrame) -> pd.Series:
    """Flag the forecasts, from brought rows or for a given day, that were issued after the data reached their time."""
    known, issued = pd.Series(False, logged.index), pd.to_datetime(logged["issued"], format="ISO8601", utc=True)
    written = pd.Timestamp(max(path.stat().st_ctime_ns for path in data_files(workspace.raw)), tz="UTC")
    # The files in data/raw may have been replaced too. They hold what the first batch after that did not add.
    in_files = pd.Series(True, logged.index)
    for note in reversed(batch_metadata(workspace).values()) if len(logged) else []:
        end = pd.Timestamp(note.end)
        if (end.tz is None) != (logged["time"].dt.tz is None) or end < logged["time"].min():
            break
        known |= (issued > note.arrival.time) & (logged["time"] <= end)
        if note.arrival.time > written:
            in_files = logged["time"] <= pd.Timestamp(note.end_before)
    known |= in_files & (issued > written)
    # The workspace's own forecast is from the end of its data, even while a newer file waits in the inbox.
    return known & (logged["brought"] | logged["fallback"].notna())


def live_error(scored: pd.DataFrame) -> dict[str, dict[str, float]]:
    return {
        str(target): {"mae": float(absolute_errors(own).mean()), "coverage": coverage(own), "values": len(own)}
        for target, own in scored.groupby("target", sort=False)
    }
