"""mlforecast with LightGBM's defaults, on the catalogue of M5's size. Its fit and its forecast each read the file."""

import resource
import tempfile
import time
from pathlib import Path

import lightgbm
import pandas as pd
from mlforecast import MLForecast
from mlforecast.lag_transforms import RollingMean, SeasonalRollingMean

from benchmarks.generated import HORIZON, catalogue_errors, write_catalogue

TEXT, KNOWN = ["item", "store", "department"], ["price", "relative_price", "event"]


def measure(series: int, days: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        hidden = write_catalogue(path := Path(folder, "sales.parquet"), series, days)
        model = MLForecast(
            lightgbm.LGBMRegressor(verbose=-1, n_jobs=1),
            "D",
            lags=[1, 7, 14, 28],
            lag_transforms={1: [RollingMean(n, 1) for n in (7, 28, 112)], 7: [SeasonalRollingMean(7, 8, 1)]},
            date_features=["dayofweek", "month"],
        )
        started = time.process_time()
        model.fit(_read(path)[0], static_features=TEXT[1:])
        fitted = time.process_time()
        past, ahead, names = _read(path)
        read = time.process_time()
        model.predict(HORIZON, X_df=ahead)
        loaded = time.process_time()
        made = model.predict(HORIZON, new_df=past, X_df=ahead)
        seconds = time.process_time() - loaded + read - fitted
    made = made.join(names, on="unique_id").rename(columns={"ds": "date", "LGBMRegressor": "forecast"})
    return {
        "fit_seconds": fitted - started,
        "forecast_seconds": seconds,
        "loaded_seconds": loaded - read,
        "gib": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20,
        **catalogue_errors(made.assign(forecast=made["forecast"].clip(lower=0)), hidden),
    }


def _read(path: Path) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """Return the past rows, the rows ahead, and each series' ids."""
    rows = pd.read_parquet(path, read_dictionary=TEXT).rename(columns={"date": "ds", "sales": "y"})
    rows["unique_id"] = rows.groupby(TEXT[:2], observed=True, sort=False).ngroup().astype("int32")
    rows["price"] = rows["price"].astype("float32")
    rows["relative_price"] = rows["price"] / rows.groupby("unique_id")["price"].transform("max")
    ahead = rows[rows["y"].isna()]
    names = ahead.drop_duplicates("unique_id").set_index("unique_id")[TEXT[:2]]
    return rows.drop(columns="item").dropna(subset="y"), ahead[["unique_id", "ds", *KNOWN]], names
