"""How well the size and the hour of each day's peak were forecast."""

import pandas as pd

from tkcast.data.time_grid.grid import DAY, HOUR, TimeGrid


def peak_errors(rows: pd.DataFrame, forecast: pd.Series, grid: TimeGrid) -> dict[str, float]:
    """Score the size and the time of the daily peak, over the days that `rows` of forecasts cover whole."""
    if grid.step >= DAY:
        return {}
    positions = grid.positions(pd.DatetimeIndex(rows["time"]))
    values = rows[["series", "target", "actual"]].assign(forecast=forecast, day=grid.beginnings(positions).normalize())
    values = values.set_axis(pd.RangeIndex(len(rows))).dropna()
    size = values.groupby(["series", "target", "day"])["actual"].transform("size")
    days = values[size >= grid.steps_a_day - HOUR / grid.step - 0.5].groupby(["series", "target", "day"])[
        ["forecast", "actual"]
    ]
    if not days.ngroups:
        return {}
    height, place = days.max(), days.idxmax()
    apart = abs(positions[place["forecast"]] - positions[place["actual"]]) * grid.step / HOUR
    return {"peak_mae": float((height["forecast"] - height["actual"]).abs().mean()), "peak_hours": float(apart.mean())}
