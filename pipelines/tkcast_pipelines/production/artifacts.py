"""The page that each flow leaves in Prefect: its validation, its leaderboard, its decisions or its forecast."""

import json
import logging
import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd
from prefect.artifacts import create_markdown_artifact

from tkcast.report.blocks import figure_text
from tkcast_pipelines.failures import first_line
from tkcast_pipelines.markdown import escaped, paragraphs, table
from tkcast_pipelines.production.ingestion import IngestResult
from tkcast_pipelines.tracking.registration import Registration
from tkcast_pipelines.workspace.layout import Workspace

if TYPE_CHECKING:
    from tkcast.upkeep.loop import LoopResult

log = logging.getLogger(__name__)
MOST_ROWS = 100  # the file has them all


def publish_validation(workspace: Workspace, name: str) -> None:
    if (path := workspace.reports / "validation.json").exists():
        _publish(name, "validation", _expectations(json.loads(path.read_bytes())["results"]))


def publish_ingest(name: str, outcomes: Sequence[IngestResult]) -> None:
    parts = [
        paragraphs(
            f"## {escaped(own.file)}",
            escaped(own.summary[:1].upper() + own.summary[1:]),
            _expectations(own.expectations),
        )
        for own in outcomes[:MOST_ROWS]
    ]
    _publish(name, "ingest", *parts)


def publish_leaderboard(registration: Registration) -> None:
    _publish(registration.name, "leaderboard", escaped(registration.describe()), registration.results)


def publish_decisions(name: str, done: "LoopResult") -> None:
    rows = [
        (own.action, own.version or "an adapter", key, figure_text(value))
        for own in done.decisions
        for key, value in own.figures.items()
    ]
    figures = table(["decision", "version", "figure", "value"], rows) if rows else ""
    _publish(name, "decision", *map(escaped, done.describe().splitlines()), figures)


def publish_forecast(name: str, summary: str, forecast: pd.DataFrame) -> None:
    shown = forecast[:MOST_ROWS].drop(columns="origin")
    shown = shown.assign(**{key: own.map(figure_text) for key, own in shown.select_dtypes("float").items()})
    more = f"The first {len(shown)} rows:" * (len(shown) < len(forecast))
    _publish(name, "forecast", escaped(summary), more, table(list(shown), shown.itertuples(index=False)))


def _expectations(results: Iterable[dict[str, Any]]) -> str:
    rows = [
        (own["expected"], "holds" if own["success"] else f"broken ({own['severity']})", own.get("cause") or "")
        for own in sorted(results, key=lambda own: own["success"])
    ]
    return table(["expected", "result", "cause"], rows[:MOST_ROWS]) if rows else ""


def _publish(name: str, kind: str, *parts: str) -> None:
    """The key gathers a model's pages of one kind into a history."""
    key = re.sub("[^a-z0-9]+", "-", f"{name}-{kind}".lower()).strip("-")
    try:
        create_markdown_artifact(paragraphs(*parts), key, f"The {kind} of {escaped(name)}")
    except Exception as error:  # the work itself is done
        log.warning("Prefect did not take the page of the %s: %s.", kind, first_line(error))
