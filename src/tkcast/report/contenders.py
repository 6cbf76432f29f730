"""The blend: each contender's weight and errors."""

import pandas as pd

from tkcast.models.blend import Blend
from tkcast.models.leaderboard import Leaderboard
from tkcast.report.blocks import PageSection, TableBlock, Text, figure_text, share_text

COLUMNS = {
    "validation_mae": "validation MAE",
    "validation_mase": "validation MASE",
    "test_mae": "test MAE",
    "test_mase": "test MASE",
}


def leaderboard_rows(table: pd.DataFrame, board: Leaderboard) -> list[list[str]]:
    """Write the name, the weight and the COLUMNS of each contender that did not fail, then those of the blend."""
    rows = table[table["failure"] == ""].to_dict("records")
    if blend := board.metrics.get(Blend.name):
        errors = {f"{part}_{metric}": value for part, own in blend.items() for metric, value in own.items()}
        rows.append({"name": Blend.name, "weight": 1.0} | errors)
    return [[row["name"], share_text(row["weight"]), *(figure_text(row.get(key)) for key in COLUMNS)] for row in rows]


def failure_lines(table: pd.DataFrame) -> list[str]:
    return [f"{row.name} failed, and was left out: {row.failure}." for row in table.itertuples() if row.failure]


def contenders_section(table: pd.DataFrame, board: Leaderboard) -> PageSection:
    note = (
        "The forecast is a weighted mean of these models. The weights come from the validation rows alone. Errors are "
        "on a sample of forecasts that is the same for each, so they may differ a little from those above."
    )
    return PageSection(
        title="The blend",
        blocks=[
            Text(text=note),
            TableBlock(header=["", "weight", *COLUMNS.values()], rows=leaderboard_rows(table, board)),
            *(Text(text=line) for line in failure_lines(table)),
        ],
    )
