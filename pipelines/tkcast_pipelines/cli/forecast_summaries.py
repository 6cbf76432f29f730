"""What `forecast --scenario` and `backtest` tell the user."""

import pandas as pd

from tkcast.forecasting.tables import absolute_errors, coverage
from tkcast.report.blocks import figure_text, share_text
from tkcast_pipelines.cli.tables import format_table

MOST_ROWS = 10  # the file has them all


def describe_scenario(table: pd.DataFrame, *, cumulative: bool) -> str:
    """Compare the sums over the horizon: of each target, and of the series that change most."""
    sums = table.groupby(["target", "series"], sort=False)[["plan", "forecast"]].agg("last" if cumulative else "sum")
    shown = sums.loc[(sums["forecast"] - sums["plan"]).abs().nlargest(MOST_ROWS).index]
    totals = [((target, "in all"), own) for target, own in sums.groupby(level=0).sum().iterrows()]
    rows = [
        [
            *key,
            figure_text(own["plan"]),
            figure_text(own["forecast"]),
            _percent(own["forecast"] - own["plan"], own["plan"]),
        ]
        for key, own in [*totals, *(shown.iterrows() if len(sums) > len(totals) else [])]
    ]
    return format_table(
        rows, header=["Sum over the steps", "", "plan", table["scenario"].iloc[0], "change"], right=[2, 3, 4]
    )


def describe_backtest(table: pd.DataFrame) -> str:
    """Give each target's errors in percent of its total, for each cutoff too if there are any."""
    scored, rows = table.dropna(subset="actual"), []
    parts = [(target, own) for target, own in scored.groupby("target", sort=False)]
    if "cutoff" in table:
        parts += [(f"{t}, from {own['time'].min()}", own) for (t, _), own in scored.groupby(["target", "cutoff"])]
    for name, own in parts:
        volume, held = own["actual"].abs().sum(), coverage(own) if {"q0.1", "q0.9"} <= set(own) else None
        wape = share_text(absolute_errors(own).sum() / volume if volume else None, 1)
        rows.append([name, wape, _percent((own["forecast"] - own["actual"]).sum(), volume), share_text(held)])
    return format_table(rows, header=["", "WAPE", "bias", "in the 80% band"], right=[1, 2, 3])


def _percent(part: float, whole: float) -> str:
    return f"{part / abs(whole):+.1%}" if whole else "–"
