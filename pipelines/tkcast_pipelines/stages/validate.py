"""The stage `validate`."""

import logging

from tkcast.config.params import Params
from tkcast.data.dataset import check_target_named
from tkcast.data.quality.validation.rules import TABLE_RULES, findings, summarise_columns
from tkcast.data.quality.validation.suite import run_suite
from tkcast.data.reading.table import parse_every_column, parse_table
from tkcast.data.series.merge import resolved
from tkcast.errors import blaming
from tkcast.files import write_json
from tkcast_pipelines.stages.files import save_table
from tkcast_pipelines.workspace.layout import Workspace
from tkcast_pipelines.workspace.raw import read_raw

log = logging.getLogger(__name__)


def validate(workspace: Workspace, params: Params) -> None:
    check_target_named(params)
    frame, rules = read_raw(workspace, params.data), params.validate.rules
    with blaming(frame.attrs["source"]):
        table = resolved(parse_table(frame, params.data))
        # A rule may be about a column that has no role.
        outcome = run_suite(
            list(findings(TABLE_RULES, table)),
            rules,
            resolved(parse_every_column(frame, params.data)) if rules else table,
        )
        columns = summarise_columns(table).to_dict("records")
        write_json(workspace.reports / "validation.json", outcome.report() | {"columns": columns})
        outcome.enforce()
    log.info("%d of %d expectations hold.", len(outcome.results) - len(outcome.broken), len(outcome.results))
    save_table(workspace, table)
