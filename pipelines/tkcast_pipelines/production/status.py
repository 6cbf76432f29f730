"""What `tkcast status` reports. It takes no lock, and changes no data."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from tkcast.config.loading import load_params
from tkcast.errors import blaming
from tkcast_pipelines.tracking.stamp import registry_stamp
from tkcast_pipelines.workspace.data_files import raw_stamp
from tkcast_pipelines.workspace.layout import Workspace
from tkcast_pipelines.workspace.memos import file_stamp, remembered

if TYPE_CHECKING:
    import pandas as pd

LIVE_WEEKS = 4  # whole weeks, so that each weekday counts alike in the live error
LAST_FEW = 8  # decisions and files set aside, so that the status fits a screen


def status_facts(workspace: Workspace) -> dict[str, Any]:
    """Return the facts of the status. They are worked out again only if something has changed."""
    log = workspace.forecast_log
    files = [
        file_stamp(path) for path in (workspace.params, log, log.with_name(f"{log.name}-wal"), workspace.set_aside)
    ]
    key = registry_stamp(workspace), raw_stamp(workspace), files
    return remembered(workspace, "status", key, lambda: gather_status(workspace, whole_log=False)[0])


def gather_status(workspace: Workspace, *, whole_log: bool) -> tuple[dict[str, Any], "pd.DataFrame"]:
    """Return the facts of the status, and the forecast log with its actual values."""
    import pandas as pd

    from tkcast.data.quality.faults import list_faults
    from tkcast.upkeep.live_data import LiveData
    from tkcast_pipelines.production.expected import drift_of
    from tkcast_pipelines.production.live_error import live_error, read_log, scorable_forecasts
    from tkcast_pipelines.tracking.snapshot import RegistrySnapshot
    from tkcast_pipelines.workspace.raw import read_raw

    reasons = sorted(workspace.set_aside.glob("*.reason.txt"), key=lambda path: path.stat().st_mtime)[-LAST_FEW:]
    set_aside = [{"file": p.name.removesuffix(".reason.txt"), "reason": p.read_text("utf-8").strip()} for p in reasons]
    facts: dict[str, Any] = dict.fromkeys(["champion", "shadow", "rows_until", "drift"])
    facts |= {"live_error": {}, "untrusted": [], "decisions": [], "set_aside": set_aside}
    registry = RegistrySnapshot(workspace, load_params(workspace.params))
    if not registry.champion:
        return facts, pd.DataFrame()
    champion = registry.load(registry.champion)
    model, rows = champion.deployed, read_raw(workspace, champion.evaluated.preparation.columns)
    data = LiveData(lambda: rows, registry.params.adapt)
    with blaming(rows.source):
        drift, panel, end = drift_of(workspace, champion, data), data.recorded(model), data.end(model)
    since = end - LIVE_WEEKS * data.cadence(model).week - model.params.window.lead
    # Unrelated series each have their own last weeks.
    behind = (end - panel.end).clip(0, end - panel.first) * (not model.split.related)
    own_since = pd.Series(panel.grid.times(since - behind), panel.series)
    logged = read_log(workspace, registry, data.observed_by(model), None if whole_log else since - int(behind.max()))
    is_recent = logged["origin"].array >= own_since.reindex(logged["series"]).array
    facts |= {
        "champion": registry.lineages[0],
        "shadow": registry.lineages[1],
        "rows_until": panel.grid.time(end - 1).isoformat(),
        "drift": asdict(drift) | {"found": drift.found, "reason": drift.describe()},
        "live_error": live_error(scorable_forecasts(workspace, logged[is_recent], registry)),
        "untrusted": list_faults(panel, data.sample(model).faults, since).to_dict("records"),
        "numbered": panel.grid.numbered,
        "decisions": [decision.model_dump() for decision in registry.decisions[-LAST_FEW:]],
    }
    return facts, panel.grid.as_written(logged)
