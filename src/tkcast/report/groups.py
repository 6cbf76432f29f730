"""Many series: the errors of their totals, their errors by group and by volume, and those that cost most."""

from collections.abc import Sequence

import pandas as pd

from tkcast.evaluation.groups import VOLUME
from tkcast.evaluation.scores import Scores
from tkcast.report.blocks import Block, PageSection, TableBlock, Text, figure_text, share_text

# These keep the page short, however many series and targets there are.
MOST_GROUPS, MOST_SERIES, MOST_TARGETS = 8, 15, 3


def groups_section(scores: Scores, targets: Sequence[str]) -> PageSection:
    blocks: list[Block] = [
        Text(
            text="WAPE is the sum of the errors over the sum of the actual values. Bias is above 0 where too much was "
            "forecast. RMSSE below 1 beats repeating the last value in training."
        )
    ]
    for target in targets[:MOST_TARGETS]:
        of = f" of {target}" * (len(targets) > 1)
        if len(scores.by_level):
            blocks += [Text(kind="heading", text=f"Totals{of}"), _levels(_own(scores.by_level, target))]
        blocks += [
            Text(kind="heading", text=f"Series{of}, by volume and in the largest groups"),
            _groups(_own(scores.by_group, target)),
        ]
        blocks += [
            Text(kind="heading", text=f"The series{of} that cost most"),
            _costliest(_own(scores.by_series, target)),
        ]
    return PageSection(title="Totals and groups", blocks=blocks)


def _own(table: pd.DataFrame, target: str) -> pd.DataFrame:
    return table[table["target"] == target]


def _levels(table: pd.DataFrame) -> TableBlock:
    names = {"all": "the grand total", "series": "each series"}
    rows = [
        [names.get(row.level, f"by {row.level}"), f"{row.totals:,}", *map(_percent, row[-3:])]
        for row in table.itertuples()
    ]
    return TableBlock(header=["level", "totals", "WAPE", "seasonal naive's", "WAPE of the horizon's sum"], rows=rows)


def _groups(table: pd.DataFrame) -> TableBlock:
    rank = table.groupby("by")["volume"].rank(method="first", ascending=False)
    total = table.loc[table["by"] == VOLUME, "volume"].sum()
    rows = [
        [row.by, row.group, f"{row.series:,}", share_text(row.volume / total if total else None), *_errors(row)]
        for row in table[rank <= MOST_GROUPS].itertuples()
    ]
    return TableBlock(
        header=["by", "group", "series", "of the volume", "WAPE", "bias", "RMSSE"], rows=rows, text_columns=2
    )


def _costliest(table: pd.DataFrame) -> TableBlock:
    error, volume = (table[name].sum() or float("nan") for name in ("absolute_error", "volume"))
    rows = [
        [row.series, share_text(row.absolute_error / error, 1), share_text(row.volume / volume, 1), *_errors(row)]
        for row in table.nlargest(MOST_SERIES, "absolute_error").itertuples()
    ]
    return TableBlock(header=["series", "of all error", "of the volume", "WAPE", "bias", "RMSSE"], rows=rows)


def _errors(row: pd.Series) -> list[str]:
    return [_percent(row.wape), _percent(row.bias_percent, "+"), figure_text(row.rmsse, 3)]


def _percent(value: float, sign: str = "") -> str:
    return "–" if pd.isna(value) else f"{value:{sign},.1f}%".replace("-", "−")
