"""Forecasts as tables. Inside tkcast a row carries its median and its band; users get quantiles instead."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from tkcast.data.series.panel import Panel
from tkcast.models.intervals import Band, Calibration

WIDTHS = ["below", "above"]
BAND = ["forecast", *WIDTHS, "lift", "floor"]


def banded_table(
    panel: Panel, origins: np.ndarray, targets: np.ndarray, steps: np.ndarray, band: Band, **more: np.ndarray
) -> pd.DataFrame:
    """Build a row for each series, target, origin and step, in that order, with the recorded value as `actual`."""
    order = np.lexsort((origins, targets, panel.series_of_row[origins]))
    rows = (origins[order, None] + steps).ravel()
    origins, targets = (np.repeat(column[order], len(steps)) for column in (origins, targets))
    return pd.DataFrame(
        {
            "series": pd.Index(panel.series).take(panel.series_of_row[origins]),
            "target": pd.Index(panel.columns.target).take(targets),
            "origin": panel.grid.times(panel.positions[origins]),
            "time": panel.grid.times(panel.positions[rows]),
            "step": rows - origins,
            **{name: values[order].ravel() for name, values in vars(band).items()},
            "actual": panel.targets[rows, targets],
            **{name: values[order].ravel() for name, values in more.items()},
        }
    )


def quantile_name(level: float) -> str:
    return f"q{level:g}"


def quantiles_of(band: Band, calibration: Calibration, levels: Sequence[float]) -> dict[str, np.ndarray]:
    """Return the quantiles by column name. Each lies a multiple of one width from the median, so none cross."""
    return {
        quantile_name(level): np.maximum(
            band.forecast + multiple * (band.above if multiple > 0 else band.below), band.floor
        )
        for level, multiple in zip(levels, calibration.multiples(levels), strict=True)
    }


def band_of(table: pd.DataFrame) -> Band:
    return Band(*(table[name].to_numpy() for name in BAND))


def point_and_mean(table: pd.DataFrame, mean_targets: Collection[str]) -> tuple[pd.Series, pd.Series]:
    """Return what users get as `forecast`, which is the mean for the `mean_targets`, and the mean."""
    median, mean = table["forecast"], pd.Series(band_of(table).mean, table.index)
    return mean.where(table["target"].isin(mean_targets), median) if mean_targets else median, mean


def with_quantiles(
    table: pd.DataFrame, calibration: Calibration, levels: Sequence[float], mean_targets: Collection[str]
) -> pd.DataFrame:
    """Replace the band by quantiles and the mean."""
    point, mean = point_and_mean(table, mean_targets)
    columns = {"forecast": point, **quantiles_of(band_of(table), calibration, levels), "mean": mean}
    before, after = table.loc[:, :"forecast"].iloc[:, :-1], table.loc[:, "floor":].iloc[:, 1:]
    return pd.concat([before, pd.DataFrame(columns, table.index), after], axis=1)


def absolute_errors(table: pd.DataFrame) -> pd.Series:
    return (table["forecast"] - table["actual"]).abs()


def mae_by_target(table: pd.DataFrame) -> pd.Series:
    return absolute_errors(table).groupby(table["target"], sort=False).mean()


def coverage(table: pd.DataFrame) -> float:
    """Return the share of the actual values that lie in the 80% band."""
    rows = table.dropna(subset="actual")
    return float(rows["actual"].between(rows["q0.1"], rows["q0.9"]).mean())
