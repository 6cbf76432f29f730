"""What `tkcast status` reports. It takes no lock and changes nothing."""

import contextlib
from dataclasses import asdict
from typing import Any

import pandas as pd

from tkcast.data.quality.faults import list_faults
from tkcast.data.series.panel import Panel
from tkcast.errors import blaming
from tkcast.forecasting.log import KEY, ForecastLog
from tkcast.forecasting.tables import absolute_errors, coverage
from tkcast.upkeep.loop import Loop
from tkcast_pipelines.production.upkeep import champions_live_data, registry_with_champion
from tkcast_pipelines.tracking.registry import MlflowRegistry
from tkcast_pipelines.workspace.batches import batch_paths, read_metadata
from tkcast_pipelines.workspace.layout import Workspace
from tkcast_pipelines.workspace.raw import data_files, raw_source

LIVE_WEEKS = 4  # whole weeks, so that each weekday counts alike in the live error
LAST_FEW = 8  # decisions and files set aside, so that the status fits a screen


def gather_status(workspace: Workspace, *, whole_log: bool) -> tuple[dict[str, Any], pd.DataFrame]:
    """Return the facts of the status, and the forecast log with its actual values."""
    reasons = sorted(workspace.set_aside.glob("*.reason.txt"), key=lambda path: path.stat().st_mtime)[-LAST_FEW:]
    set_aside = [{"file": p.name.removesuffix(".reason.txt"), "reason": p.read_text("utf-8").strip()} for p in reasons]
    facts: dict[str, Any] = dict.fromkeys(["champion", "shadow", "rows_until", "drift"])
    facts |= {"live_error": {}, "untrusted": [], "decisions": [], "set_aside": set_aside}
    registry = registry_with_champion(workspace)
    if not registry or not registry.champion:
        return facts, pd.DataFrame()
    data, model = champions_live_data(workspace, registry), registry.load(registry.champion).deployed
    with blaming(raw_source(workspace)):
        drift, panel, end = Loop(registry).drift(data), data.recorded(model), data.end(model)
    since = end - LIVE_WEEKS * data.cadence(model).week - model.params.window.lead
    # Unrelated series each have their own last weeks.
    behind = (end - panel.end).clip(0, end - panel.first) * (not model.split.related)
    own_since = pd.Series(panel.grid.times(since - behind), panel.series)
    logged = read_log(workspace, registry, data.trusted(model), None if whole_log else since - int(behind.max()))
    is_recent = logged["origin"].array >= own_since.reindex(logged["series"]).array
    scored = scorable_forecasts(workspace, logged[is_recent], registry)
    facts |= {
        "champion": registry.lineage(registry.champion),
        "shadow": registry.shadow and registry.lineage(registry.shadow),
        "rows_until": panel.grid.time(end - 1).isoformat(),
        "drift": asdict(drift) | {"found": drift.found, "reason": drift.describe()},
        "live_error": _live_error(scored),
        "untrusted": list_faults(panel, data.observed_by(model).faults, since).to_dict("records"),
        "numbered": panel.grid.numbered,
        "decisions": [decision.model_dump() for decision in registry.decisions[-LAST_FEW:]],
    }
    return facts, panel.grid.as_written(logged)


def read_log(workspace: Workspace, registry: MlflowRegistry, panel: Panel, since: int | None) -> pd.DataFrame:
    with contextlib.closing(ForecastLog(registry.name, workspace.forecast_log)) as log:
        return log.scored(panel, since)


def scorable_forecasts(workspace: Workspace, logged: pd.DataFrame, registry: MlflowRegistry) -> pd.DataFrame:
    """Select the logged forecasts that count towards live error, of those that have an actual value.

    Where forecasts are submitted, only those count; otherwise the champions' own do. A row for a time that its model
    had already seen is no forecast.
    """
    if logged["deadline"].notna().any():
        return logged[logged["submitted"]].dropna(subset="actual")
    champions = logged["version"].isin({registry.champion, *(decision.champion for decision in registry.decisions)})
    lead = registry.load(registry.champion or 0).deployed.params.window.lead
    logged = logged[champions & (logged["step"] <= lead)].dropna(subset="actual")
    unseen = {version: registry.load(int(version)).deployed.unseen_from for version in logged["version"].unique()}
    logged = logged[[time >= unseen[v] for time, v in zip(logged["time"], logged["version"], strict=True)] or slice(0)]
    # Of several from one origin the last counts, since a plan follows its what-ifs; but not one made in hindsight.
    return logged[~_made_in_hindsight(workspace, logged)].drop_duplicates(KEY, keep="last")


def _made_in_hindsight(workspace: Workspace, logged: pd.DataFrame) -> pd.Series:
    """Flag the forecasts, from brought rows or for a given day, that were issued after the data reached their time."""
    known, issued = pd.Series(False, logged.index), pd.to_datetime(logged["issued"], format="ISO8601", utc=True)
    written = pd.Timestamp(max(path.stat().st_ctime_ns for path in data_files(workspace.raw)), tz="UTC")
    # The files in data/raw may have been replaced too. They hold what the first batch after that did not add.
    in_files = pd.Series(True, logged.index)
    for note in map(read_metadata, reversed(batch_paths(workspace)) if len(logged) else []):
        end = pd.Timestamp(note.end)
        if (end.tz is None) != (logged["time"].dt.tz is None) or end < logged["time"].min():
            break
        known |= (issued > note.arrival.time) & (logged["time"] <= end)
        if note.arrival.time > written:
            in_files = logged["time"] <= pd.Timestamp(note.end_before)
    known |= in_files & (issued > written)
    # The workspace's own forecast is from the end of its data, even while a newer file waits in the inbox.
    return known & (logged["brought"] | logged["fallback"].notna())


def _live_error(scored: pd.DataFrame) -> dict[str, dict[str, float]]:
    return {
        str(target): {"mae": float(absolute_errors(own).mean()), "coverage": coverage(own), "values": len(own)}
        for target, own in scored.groupby("target", sort=False)
    }
