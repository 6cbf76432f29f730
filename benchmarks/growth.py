"""How time and memory grow with the rows, the series, the look-back and the channels."""

import resource
import tracemalloc

import numpy as np
import pandas as pd

from benchmarks.timing import median_seconds
from tkcast import Forecaster
from tkcast.config.loading import make_params
from tkcast.data.dataset import load_dataset
from tkcast.data.features.preparing import Training, prepare
from tkcast.data.features.windows import Windows

ROWS, SERIES, CHANNELS = 10_000, 10, 300


def measure() -> dict[str, float]:
    # First, since a process's peak memory never falls.
    wide = pd.DataFrame(_waves(26_304, CHANNELS)).rename(columns=str)
    settings = {"window.lookback": 96, "tune.enabled": False, "train.members": 1, "train.steps": 100}
    wide_rows = wide.assign(time=pd.date_range("2020-01-01", periods=len(wide), freq="h"))
    Forecaster(list(wide), horizon=96, settings=settings | {"model.channel_attention": True}).fit(wide_rows)
    channels_gib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    base, longer, wider = _table(ROWS, SERIES), _table(10 * ROWS, SERIES), _table(ROWS, 10 * SERIES)
    seconds = [median_seconds(lambda rows=rows: _windows(rows, 168), 3) for rows in (base, longer, wider)]
    return {
        "channels_gib": channels_gib,
        "rows_time": seconds[1] / seconds[0],
        "series_time": seconds[2] / seconds[0],
        "rows_memory": _peak(longer, 168) / _peak(base, 168),
        "lookback_memory": _peak(longer, 1680) / _peak(longer, 168),
    }


def _waves(rows: int, columns: int) -> np.ndarray:
    random = np.random.default_rng(0)
    return 10 + np.sin(np.arange(rows)[:, None] * np.pi / 12 + random.random(columns)) + random.random((rows, columns))


def _table(rows: int, series: int) -> pd.DataFrame:
    times = np.tile(pd.date_range("2010-01-01", periods=rows, freq="h"), series)
    values = _waves(rows, series).T.ravel()
    return pd.DataFrame({"time": times, "id": np.arange(series).repeat(rows), "y": values, "x": values[::-1]})


def _windows(rows: pd.DataFrame, lookback: int) -> Windows:
    params = make_params({"data.target": "y", "data.series": "id", "data.known": "x", "window.lookback": lookback})
    panel, split = load_dataset(rows, params)
    return Windows(panel, prepare(Training(panel, split.training_end(panel)), params), params)


def _peak(rows: pd.DataFrame, lookback: int) -> int:
    tracemalloc.start()
    _windows(rows, lookback)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak
