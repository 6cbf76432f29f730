"""One forecast as a picture: recent values, the forecast and its bands."""

import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tkcast.data.series.groups import attributes
from tkcast.data.series.panel import Panel
from tkcast.data.time_grid.grid import STEP_ZERO, TimeGrid
from tkcast.errors import InputError
from tkcast.files import replacing
from tkcast.forecasting.labels import with_labels
from tkcast.forecasting.totals import GRAND_TOTAL, Summing
from tkcast.report.charts import BLUE, FEWEST_FOR_A_LINE, INK, wall_clock

KINDS = (".png", ".svg", ".pdf")
MOST_PANELS = 6  # more would make the picture too tall to read
# The history shown gives the forecast a context without dwarfing it.
HORIZONS_BEHIND, FEWEST_BEHIND = 3, 24


def check_picture(path: Path) -> None:
    if path.suffix.lower() not in KINDS or path.is_dir():
        raise InputError(f"{path}: cannot draw a picture there. Give a file name that ends in {', '.join(KINDS)}.")


def draw_forecast(table: pd.DataFrame, history: Panel, path: Path, summing: Summing | None = None) -> None:
    """Draw the forecast to `path`, with a panel for each of the first few series and targets."""
    import matplotlib as mpl
    from matplotlib.figure import Figure

    summing = summing or Summing()
    # Totals go by their groups' names, and the history is summed likewise.
    table = with_labels(table, history)
    owners = _owners(history, summing)
    groups = table.groupby(["series", "target"], sort=False)
    count = min(groups.ngroups, MOST_PANELS)
    # A name with dollar signs in it is not a formula, and one in another script is drawn as well as the font can.
    style: Any = {
        "text.parse_math": False,
        "date.converter": "concise",
        "axes.spines.top": False,
        "axes.spines.right": False,
    }
    with mpl.rc_context(style), warnings.catch_warnings(action="ignore"), replacing(path) as scratch:
        figure = Figure(figsize=(10, 1.4 + 2.6 * count), dpi=120, layout="constrained")
        for axes, ((series, target), rows) in zip(figure.subplots(count, squeeze=False)[:, 0], groups, strict=False):
            past, times = _recent(history, owners == series, target, rows), _axis(history.grid, rows["time"])
            if not summing.cumulative:
                axes.plot(past.index, past, color=INK, linewidth=1.2, label="actual")
            if "plan" in rows:
                axes.plot(times, rows["plan"], color=INK, linewidth=1.2, linestyle="--", label="plan")
            axes.plot(
                times,
                rows["forecast"],
                color=BLUE,
                marker="o" if len(rows) < FEWEST_FOR_A_LINE else "",
                label=f"scenario {rows['scenario'].iloc[0]}" if "scenario" in rows else "forecast",
            )
            levels = list(rows.filter(regex=r"^q\d"))
            for low, high in list(zip(levels, reversed(levels), strict=True))[: len(levels) // 2]:
                axes.fill_between(
                    times, rows[low], rows[high], color=BLUE, alpha=0.18, linewidth=0, label=f"{low} to {high}"
                )
            if "rolled" in rows and rows["rolled"].any():
                axes.axvspan(times[rows["rolled"]][0], times[-1], color="0.93", zorder=0, label="rolled")
            name = f"{series} · {target}" if history.columns.series else target
            name += ", cumulative" * summing.cumulative
            axes.set_title(f"{name}, forecast from {history.grid.format_time(rows['origin'].iloc[0])}", loc="left")
            axes.grid(color="0.92")
        figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower left", ncols=6, frameon=False)
        if groups.ngroups > count:
            figure.suptitle(f"The first {count} of {groups.ngroups:,}", x=0.99, ha="right", size="medium")
        figure.savefig(scratch, format=path.suffix[1:].lower())


def _axis(grid: TimeGrid, times: Iterable[pd.Timestamp]) -> pd.Index:
    return (wall_clock(times) - STEP_ZERO).days if grid.numbered else wall_clock(times)


def _owners(history: Panel, summing: Summing) -> np.ndarray:
    """Name, for each series, the forecast that it is part of."""
    if not summing.by:
        return np.array(history.series)
    found = attributes(history)
    groups = found[summing.columns(found.columns)].add_prefix("by ").assign(series=GRAND_TOTAL)
    return with_labels(groups, history)["series"].to_numpy()


def _recent(history: Panel, members: np.ndarray, target: str, rows: pd.DataFrame) -> pd.Series:
    owner = history.series_of_row
    own = members[owner] & (history.positions < history.end[owner])
    sums = history.values[target][own].groupby(history.positions[own]).sum(min_count=1)
    times = _axis(history.grid, history.grid.times(sums.index.to_numpy()))
    return sums.set_axis(times).iloc[-max(HORIZONS_BEHIND * len(rows), FEWEST_BEHIND) :]
