"""The forecast from each series' last value, to any horizon."""

import numpy as np
import pandas as pd

from tkcast.data.panel import Panel
from tkcast.data.windows import Windows, every_target, reach_of
from tkcast.errors import InputError, listing
from tkcast.evaluation.tables import banded_table
from tkcast.model.fitted import FittedModel, in_chunks
from tkcast.model.intervals import Band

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


def forecast_ahead(model: FittedModel, panel: Panel, horizon: int) -> pd.DataFrame:
    """A banded table."""
    window, end = model.params.window, panel.observed_span[1]
    windows, steps = model.windows(panel, end), np.arange(horizon)
    band = Band.joined(model.band(windows, *chunk) for chunk in in_chunks(windows.last_origins(), windows))
    # A rolled step takes the band of one at the same point of the cycle.
    cycle = next((period for period in panel.grid.periods if period <= window.horizon), window.horizon)
    alike = np.where(steps < window.horizon, steps, window.horizon - cycle + (steps - window.horizon) % cycle)
    band = Band(*(values[:, alike] for values in vars(band).values()))
    panel = _rolled(model, panel, horizon) if horizon > window.horizon else windows.panel
    origins, targets = every_target(panel.rows(np.arange(len(end)), end - 1), windows.sizes.targets)
    if horizon <= window.horizon:
        return banded_table(panel, origins, targets, window.gap + 1 + steps, band).drop(columns="actual")
    # Each roll is taken to add an independent error as large as the first one's.
    growth = np.sqrt(1 + steps // window.horizon)
    forecast = panel.targets[origins[:, None] + window.gap + 1 + steps, targets[:, None]]
    band = Band(forecast, band.below * growth, band.above * growth, band.floor)
    table = banded_table(panel, origins, targets, window.gap + 1 + steps, band).drop(columns="actual")
    return table.assign(rolled=table["step"] > window.lead)


def _rolled(model: FittedModel, panel: Panel, horizon: int) -> Panel:
    """The end of the panel, with forecasts for its targets from each series' origin on."""
    window, end = model.params.window, panel.observed_span[1]
    preparation = model.preparation.for_panel(panel, end, model.params)
    history = reach_of(preparation, window) + window.lead
    whole = panel.reframed(end - history, end + window.gap + horizon)
    values = whole.targets.copy()
    # Earlier origins fill the gap. The last one is drawn back, so that it needs no covariates past the horizon.
    later = [min(shift, horizon - window.horizon) for shift in range(window.horizon, horizon, window.horizon)]
    shifts = [*range(0, -window.lead, -window.horizon), *later]
    for shift in shifts:
        known = whole.with_values(values) if shift > 0 else whole
        windows = Windows(known.reframed(end + shift - history, end + shift + window.lead), preparation, window)
        origins = windows.panel.rows(np.arange(len(end)), end - 1 + shift)
        forecast = np.concatenate([model.forecast(windows, *chunk) for chunk in in_chunks(origins, windows)])
        forecast = forecast.reshape(len(end), -1, window.horizon).transpose(0, 2, 1)
        steps = shift + np.arange(window.gap + 1, window.lead + 1)
        rows = whole.rows(np.arange(len(end)), end - 1)[:, None] + steps[steps > 0]
        values[rows] = np.where(np.isnan(values[rows]), forecast[:, steps > 0], values[rows])
    return whole.with_values(values)
