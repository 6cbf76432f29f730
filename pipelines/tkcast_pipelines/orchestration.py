"""Which Prefect a workspace talks to: a temporary server on its own database, or the one in PREFECT_API_URL."""

import contextlib
import os

from tkcast_pipelines.workspace.layout import Workspace

WORK_POOL = "tkcast"


def use_workspace_prefect(workspace: Workspace) -> None:
    """Call before Prefect is imported, which is when it reads its settings."""
    settings = {
        "PREFECT_HOME": str(workspace.private / "prefect"),
        "PREFECT_SERVER_EPHEMERAL_ENABLED": "true",
        # A first start takes longer than the default 20 seconds.
        "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": "90",
        # tkcast prints its own progress, and errors without a traceback.
        "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",
    }
    (workspace.private / "prefect").mkdir(parents=True, exist_ok=True)
    for name, value in settings.items():
        os.environ.setdefault(name, value)


def ensure_work_pool() -> None:
    """Make the pool that prefect.yaml names. `prefect work-pool create` would ask GitHub for its template."""
    from prefect import get_client
    from prefect.client.schemas.actions import WorkPoolCreate
    from prefect.exceptions import ObjectAlreadyExists, ObjectNotFound
    from prefect.workers.process import ProcessWorker

    with get_client(sync_client=True) as client:
        try:
            client.read_work_pool(WORK_POOL)
        except ObjectNotFound:
            template = ProcessWorker.get_default_base_job_template()
            with contextlib.suppress(ObjectAlreadyExists):
                client.create_work_pool(WorkPoolCreate(name=WORK_POOL, type="process", base_job_template=template))
