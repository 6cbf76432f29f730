"""The forecast from each series' origin, to any horizon."""

import logging

import numpy as np
import pandas as pd

from tkcast.config.params import WindowParams
from tkcast.data.features.chunks import in_chunks
from tkcast.data.features.pairs import every_target
from tkcast.data.features.windows import Windows
from tkcast.data.quality.faults import describe_faults, joined_faults, list_faults
from tkcast.data.series.panel import Panel
from tkcast.data.time_grid.grid import TimeGrid
from tkcast.errors import InputError, listing
from tkcast.forecasting.future import ForecastInputs
from tkcast.forecasting.tables import banded_table
from tkcast.models.fitted import FittedModel
from tkcast.models.intervals import Band
from tkcast.spreading import spread

log = logging.getLogger(__name__)

# As for window.horizon.
LONGEST_HORIZON = 10_000


def checked_horizon(model: FittedModel, horizon: int | None) -> int:
    own = model.params.window.horizon
    if horizon is not None and not 1 <= horizon <= LONGEST_HORIZON:
        raise InputError(f"the horizon cannot be {horizon}. Give a number of steps from 1 to {LONGEST_HORIZON:,}.")
    if (horizon or own) > own and (observed := model.preparation.encoding.names("observed")):
        raise InputError(
            f"the model forecasts {own} steps, and cannot roll on to {horizon}: it reads {listing(observed)}, of which "
            f"nothing is known after the origin. Train with window.horizon={horizon}, or without those columns."
        )
    return horizon or own


def forecast_ahead(model: FittedModel, ready: ForecastInputs, horizon: int, *, stand_ins: bool = False) -> pd.DataFrame:
    """Forecast each series from its origin, as a banded table. `stand_ins` are copies of some, and have no total."""
    jobs = ((*own, ready.origins[place], horizon, stand_ins) for place, *own in model.for_partitions(ready.panel))
    tables, faults = zip(*spread(_forecast_partition, jobs), strict=True)
    if not stand_ins and len(listed := joined_faults(faults)):
        log.warning("Untrusted values are masked: %s.", describe_faults(listed))
    return pd.concat(tables, ignore_index=True)


def _forecast_partition(
    model: FittedModel, panel: Panel, origins: np.ndarray, horizon: int, stand_ins: bool
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the banded table, and the list of the faults in the look-backs."""
    windows = model.windows(panel, origins + 1)
    faults = list_faults(windows.recorded, windows.faults, origins + 1 - windows.lookback)
    return _banded(model, windows, origins + 1, horizon, stand_ins=stand_ins), faults


def _banded(model: FittedModel, windows: Windows, end: np.ndarray, horizon: int, *, stand_ins: bool) -> pd.DataFrame:
    window, steps = model.params.window, np.arange(horizon)
    panel, rows = windows.panel, windows.panel.rows(np.arange(len(end)), end - 1)
    band = Band.joined(model.band(windows, *chunk) for chunk in in_chunks(rows, windows))
    band = band if stand_ins else model.reconciled(windows, *every_target(rows, windows.sizes.targets), band)
    alike = own_steps(steps, window, panel.grid)
    band = Band(*(values[:, alike] for values in vars(band).values()))
    panel = _rolled(model, windows, end, horizon) if horizon > window.horizon else panel
    origins, targets = every_target(panel.rows(np.arange(len(end)), end - 1), windows.sizes.targets)
    if horizon <= window.horizon:
        return banded_table(panel, origins, targets, window.gap + 1 + steps, band).drop(columns="actual")
    growth = model.calibration.widening(window.gap + 1 + alike, window.gap + 1 + steps)
    forecast = panel.targets[origins[:, None] + window.gap + 1 + steps, targets[:, None]]
    forecast = np.where(steps < window.horizon, band.forecast, forecast)
    band = Band(forecast, band.below * growth, band.above * growth, band.lift, band.floor)
    table = banded_table(panel, origins, targets, window.gap + 1 + steps, band).drop(columns="actual")
    return table.assign(rolled=table["step"] > window.lead)


def own_steps(steps: np.ndarray, window: WindowParams, grid: TimeGrid) -> np.ndarray:
    """Map steps, counted from 0, into the model's horizon. A rolled one goes to the same point of the cycle."""
    cycle = next((period for period in grid.periods if period <= window.horizon), window.horizon)
    return np.where(steps < window.horizon, steps, window.horizon - cycle + (steps - window.horizon) % cycle)


def _rolled(model: FittedModel, first: Windows, end: np.ndarray, horizon: int) -> Panel:
    """Return the end of the trusted rows, with forecasts for their targets from each series' origin on."""
    window = model.params.window
    # The model's own forecasts are no faults, however flat.
    cleaner = first.preparation.cleaner.model_copy(update={"norms": None})
    preparation = first.preparation.model_copy(update={"cleaner": cleaner})
    silence = first.silence(*every_target(first.panel.rows(np.arange(len(end)), end - 1), first.sizes.targets))
    history = first.reach + window.lead + int(silence.max())
    whole = first.panel.reframed(end - history, end + window.gap + horizon)
    values = whole.targets.copy()
    # Earlier origins fill the gap. The last one is drawn back, so that it needs no covariates past the horizon.
    later = [min(shift, horizon - window.horizon) for shift in range(window.horizon, horizon, window.horizon)]
    shifts = [*range(0, -window.lead, -window.horizon), *later]
    for shift in shifts:
        known = whole.with_target_values(values) if shift > 0 else whole
        windows = Windows(known.reframed(end + shift - history, end + shift + window.lead), preparation, model.params)
        origins = windows.panel.rows(np.arange(len(end)), end - 1 + shift)
        forecast = np.concatenate([model.forecast(windows, *chunk) for chunk in in_chunks(origins, windows)])
        forecast = forecast.reshape(len(end), -1, window.horizon).transpose(0, 2, 1)
        steps = shift + np.arange(window.gap + 1, window.lead + 1)
        rows = whole.rows(np.arange(len(end)), end - 1)[:, None] + steps[steps > 0]
        values[rows] = np.where(np.isnan(values[rows]), forecast[:, steps > 0], values[rows])
    return whole.with_target_values(values)
