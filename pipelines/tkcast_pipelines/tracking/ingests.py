"""The record of an ingest: its counts, and the version of the data that it made."""

from tkcast.config.params import Params
from tkcast_pipelines.tracking.entries import log_inputs, log_values, source_tags
from tkcast_pipelines.tracking.store import both_experiments, connect, find_runs, open_experiment, upkeep_name
from tkcast_pipelines.workspace.batches import BatchMetadata
from tkcast_pipelines.workspace.layout import Workspace


def track_ingest(workspace: Workspace, params: Params, batch: str, note: BatchMetadata) -> bool:
    """Log an ingested batch as an MLflow run, unless it is logged already. Say whether it was not."""
    client = connect(workspace)
    experiment = open_experiment(client, workspace, upkeep_name(params.name))
    earlier = find_runs(client, both_experiments(client, params.name), f"tags.batch = '{batch}'")
    if any(run.info.status == "FINISHED" for run in earlier):
        return False
    tags = {"kind": "ingest", "batch": batch, "rows_until": note.end} | source_tags(workspace, "tkcast ingest")
    run = earlier[0] if earlier else client.create_run(experiment, run_name=f"ingest: {note.source}"[:200], tags=tags)
    log_values(client, run.info.run_id, {}, [(name, n, 0) for name, n in note if name != "format" and type(n) is int])
    log_inputs(client, run.info.run_id, workspace, params)
    client.set_terminated(run.info.run_id)
    return True
