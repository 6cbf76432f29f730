"""Tables for the timings, generated so that nothing has been tuned to them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

STORES, DEPARTMENTS, HORIZON = 10, 7, 28
SERIES_AT_ONCE = 1000
IDS = ["item", "store"]


def meters(hours: int, targets: int = 1, seed: int = 19) -> pd.DataFrame:
    """Hourly readings that follow the day, the week and the temperature."""
    random, step = np.random.default_rng(seed), np.arange(hours)
    weather = 12 - 9 * np.cos(step * np.pi / 4380) + _wander(random, (hours, 1), 0.97)[:, 0]
    day = np.sin(step[:, None] * np.pi / 12 + random.uniform(0, 6, targets))
    values = 100 + 20 * day + (-8 * (step // 24 % 7 > 4) + 1.5 * abs(weather - 16))[:, None]
    values += 1.5 * _wander(random, (hours, targets), 0.8)
    rows = pd.DataFrame(values.round(2), columns=[f"meter{number}" for number in range(targets)])
    return rows.assign(time=pd.date_range("2021-01-01", periods=hours, freq="h"), temperature=weather.round(1))


def catalogue(series: int, days: int, first: int = 0) -> pd.DataFrame:
    """Daily sales of items in stores, as in M5: mostly small counts, with weekly prices and shared events."""
    shared, random, day = np.random.default_rng(5), np.random.default_rng([5, first]), np.arange(days)
    event, number = shared.random(days) < 0.08, np.arange(first, first + series)
    weekday = 1 + random.uniform(0.05, 0.3, (series, 1)) * np.array([-0.6, -0.9, -0.9, -0.5, 0.3, 1.3, 1.3])[day % 7]
    year = 1 + random.uniform(0, 0.3, (series, 1)) * np.sin(day / 58.13 + random.uniform(0, 6, (series, 1)))
    cut = (random.random((series, days // 7 + 1)) < 0.1) * random.uniform(0.1, 0.4, (series, days // 7 + 1))
    cut = cut[:, day // 7]
    rate = random.lognormal(-0.5, 1.1, (series, 1)) * weekday * year * (1 - cut) ** -random.uniform(1, 3, (series, 1))
    rate *= np.exp(0.03 * _wander(random, (days, series), 0.995).T) * (
        1 + event * random.uniform(-0.2, 0.5, (series, 1))
    )
    columns = {
        "date": np.tile(pd.date_range("2011-01-31", periods=days).to_numpy(), series),
        "item": pd.Categorical([f"item {own // STORES}" for own in number]).repeat(days),
        "store": pd.Categorical([f"store {own % STORES}" for own in number]).repeat(days),
        "department": pd.Categorical([f"dept {own // STORES % DEPARTMENTS}" for own in number]).repeat(days),
        "sales": random.poisson(rate * random.gamma(4, 1 / 4, rate.shape)).ravel().astype("float32"),
        "price": (random.lognormal(1, 0.6, (series, 1)) * (1 - cut)).round(2).ravel(),
        "event": np.tile(event, series).astype("int8"),
    }
    return pd.DataFrame(columns)


def write_catalogue(path: Path, series: int, days: int) -> pd.DataFrame:
    """Write a catalogue as Parquet, with a horizon of rows ahead. Return the sales that are hidden in those."""
    hidden, writer = [], None
    for first in range(0, series, SERIES_AT_ONCE):
        rows = catalogue(min(SERIES_AT_ONCE, series - first), days + HORIZON, first)
        rows = rows.astype(dict.fromkeys(rows.select_dtypes("category"), "str"))
        ahead, sales = rows["date"] > rows["date"].max() - pd.Timedelta(days=HORIZON), rows["sales"].to_numpy()
        unit = np.sqrt(np.mean(np.diff(sales.reshape(-1, days + HORIZON)[:, :days]) ** 2, axis=1))
        hidden.append(rows.loc[ahead, [*IDS, "date", "sales"]].assign(unit=unit.repeat(HORIZON)))
        table = pa.Table.from_pandas(rows.assign(sales=rows["sales"].mask(ahead)), preserve_index=False)
        (writer := writer or pq.ParquetWriter(path, table.schema)).write_table(table)
    assert writer
    writer.close()
    return pd.concat(hidden)


def catalogue_errors(forecasts: pd.DataFrame, hidden: pd.DataFrame) -> dict[str, float]:
    """Score `forecast` as M5 scores a series, and by its error as a share of the sales."""
    rows = hidden.merge(forecasts[[*IDS, "date", "forecast"]].astype(hidden[[*IDS, "date"]].dtypes))
    assert len(rows) == len(hidden)
    missed = rows["forecast"] - rows["sales"]
    scaled = ((missed / rows["unit"]) ** 2).groupby([rows[name] for name in IDS]).mean() ** 0.5
    return {"rmsse": float(scaled.mean()), "wape": float(missed.abs().sum() / rows["sales"].sum())}


def _wander(random: np.random.Generator, shape: tuple[int, int], memory: float) -> np.ndarray:
    from scipy.signal import lfilter

    return lfilter([1], [1, -memory], random.normal(size=shape), axis=0)
