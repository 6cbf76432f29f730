"""The checks that a run passes before anything is versioned or trained."""

from tkcast.config.loading import SECTIONS, Settings, changed, quickened, read_mapping
from tkcast.config.params import Params
from tkcast.data.dataset import check_target_named, load_dataset
from tkcast.errors import InputError, blaming, listing
from tkcast_pipelines.workspace.layout import Workspace
from tkcast_pipelines.workspace.raw import read_raw
from tkcast_pipelines.workspace.settings import run_params


def checked_params(workspace: Workspace, settings: Settings, *, quick: bool) -> Params:
    """The settings of one run: params.yaml, lowered if `quick`, then `settings`."""
    params = run_params(workspace, settings)
    if quick:
        params = changed(quickened(params), {key: params.flat()[key] for key in settings})
    with blaming(workspace.params):
        check_target_named(params)
        if absent := sorted(
            {"seed", *SECTIONS} - {"adapt", "intervals", "submit"} - set(read_mapping(workspace.params))
        ):
            raise InputError(f"dvc.yaml watches {listing(absent)}. Add a line `{absent[0]}:`, which may stay empty.")
    frame = read_raw(workspace, params.data)
    with blaming(frame.attrs["source"]):
        load_dataset(frame, params)
    return params
