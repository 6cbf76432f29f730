"""The forecast of last resort, which needs no model: the same time of the same weekday."""

import numpy as np
import pandas as pd

from tkcast.config.params import CleanParams
from tkcast.data.features.scale import ASSUMED_SPREAD
from tkcast.data.quality.clean import without_faults
from tkcast.data.series.panel import Panel, drop_empty_series
from tkcast.data.time_grid.grid import DAY
from tkcast.forecasting.tables import banded_table
from tkcast.models.intervals import TAIL, Band

SEASONAL_NAIVE = "seasonal naive"
# The band is from the last weeks' errors. A series that has been silent for a fortnight is no longer forecast.
WEEKS_FOR_THE_BAND, RETIRED_AFTER = 4, 14 * DAY


def still_read(panel: Panel) -> Panel:
    panel = drop_empty_series(panel)[0]
    end = panel.end
    return panel.only(end >= end.max(initial=0) - max(RETIRED_AFTER // panel.grid.step, 1))


def naive_forecast(panel: Panel, first: np.ndarray, horizon: int, clean: CleanParams) -> pd.DataFrame:
    """Repeat the same time of the same weekday, or else of the latest day, or else the last value, from `first` on."""
    origins = panel.end - 1
    panel = without_faults(panel, clean).reframed(panel.first, np.maximum(panel.first + panel.lengths, first + horizon))
    owner, clock, values = panel.series_of_row, panel.grid.clock(panel.positions), pd.DataFrame(panel.targets)
    earlier = values.groupby([owner, clock % max(panel.grid.periods, default=1)]).ffill()
    week_before = values.groupby([owner, clock % max(panel.grid.periods, default=1)]).shift()
    for cycle in [*panel.grid.periods[-2::-1], 1]:
        earlier = earlier.fillna(values.groupby([owner, clock % cycle]).ffill())
    recent = panel.positions >= panel.end[owner] - WEEKS_FOR_THE_BAND * max(panel.grid.periods, default=7)
    widths = (values - week_before).abs()[recent].groupby(owner[recent]).quantile(1 - 2 * TAIL)
    # Under a cycle of values gives no certainty.
    widths = widths.fillna(ASSUMED_SPREAD * values.abs().groupby(owner).mean()).fillna(0).to_numpy()
    floors = np.where(panel.by_series(panel.targets).min().to_numpy() >= 0, 0, -np.inf)
    tables = []
    for series, origin in enumerate(origins):
        row, steps = panel.rows(np.array([series]), np.array([origin])), first[series] - origin + np.arange(horizon)
        forecast = earlier.to_numpy()[row + steps].T
        width, floor = (np.broadcast_to(own[series, :, None], forecast.shape) for own in (widths, floors))
        targets = np.arange(len(forecast))
        tables.append(
            banded_table(
                panel, row.repeat(len(targets)), targets, steps, Band(forecast, width, width, 0 * width, floor)
            )
        )
    return (
        pd.concat(tables, ignore_index=True)
        .drop(columns="actual")
        .dropna(subset="forecast")
        .assign(fallback=SEASONAL_NAIVE)
    )
