"""Each model's daily errors on the rows so far, by which the gate and the check for drift judge it.

They are worked out afresh from each origin, so a model can be judged on days for which nobody asked it. They are the
model's own, before any correction: a corrected error would hide the drift that calls for a new model.
"""

import zlib

import numpy as np
import pandas as pd

from tkcast.data.features.chunks import in_chunks
from tkcast.data.series.split import Stretch, bounds
from tkcast.errors import InputError
from tkcast.forecasting.rolling import Rolling, roll
from tkcast.models.fitted import FittedModel
from tkcast.upkeep.live_data import LiveData

# A few origins a day stand for all. Beyond the second figure there are fewer, and beyond the third a sample of series.
ORIGINS_A_DAY, ENOUGH_WINDOWS, MOST_WINDOWS = 4, 2048, 16_384


def daily_errors(
    live: LiveData, model: FittedModel, stretch: Stretch, rival: FittedModel | None = None
) -> pd.DataFrame:
    """Return `error` (MAE) and `unit` by series, target and day, where there is one. The last day is -1.

    The origins are the same as the `rival` gets.
    """
    panel, day = live.recorded(model), live.cadence(model).day
    start, stop = bounds(stretch, panel)
    trusted, panel = live.trusted(model), panel.before(stop)
    horizon, targets = model.params.window.horizon, len(panel.columns.target)
    pairs = int((stop - start).sum()) * targets
    stride = min(max(day // ORIGINS_A_DAY, pairs // ENOUGH_WINDOWS, 1), horizon)
    try:
        rolling = roll(model, panel, stretch, stride)
    except InputError:
        return pd.DataFrame({"error": [], "unit": []}, pd.MultiIndex.from_arrays([[]] * 3))
    windows, days = rolling.windows, -(-int((stop - start).max()) // day)
    # A fault that began within the stretch may have shown only after it.
    padded, stop = windows.panel, bounds(stretch, windows.panel)[1]
    trusted = trusted.only(np.isin(trusted.series, padded.series)).before(stop)
    actual = trusted.reframed(padded.first, padded.first + padded.lengths).targets
    total, count = np.zeros((2, len(windows.panel.series), targets, days))
    most = min(MOST_WINDOWS, *(own.affords(panel) * targets for own in (model, rival or model)))
    for origins, target in in_chunks(_sample(rolling, stretch.start, most * stride / pairs), windows):
        rows = windows.forecast_rows(origins)
        error = np.abs(model.forecast_as_issued(windows, origins, target) - actual[rows, target[:, None]])
        # A stretch shorter than the horizon ends within the forecast, where nothing is recorded.
        when = np.minimum((windows.panel.positions[rows] - stop[windows.panel.series_of_row[rows]]) // day, -1)
        cell = windows.panel.series_of_row[rows], target[:, None], when
        np.add.at(total, cell, np.nan_to_num(error))
        np.add.at(count, cell, ~np.isnan(error))
    index = pd.MultiIndex.from_product([windows.panel.series, panel.columns.target, range(-days, 0)])
    error, unit = total / np.where(count > 0, count, np.nan), windows.scaler.yardstick.repeat(days)
    return pd.DataFrame({"error": error.ravel(), "unit": unit}, index).dropna()


def _sample(rolling: Rolling, start: int, share: float) -> np.ndarray:
    """Sample that share of the origins, by series name and time, so that every model gets the same ones."""
    panel, origins = rolling.windows.panel, rolling.origins
    names = np.array([zlib.crc32(name.encode()) for name in panel.series])[panel.series_of_row[origins]]
    return origins[pd.util.hash_array(names + panel.positions[origins] - start) / 2**64 < share]


def by_day(errors: pd.DataFrame, *, scaled: bool) -> pd.DataFrame:
    """Average over series and targets, each in units of its own spread if `scaled`, so that none decides alone."""
    values = errors.drop(columns="unit")
    return (values.div(errors["unit"], axis=0) if scaled else values).groupby(level=2).mean()


def is_several(model: FittedModel) -> bool:
    return len(model.preparation.columns.target) > 1 or model.preparation.columns.series is not None
