"""The checks that a run passes before anything is versioned or trained."""

import re

from tkcast.config.loading import SECTIONS, Settings, changed, quickened, read_mapping
from tkcast.config.params import Params
from tkcast.data.dataset import check_target_named, check_trainable
from tkcast.errors import InputError, blaming, listing
from tkcast_pipelines.workspace.data_files import raw_stamp
from tkcast_pipelines.workspace.layout import Workspace
from tkcast_pipelines.workspace.memos import remembered
from tkcast_pipelines.workspace.parsed import parsed_raw
from tkcast_pipelines.workspace.raw import raw_source
from tkcast_pipelines.workspace.settings import run_params

SECRET_OF_A_REMOTE = re.compile(r"://[^\s/:]*:[^\s/]*@|^\s*(password|secret_access_key|session_token) *=", re.MULTILINE)


def checked_params(workspace: Workspace, settings: Settings, *, quick: bool) -> Params:
    """Check that a run can start, and return its settings: params.yaml, lowered if `quick`, then `settings`."""
    params = run_params(workspace, settings)
    if quick:
        params = changed(quickened(params), {key: params.flat()[key] for key in settings})
    with blaming(workspace.params):
        check_target_named(params)
        if absent := sorted(_watched_sections(workspace) - set(read_mapping(workspace.params))):
            raise InputError(f"dvc.yaml watches {listing(absent)}. Add a line `{absent[0]}:`, which may stay empty.")
    _check_no_secret_is_shared(workspace)
    with blaming(raw_source(workspace)):
        # The command checks before it starts Prefect, and the flow for those who start it themselves.
        key = raw_stamp(workspace), params.model_dump_json()
        remembered(workspace, "trainable", key, lambda: bool(check_trainable(parsed_raw(workspace, params), params)))
    return params


def _watched_sections(workspace: Workspace) -> set[str]:
    with blaming(workspace.root / "dvc.yaml"):
        stages = read_mapping(workspace.root / "dvc.yaml").get("stages") or {}
    watched = {name for stage in stages.values() for name in stage.get("params") or [] if isinstance(name, str)}
    return watched & {"seed", *SECTIONS}


def _check_no_secret_is_shared(workspace: Workspace) -> None:
    """Refuse a password in .dvc/config, since a commit follows a run, whether the user's or that of `dvc exp`."""
    config = workspace.root / ".dvc" / "config"
    if config.exists() and SECRET_OF_A_REMOTE.search(config.read_text(encoding="utf-8")):
        raise InputError(
            ".dvc/config holds a password, and that file goes into git. Move its line to .dvc/config.local, under "
            "the same heading, or give it with `dvc remote modify --local`."
        )
