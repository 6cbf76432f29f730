"""A run's results as three small pictures, for pages that cannot show the report."""

from pathlib import Path

import pandas as pd

from tkcast.report.charts import BLUE, INK

COLOURS = {"actual": INK, "linear": "0.45", "seasonal_naive": "0.7", "present": "tab:orange", "training_loss": "0.6"}


def draw_run(folder: Path, sample: pd.DataFrame, by_step: pd.DataFrame, curves: pd.DataFrame) -> None:
    """Draw the first test forecasts, the error by step and the learning curves. Each table has the column `step`."""
    pictures = {
        "forecast": (sample, ["actual", "forecast"], "The first test forecasts", "steps into the test part"),
        "error_by_step": (by_step, ["model", "present", "linear", "seasonal_naive"], "Test MAE", "steps ahead"),
        "learning": (curves, ["training_loss", "validation_error"], "Learning, mean over the networks", "step"),
    }
    for name, (table, columns, title, across) in pictures.items():
        if len(table):
            _draw(folder / f"{name}.png", table.set_index("step").filter(columns), title, across)


def _draw(path: Path, lines: pd.DataFrame, title: str, across: str) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 3.8), dpi=100)
    axes = figure.add_axes((0.09, 0.14, 0.89, 0.76), xlabel=across)
    for name, values in lines.items():
        marker = "o" if len(values) == 1 else ""
        axes.plot(values.index, values, marker=marker, color=COLOURS.get(name, BLUE), label=name.replace("_", " "))
    axes.set_title(title, loc="left")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="0.92")
    axes.legend(frameon=False, ncols=4, loc="lower right", bbox_to_anchor=(1, 0.98))
    figure.savefig(path)
