"""Telling the user what the flows have met: a Prefect event for automations, and the block in `submit.notify`."""

import logging
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

from prefect.blocks import notifications  # noqa: F401  registers the notification blocks
from prefect.blocks.core import Block
from prefect.client.schemas.objects import FlowRun, State
from prefect.events import emit_event

from tkcast.config.loading import load_params
from tkcast.upkeep.decision import Decision
from tkcast_pipelines.credentials import redacted
from tkcast_pipelines.workspace.layout import Workspace

log = logging.getLogger(__name__)
Kind = Literal["failure", "fallback", "stale-data", "drift", "promotion", "rollback"]


def notify(workspace: Workspace, kind: Kind, message: str) -> None:
    """Emit a Prefect event and send the notice. It never raises: a forecast matters more than the news of it."""
    message = redacted(message)
    try:
        params = load_params(workspace.params)
        emit_event(f"tkcast.{kind}", {"prefect.resource.id": f"tkcast.{params.name}"}, payload={"message": message})
        if params.submit.notify:
            block: Any = Block.load(params.submit.notify)
            # Otherwise the blocks for Slack, Teams and e-mail fail in silence.
            with block.raise_on_failure():
                block.notify(message, subject=f"tkcast {params.name}: {kind}")
    except Exception as error:
        # Only its kind, since the text may hold the webhook's secret address.
        log.warning("The notice of %s was not sent (%s). Check submit.notify.", kind, type(error).__name__)


def notify_decisions(workspace: Workspace, decisions: Iterable[Decision]) -> None:
    for decision in decisions:
        if decision.action in ("promoted", "rolled back"):
            notify(workspace, "promotion" if decision.action == "promoted" else "rollback", decision.describe())


def notify_failure(flow: Any, flow_run: FlowRun, state: State) -> None:
    folder = Path(flow_run.parameters.get("workspace", "."))
    notify(Workspace.around(folder), "failure", f"{flow.name}: {state.message}")
