"""The commands that take a model to other programs: `serve` and `export`. Neither waits for the workspace's lock."""

import logging
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import joblib

from tkcast.config.loading import load_params
from tkcast.files import replacing
from tkcast.processes import keep_freed_memory
from tkcast_pipelines.cli.destination import check_file
from tkcast_pipelines.cli.stopping import until_stopped
from tkcast_pipelines.cli.tables import format_table
from tkcast_pipelines.failures import PipelineError
from tkcast_pipelines.workspace.layout import Workspace

if TYPE_CHECKING:
    from tkcast.export.checked import Export, Figures

log = logging.getLogger(__name__)
MOST_DEFAULT_WORKERS = 4  # each worker holds torch and the model in memory


def serve(arguments: Namespace) -> None:
    from tkcast_pipelines.serving.server import serve_forecasts

    def announce(address: str) -> None:
        print(f"Forecasts  {address}/forecast\nDocs       {address}/docs\nCtrl-C stops it.", flush=True)

    workspace = Workspace.around(Path.cwd())
    workers = arguments.workers or min(joblib.cpu_count(), MOST_DEFAULT_WORKERS)
    with until_stopped():
        serve_forecasts(workspace, arguments.host, arguments.port, workers, announce)


def export(arguments: Namespace) -> None:
    workspace, out = Workspace.around(Path.cwd()), arguments.out
    check_file(out, workspace, "the model", ".onnx")
    from tkcast.export.checked import Exporter
    from tkcast.models.contender import ExportOptions
    from tkcast_pipelines.production.forecasting import open_model
    from tkcast_pipelines.workspace.raw import read_raw

    keep_freed_memory()
    params = load_params(workspace.params)
    model = open_model(workspace, params, arguments.model)[0].deployed
    model = replace(model, params=model.params.model_copy(update={"adapt": params.adapt}))
    frame, exports = read_raw(workspace, model.preparation.columns), []
    exporter = Exporter(model, frame)
    wanted = ExportOptions(arguments.low_rank, arguments.cache_embeddings, arguments.int8)
    for options in dict.fromkeys([ExportOptions(), wanted]):
        log.info(
            "Exporting%s. Each of the %d members takes a few seconds.", _with(options.names), model.contender.members
        )
        exports.append(exporter.export(options))
    print(_describe(exporter.torch, exports))
    for name in (name for name in wanted.names if name not in exports[-1].options.names):
        print(f"{name} found no table in this model that it could improve.")
    for faulty in (export for export in exports if export.fault):
        remedy = " Leave out an option." if faulty.options.names else ""
        raise PipelineError(f"{out} is not written: {faulty.fault}.{remedy}")
    with replacing(out) as scratch:
        scratch.write_bytes(exports[-1].content)
    print(f"Wrote {out}. It differs from torch by at most {exports[-1].difference:.1g} of a standard deviation.")


def _with(names: list[str]) -> str:
    return f" with {' '.join(names)}" if names else ""


def _describe(torch: "Figures", exports: list["Export"]) -> str:
    rows = {"torch": (torch, "")} | {f"ONNX{_with(e.options.names)}": (e.figures, f"{e.loss:+z.2%}") for e in exports}
    header, cells = ["", "MB", "ms a window", "in a batch", "validation error", ""], []
    for name, (own, loss) in rows.items():
        times = (f"{1000 * seconds:.3f}" for seconds in (own.seconds_alone, own.seconds_in_batch))
        cells.append([name, f"{own.size / 1e6:.2f}", *times, f"{own.error:.4f}", loss])
    return format_table(cells, header=header, right=range(1, len(header)))
