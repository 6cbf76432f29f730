"""Forecast against actual, and the worst days."""

import numpy as np
import pandas as pd

from tkcast.data.time_grid.grid import DAY, TimeGrid
from tkcast.evaluation.scores import Scores
from tkcast.models.fitted import FittedModel
from tkcast.report.answer import span_text
from tkcast.report.blocks import Block, Explorer, PageSection, TableBlock, Text, figure_text
from tkcast.report.charts import label, rounded, wall_clock

# Every point is stored in the page, so these bound its size.
MOST_POINTS, MOST_OF_A_SERIES, MOST_SERIES = 80_000, 20_000, 500
WORST_DAYS = 5


def forecasts_section(model: FittedModel, scores: Scores) -> PageSection:
    """Build the section that plots forecasts against actual values.

    To bound the page's size, it shows only the latest forecasts, of the series with the largest errors.
    """
    ranked = scores.by_series.sort_values("mase", ascending=False, kind="stable")[:MOST_SERIES].sort_index()
    groups, grid = scores.end_to_end.groupby(["series", "target"]), model.preparation.grid
    most = min(MOST_OF_A_SERIES, MOST_POINTS // max(len(ranked), 1))
    keys = [key for key in zip(ranked["series"], ranked["target"], strict=True) if key in groups.indices]
    shown = [groups.get_group(key)[-most:] for key in keys]
    if not shown:
        return PageSection(title="Forecast against actual", blocks=[Text(text="There is no forecast to show.")])
    names = [_name(*key, model) for key in keys]
    every = "day" if model.params.window.issue_time else span_text(model.params.window.horizon, grid)
    broken = [_with_breaks(rows, grid) for rows in shown]
    subject = f"A new forecast every {every}" if len(broken[0]) == len(shown[0]) else "Each scored forecast"
    note = f"{subject}, with its 80% band. Drag to zoom."
    if sum(map(len, shown)) < len(scores.end_to_end):
        note += f" Shown are the last {most:,} steps of {len(shown):,} series; `tkcast backtest` gives them all."
    blocks: list[Block] = [
        Text(text=note),
        Explorer(series=[_packed(name, rows) for name, rows in zip(names, broken, strict=True)]),
        Text(kind="heading", text="The worst days" if grid.step <= DAY and not grid.numbered else "The worst steps"),
        _worst(scores, {key: (place, own) for place, (key, own) in enumerate(zip(keys, shown, strict=True))}, model),
    ]
    return PageSection(title="Forecast against actual", blocks=blocks)


def _with_breaks(rows: pd.DataFrame, grid: TimeGrid) -> pd.DataFrame:
    """Add a blank row before each stretch that was not scored, so that no line is drawn across it."""
    ends = np.flatnonzero(np.diff(grid.positions(pd.DatetimeIndex(rows["time"]))) > 1)
    if not len(ends):
        return rows
    rows = rows.reset_index(drop=True)
    return pd.concat([rows, rows.loc[ends, ["target", "time"]]]).sort_index(kind="stable")


def _packed(name: str, rows: pd.DataFrame) -> dict:
    """Pack one series for the explorer. Each time is in seconds on the wall clock since the one before."""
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


def _name(series: str, target: str, model: FittedModel) -> str:
    columns = model.preparation.columns
    return " · ".join([series] * bool(columns.series) + [target] * (len(columns.target) > 1 or not columns.series))


def _worst(scores: Scores, shown: dict[tuple[str, str], tuple[int, pd.DataFrame]], model: FittedModel) -> TableBlock:
    """List the worst days against each series' usual error. `shown` has each explorer series' index and rows."""
    rows, step = scores.end_to_end.dropna(subset="actual"), model.preparation.grid.step
    rows = rows.assign(day=wall_clock(rows["time"]).normalize(), error=(rows["forecast"] - rows["actual"]).abs())
    days = rows.groupby(["series", "target", "day"])[["error", "actual", "forecast"]].mean()
    usual = days["error"].groupby(["series", "target"]).transform("mean")
    days = days.loc[(days["error"] / usual.where(usual > 0, 1)).nlargest(WORST_DAYS).index]
    around, zooms = pd.Timedelta(microseconds=DAY if step < DAY else 7 * step), []
    for series, target, day in days.index:
        place, own = shown.get((series, target), (0, rows[:0]))
        visible = day in wall_clock(own["time"]).normalize()
        zooms.append((place, str(day - around), str(day + 2 * around)) if visible else None)
    return TableBlock(
        header=["day", "series", "mean error", "mean actual", "mean forecast"],
        text_columns=2,
        rows=[
            [
                model.preparation.grid.format_time(day, "%a %d %b %Y"),
                _name(key[0], key[1], model),
                *map(figure_text, own),
            ]
            for (*key, day), own in days.iterrows()
        ],
        zooms=zooms,
    )
