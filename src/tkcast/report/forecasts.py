"""Forecast against actual, and the worst days."""

import numpy as np
import pandas as pd

from tkcast.data.grid import DAY
from tkcast.evaluation.scores import Scores
from tkcast.model.fitted import FittedModel
from tkcast.report.answer import span_text
from tkcast.report.blocks import Block, Explorer, Section, Table, Text, figure_text
from tkcast.report.charts import label, rounded, wall_clock

MOST_POINTS, MOST_OF_A_SERIES, MOST_SERIES = 80_000, 20_000, 500
WORST_DAYS = 5


def forecasts_section(model: FittedModel, scores: Scores) -> Section:
    """The page's size is bounded by showing only the latest forecasts, of the series with the largest errors."""
    ranked = scores.by_series.sort_values("mase", ascending=False, kind="stable")[:MOST_SERIES].sort_index()
    groups, grid = scores.end_to_end.groupby(["series", "target"]), model.preparation.grid
    most = min(MOST_OF_A_SERIES, MOST_POINTS // max(len(ranked), 1))
    keys = [key for key in zip(ranked["series"], ranked["target"], strict=True) if key in groups.indices]
    shown = [groups.get_group(key)[-most:] for key in keys]
    if not shown:
        return Section(title="Forecast against actual", blocks=[Text(text="There is no forecast to show.")])
    columns = model.preparation.columns
    names = [
        " · ".join([series] * bool(columns.series) + [target] * (len(columns.target) > 1 or not columns.series))
        for series, target in keys
    ]
    note = f"A new forecast every {span_text(model.params.window.horizon, grid)}, with its 80% band. Drag to zoom."
    if sum(map(len, shown)) < len(scores.end_to_end):
        note += f" Shown are the last {most:,} steps of {len(shown):,} series; `tkcast backtest` gives them all."
    units = (ranked["model"] / ranked["mase"]).set_axis(pd.MultiIndex.from_frame(ranked[["series", "target"]]))
    blocks: list[Block] = [
        Text(text=note),
        Explorer(series=[_packed(name, rows) for name, rows in zip(names, shown, strict=True)]),
        Text(kind="heading", text="The worst days" if grid.step <= DAY else "The worst steps"),
        _worst(shown, names, [units[key] for key in keys], max(grid.step, DAY)),
    ]
    return Section(title="Forecast against actual", blocks=blocks)


def _packed(name: str, rows: pd.DataFrame) -> dict:
    """Times are seconds on the wall clock, each from the one before."""
    seconds = wall_clock(rows["time"]).as_unit("ms").asi8 / 1000
    steps = np.diff(seconds, prepend=0).round(3).tolist()
    columns = {"actual": "actual", "forecast": "forecast", "low": "q0.1", "high": "q0.9"}
    values = np.split(np.array(rounded(rows[list(columns.values())].to_numpy().T.ravel()), object), len(columns))
    return {
        "name": name,
        "label": label(rows["target"].iloc[0]),
        "seconds": [int(step) if step.is_integer() else step for step in steps],
        **{key: own.tolist() for key, own in zip(columns, values, strict=True)},
    }


def _worst(shown: list[pd.DataFrame], names: list[str], units: list[float], step: int) -> Table:
    rows = pd.concat(shown, keys=range(len(shown)), names=["place"]).dropna(subset="actual")
    rows = rows.assign(day=wall_clock(rows["time"]).normalize(), error=(rows["forecast"] - rows["actual"]).abs())
    days = rows.groupby(["place", "day"])[["error", "actual", "forecast"]].mean().reset_index()
    scale = np.nan_to_num(units, nan=np.inf)[days["place"]] if len(shown) > 1 else 1
    days = days.loc[(days["error"] / scale).nlargest(WORST_DAYS).index]
    around = pd.Timedelta(microseconds=step if step == DAY and len(rows) > 2 * rows["day"].nunique() else 7 * step)
    return Table(
        header=["day", "series", "mean error", "mean actual", "mean forecast"],
        text_columns=2,
        rows=[
            [f"{day:%a %d %b %Y}", names[place], *map(figure_text, figures)] for place, day, *figures in days.to_numpy()
        ],
        zooms=[(place, str(day - around), str(day + 2 * around)) for place, day, *_ in days.to_numpy()],
    )
