"""The stages `clean`, `decompose` and `scale`.

They store what they fit, not a cleaned table: each window is repaired and scaled as of its own origin.
"""

import logging

from tkcast.config.params import Params
from tkcast.data.dataset import note_dropped
from tkcast.data.features.decompose import Decomposition
from tkcast.data.features.preparation import decompose_step, scale_step
from tkcast.data.inspection import describe_cleaning, inspect
from tkcast.data.quality.clean import Cleaner, fit_cleaner
from tkcast.data.series.split import check_split
from tkcast.errors import blaming
from tkcast.files import write_json
from tkcast_pipelines.stages.files import load_panel, load_table, save_panel
from tkcast_pipelines.workspace.layout import RAW, Workspace

log = logging.getLogger(__name__)


def clean(workspace: Workspace, params: Params) -> None:
    with blaming(RAW):
        inspection = inspect(load_table(workspace), params)
        panel, split = inspection.panel, inspection.split
        check_split(split, panel, params.split)
    save_panel(workspace, panel, split)
    fit_cleaner(split.training_rows(panel), params.clean).write(workspace.outputs("clean") / "cleaner.json")
    write_json(workspace.reports / "cleaning.json", inspection.facts)
    log.info("%s.", describe_cleaning(inspection.facts).capitalize())


def decompose(workspace: Workspace, params: Params) -> None:
    panel, split = load_panel(workspace)
    cleaner = Cleaner.read(workspace.outputs("clean") / "cleaner.json")
    decomposition = decompose_step(split.training_rows(panel), cleaner, params.decompose)
    decomposition.write(workspace.outputs("decompose") / "decomposition.json")


def scale(workspace: Workspace, params: Params) -> None:
    panel, split = load_panel(workspace)
    cleaner = Cleaner.read(workspace.outputs("clean") / "cleaner.json")
    decomposition = Decomposition.read(workspace.outputs("decompose") / "decomposition.json")
    preparation = scale_step(split.training_rows(panel), cleaner, decomposition, params.scale)
    note_dropped(preparation.encoding)
    preparation.write(workspace.outputs("scale") / "preparation.json")
