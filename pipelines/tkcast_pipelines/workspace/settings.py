"""The settings that a run uses: params.yaml, with its split rolled forward over the rows ingested since."""

from tkcast.config.loading import Settings, changed, load_params
from tkcast.config.params import Params
from tkcast_pipelines.workspace.layout import Workspace


def run_params(workspace: Workspace, settings: Settings | None = None) -> Params:
    """Load a run's settings, and roll the split's times forward over the ingested rows.

    A time that `settings` gives, or that lies among the ingested rows, was meant as it stands and is not moved.
    """
    params = load_params(workspace.params, settings)
    times = [boundary for _, boundary in params.split if isinstance(boundary, str)]
    if not times or not workspace.ingested.is_dir() or any(key.startswith("split") for key in settings or {}):
        return params
    # Imported only now: the stage `configure` always runs, and should not pay for pandas.
    from tkcast.data.series.split import shift_split
    from tkcast_pipelines.workspace.batches import ingested_span

    span = ingested_span(workspace)
    if not span or max(times)[: len("2024-06-01T00:00:00")] > span[0].isoformat():
        return params
    return changed(params, {"split": shift_split(params.split, span[1] - span[0]).model_dump()})
