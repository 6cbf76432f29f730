"""A day's forecast as the file to submit."""

from pathlib import Path

import numpy as np
import pandas as pd

from tkcast.config.params import SubmitParams
from tkcast.data.time_grid.grid import DAY, TimeGrid
from tkcast.data.writing import write_table, write_workbook
from tkcast.errors import InputError


def write_submission(table: pd.DataFrame, grid: TimeGrid, day: range, params: SubmitParams, path: Path) -> None:
    check_complete(table, grid, day)
    rows = _long(table, grid, day, params) if params.layout == "long" else _wide(table, grid, day, params)
    (write_workbook if params.file == "xlsx" else write_table)(rows, path)


def check_complete(table: pd.DataFrame, grid: TimeGrid, day: range) -> None:
    """Check that every series and target has each of the day's steps, once and in order, with finite values."""
    for (series, target), rows in table.groupby(["series", "target"], sort=False):
        figures = rows.filter(regex=r"^(forecast$|mean$|q\d)").to_numpy(np.float64)
        if grid.positions(pd.DatetimeIndex(rows["time"])).tolist() != list(day) or not np.isfinite(figures).all():
            raise InputError(
                f"the forecast of {target!r} in series {series!r} lacks some of the day's {len(day)} steps, so no "
                "file is written. Ingest readings of it."
            )


def _long(table: pd.DataFrame, grid: TimeGrid, day: range, params: SubmitParams) -> pd.DataFrame:
    """Lay out a row for each period, from 1. Times carry their offset, for the halves of a repeated hour."""
    positions, ending = grid.positions(pd.DatetimeIndex(table["time"])), params.stamps == "ending"
    stamps = grid.times(positions - (grid.ending - ending) * (grid.step < DAY))
    keys = {"day": str(grid.beginnings(positions[:1])[0].date()), "period": positions - day.start + 1}
    keys[f"period_{params.stamps}"] = stamps.map(
        lambda stamp: stamp.isoformat(" ", "minutes" if not stamp.second else "seconds")
    )
    return pd.concat([table.loc[:, :"target"].assign(**keys), table.loc[:, "forecast":]], axis=1)


def _wide(table: pd.DataFrame, grid: TimeGrid, day: range, params: SubmitParams) -> pd.DataFrame:
    """Lay out a column for each period, from 00:00 or to 24:00. The second of a repeated hour has a star."""
    starts = grid.beginnings(np.array(day))
    seconds = (starts - starts.normalize()).total_seconds() + (params.stamps == "ending") * grid.step / 1e6
    labels = pd.Index(
        [f"{s // 3600:02}:{s // 60 % 60:02}" + (f":{s % 60:02}" if s % 60 else "") for s in seconds.astype(int)]
    )
    labels = labels + np.where(labels.duplicated(), "*", "")
    keys = list(table.loc[:, :"target"])
    rows = [
        [*key, str(starts[0].date()), name, *own[name]]
        for key, own in table.groupby(keys, sort=False)
        for name in own.loc[:, "forecast":]
    ]
    return pd.DataFrame(rows, columns=[*keys, "day", "value", *labels])
