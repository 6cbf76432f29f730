"""Telling that a run would do nothing, before Prefect, MLflow or torch is imported for it."""

from tkcast.config.loading import Settings
from tkcast_pipelines.tracking.stamp import registry_stamp
from tkcast_pipelines.workspace.data_files import raw_stamp
from tkcast_pipelines.workspace.layout import Workspace
from tkcast_pipelines.workspace.memos import file_stamp, recall, remember
from tkcast_pipelines.workspace.own_contenders import own_code_hash
from tkcast_pipelines.workspace.repository import push, stale_stages
from tkcast_pipelines.workspace.settings import run_params

FILES = ("params.yaml", "dvc.yaml", "prefect.yaml", ".dvc/config")


def inputs_of_a_run(workspace: Workspace, settings: Settings, *, quick: bool) -> tuple[object, ...]:
    """Stamp what a run reads and DVC does not watch. Take it before the run, in case it changes meanwhile."""
    files = [file_stamp(workspace.root / name) for name in FILES]
    return sorted(settings.items()), quick, files, raw_stamp(workspace), own_code_hash(run_params(workspace, settings))


def note_run(workspace: Workspace, inputs: tuple[object, ...], summary: str) -> None:
    """Keep the summary for a repeat of the run that has just ended."""
    remember(workspace, "run", (inputs, *_outputs(workspace)), summary)


def repeated_run(workspace: Workspace, inputs: tuple[object, ...]) -> str | None:
    """Return the summary of the last run, if this one is the same and all that it made is still there."""
    with workspace.writing():
        summary = recall(workspace, "run", (inputs, *_outputs(workspace)))
        if not summary or stale_stages(workspace) - {"configure"}:
            return None
        push(workspace, everything=True)
        return str(summary)


def _outputs(workspace: Workspace) -> tuple[object, ...]:
    return (
        registry_stamp(workspace),
        file_stamp(workspace.root / "dvc.lock"),
        file_stamp(workspace.overrides),
        file_stamp(workspace.outputs("configure")),
    )
