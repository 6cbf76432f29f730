"""What each stage depends on besides files: its settings and its code.

`configure` writes both to a small file for each stage, which dvc.yaml lists among that stage's dependencies.
That is how DVC notices a new tkcast, or settings given for one run on the command line.
"""

import json
import os
from pathlib import Path

import tkcast
from tkcast.config.loading import load_params, make_params
from tkcast.config.params import Params
from tkcast.errors import InputError
from tkcast.files import write_json
from tkcast.stages.order import FIT_STAGES, PREPARING, Stage
from tkcast_pipelines.workspace.code_hash import code_hash
from tkcast_pipelines.workspace.layout import Workspace
from tkcast_pipelines.workspace.own_contenders import own_code_hash
from tkcast_pipelines.workspace.settings import run_params

PARAMS_VARIABLE = "TKCAST_PARAMS"
"""The whole settings of a run as JSON, which stand in for params.yaml."""
UNTRACKED_VARIABLE = "TKCAST_UNTRACKED"
"""Set while a past run is rebuilt, which logs nothing."""


EVALUATED_SECTIONS = tuple(name for name in Params.model_fields if name not in ("source", "adapt", "submit"))
EVALUATE = Stage("evaluate", "tkcast_pipelines.stages.evaluate", EVALUATED_SECTIONS)
STAGES = {stage.name: stage for stage in (*FIT_STAGES, EVALUATE)}


def state_class(stage: str) -> tuple[str, str]:
    """Name the module and the class that keep a stage's inputs and outputs in files."""
    if STAGES[stage].module == PREPARING:
        return "tkcast_pipelines.stages.files", "StageFiles"
    return "tkcast_pipelines.stages.model_files", "ModelFiles"


def configure(workspace: Workspace) -> None:
    params = _current_params(workspace)
    for stage in STAGES:
        write_json(fingerprint_path(workspace, stage), _fingerprint(stage, params))
    # `dvc params diff` reads files, and --set and --quick change none.
    usual = load_params(workspace.params).flat()
    write_json(workspace.overrides, {key: value for key, value in params.flat().items() if value != usual[key]})
    workspace.private.mkdir(exist_ok=True)
    workspace.start_mark.touch()


def stage_params(workspace: Workspace, stage: str) -> Params:
    """Return the stage's own sections, with defaults for the rest, so that it cannot depend on them unseen."""
    path, fingerprint = fingerprint_path(workspace, stage), _fingerprint(stage, _current_params(workspace))
    if not path.is_file() or json.loads(path.read_bytes()) != fingerprint:
        raise InputError("params.yaml or tkcast has changed since the stage `configure` ran. Run `dvc repro` again.")
    return make_params(fingerprint["params"])


def configured_params(workspace: Workspace) -> Params:
    """Return the settings of the last run, except `source`, `adapt` and `submit`, which no stage reads."""
    return make_params(json.loads(fingerprint_path(workspace, "evaluate").read_bytes())["params"])


def fingerprint_path(workspace: Workspace, stage: str) -> Path:
    return workspace.outputs("configure") / f"{stage}.json"


def code_version(stage: str) -> str:
    """Return tkcast's version, with a hash of the code and the libraries that the stage runs."""
    return f"{tkcast.__version__}+{code_hash(STAGES[stage].module, state_class(stage)[0])}"


def _fingerprint(stage: str, params: Params) -> dict:
    own = own_code_hash(params) if stage in ("train", "refit", "evaluate") else ""
    return {"code": code_version(stage) + own, "params": params.model_dump(include=set(STAGES[stage].sections))}


def _current_params(workspace: Workspace) -> Params:
    given = os.environ.get(PARAMS_VARIABLE)
    return make_params(json.loads(given)) if given else run_params(workspace)
