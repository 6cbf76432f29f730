"""The stage `validate`: a Great Expectations suite over a summary of each column.

On the rows themselves the suite would be slow for wide tables, and would pass infinity and empty columns.
"""

import logging
from typing import Any

import great_expectations as gx
import pandas as pd
from great_expectations.data_context.types.base import ProgressBarsConfig

from tkcast.config.params import Params
from tkcast.data.dataset import check_target_named
from tkcast.data.merge import resolved
from tkcast.data.table import parse_table
from tkcast.data.validate import check_table, summarise_columns
from tkcast.errors import blaming, listing
from tkcast.files import write_json
from tkcast_pipelines.stages.files import save_table
from tkcast_pipelines.workspace.layout import Workspace
from tkcast_pipelines.workspace.raw import read_raw

log = logging.getLogger(__name__)

# The figure, its bounds, the severity of a failure, and what is expected of a column.
EXPECTATIONS = [
    ("target_values", 1, None, "critical", "to have values, as a target"),
    ("infinite", 0, 0, "critical", "to be finite"),
    ("missing_share", 0, 0.5, "warning", "to have a value in at least half of the rows"),
    ("distinct", 2, None, "warning", "to vary"),
    ("conflicts", 0, 0, "warning", "to agree where a time is repeated"),
]


def validate(workspace: Workspace, params: Params) -> None:
    check_target_named(params)
    frame = read_raw(workspace, params.data)
    with blaming(frame.attrs["source"]):
        table = resolved(parse_table(frame, params.data))
        summary = summarise_columns(table)
        result = run_suite(summary)
        write_json(workspace.reports / "validation.json", result | {"columns": summary.to_dict("records")})
        # Whatever fails a critical expectation is refused here, with its line and its remedy.
        check_table(table)
    for check in result["results"]:
        if not check["success"]:
            log.warning("Expected %s %s.", listing(check["columns_at_fault"]), check["expected"])
    log.info("%d of %d expectations hold.", sum(check["success"] for check in result["results"]), len(EXPECTATIONS))
    save_table(workspace, table)


def run_suite(summary: pd.DataFrame) -> dict[str, Any]:
    """The suite's result without its ids and times, so that the same data gives the same file."""
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    asset = context.data_sources.add_pandas("tkcast").add_dataframe_asset("columns")
    figures = summary.assign(target_values=summary["values"].where(summary["role"] == "target"))
    batch = asset.add_batch_definition_whole_dataframe("all").get_batch({"dataframe": figures})
    suite = gx.ExpectationSuite(
        name="raw data",
        expectations=[
            gx.expectations.ExpectColumnValuesToBeBetween(
                column=figure, min_value=low, max_value=high, severity=severity, description=expected
            )
            for figure, low, high, severity, expected in EXPECTATIONS
        ],
    )
    outcome = batch.validate(suite, result_format="COMPLETE").to_json_dict()
    results = [
        {
            "expected": check["expectation_config"]["description"],
            "expectation": check["expectation_config"]["type"],
            "kwargs": {k: v for k, v in check["expectation_config"]["kwargs"].items() if k != "batch_id"},
            "severity": check["expectation_config"]["severity"],
            "success": check["success"],
            "columns_at_fault": summary["column"][check["result"]["unexpected_index_list"]].tolist(),
        }
        for check in outcome["results"]
    ]
    return {"success": outcome["success"], "statistics": outcome["statistics"], "results": results}
