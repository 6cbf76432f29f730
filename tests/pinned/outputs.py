"""What tkcast computes on generated tables. `python -m tests.pinned.outputs` records it anew in outputs.json."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from tests.forecasting.world import SETTINGS, WITH_ARCHIVE
from tests.support import BLEND, daily_sales, hourly_load, quick, tiny, until
from tkcast import Forecaster

RECORD = Path(__file__).with_name("outputs.json")
KEPT_ROWS = 6


def load_with_weather():
    rows = hourly_load()
    rows.loc[[300, 1100], "y"], rows.loc[500:503, "y"] = -9999, np.nan
    settings = BLEND | {"train.members": 2, "tune.enabled": True, "tune.trials": 2, "tune.steps": 10}
    return tiny(known="temperature", observed="wind", settings=settings), until(rows, 1187)


def stores():
    rows = pd.concat(daily_sales(300, 10.0 * 3**n, seed=n).assign(store=f"s{n}")[40 * n :] for n in range(3))
    return quick({"decompose.box_cox": True}, series="store", horizon=7), rows


def short_months():
    time, noise = pd.date_range("2019-01-01", periods=50, freq="MS"), np.random.default_rng(0).normal(size=(2, 50))
    values = 50 + np.arange(50) + 8 * np.sin(time.month.to_numpy() / 2) + noise
    rows = pd.DataFrame({"time": time, "a": values[0], "b": -values[1]})
    return quick({"model.preset": "timetk-ffn", "train.steps": 10}, ["a", "b"], horizon=6), rows


def issued_weather():
    rows = WITH_ARCHIVE.assign(y=WITH_ARCHIVE["y"].where(WITH_ARCHIVE["time"] < "2024-10-29"))
    return Forecaster(settings=SETTINGS | {"train.steps": 20}), rows


TABLES = {table.__name__: table for table in (load_with_weather, stores, short_months, issued_weather)}


def outputs(name):
    forecaster, rows = TABLES[name]()
    forecaster.fit(rows)
    tables = {
        "predict": forecaster.predict(rows),
        "backtest": forecaster.backtest(rows, stride=5),
        "adapted": forecaster.adapt(rows).predict(rows),
        "anomalies": forecaster.anomalies(rows),
        "scores": pd.DataFrame(forecaster.score(rows).metrics["test"]).sort_index(),
        "influence": pd.DataFrame({"influence": forecaster.explain(rows).influence}),
    }
    return {kind: _digest(table.select_dtypes("float").to_numpy()) for kind, table in tables.items()}


def _digest(values):
    """The number of rows, each column's mean size, and a few whole rows."""
    kept = values[np.linspace(0, len(values) - 1, KEPT_ROWS).astype(int)]
    return [float(f"{value:.7g}") for value in np.nan_to_num([len(values), *np.nanmean(abs(values), 0), *kept.flat])]


if __name__ == "__main__":
    lines = [f"{json.dumps(name)}: {json.dumps(outputs(name))}" for name in TABLES]
    RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n")
