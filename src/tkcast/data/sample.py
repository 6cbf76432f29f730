"""Generated tables for a first try: hourly load with its weather, and the order lines of some stores."""

import numpy as np
import pandas as pd

SETTINGS: dict[str, dict[str, object]] = {
    "load": {"data.target": ["load"], "data.known": ["temperature", "holiday"]},
    "sales": {
        "data.target": ["quantity"],
        "data.series": ["store", "item"],
        "data.known": ["promotion"],
        "data.aggregate": "sum",
        "window.horizon": 28,
    },
}
ITEMS = {
    "bakery": ["baguette", "croissant", "rye bread", "muffin", "bagel"],
    "drinks": ["apple juice", "cola", "mineral water", "cider"],
    "household": ["batteries", "candles", "light bulb", "sponge"],
}


def sample_load(days: int = 365, future_hours: int = 24, seed: int = 0) -> pd.DataFrame:
    """Generate hourly load and weather. The last `future_hours` rows have no load, ready to be forecast."""
    random = np.random.default_rng(seed)
    times = pd.date_range("2024-01-01", periods=24 * days + future_hours, freq="h")
    hour, day = times.hour.to_numpy(), np.arange(len(times)) // 24

    def drift(hours: int, size: float) -> np.ndarray:
        smoothed = pd.Series(random.normal(size=len(times) + 10 * hours)).ewm(span=hours).mean().to_numpy()
        return size * np.sqrt(hours) * smoothed[-len(times) :]

    season = -np.cos(2 * np.pi * (times.day_of_year.to_numpy() - 20) / 365)
    temperature = 14 + 7 * season + 4 * np.sin(2 * np.pi * (hour - 9) / 24) + drift(72, 4)
    holiday = (random.random(day[-1] + 1) < 0.04)[day]
    working = (times.day_of_week < 5) & ~holiday
    activity = np.exp(-(((hour - 9) / 3) ** 2)) * np.where(working, 1, 0.3) + np.exp(-(((hour - 18.5) / 3) ** 2))
    heating, cooling = np.maximum(15 - temperature, 0), np.maximum(temperature - 20, 0)
    load = 900 + 80 * working + 260 * activity + 14 * heating + 9 * cooling**1.5 + drift(96, 15) + drift(2, 9)
    load[24 * days :] = np.nan
    return pd.DataFrame(
        {
            "time": times,
            "load": load.round(1),
            "temperature": temperature.round(1),
            "holiday": holiday.astype(int),
        }
    )


def sample_sales(days: int = 540, future_days: int = 28, seed: int = 0) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Generate the order lines of four stores, and the list of their items.

    One item has stopped, one is yet to be launched, and some days are out of stock. The last rows have no quantity,
    and give the planned promotions.
    """
    random, dates = np.random.default_rng(seed), pd.date_range("2024-01-01", periods=days + future_days)
    items = pd.DataFrame([(item, kind) for kind, own in ITEMS.items() for item in own], columns=["item", "category"])
    usual = items["category"].map(dict(zip(ITEMS, (9, 3, 0.4), strict=True))) * random.lognormal(0, 0.3, len(items))
    rows = pd.MultiIndex.from_product([dates, range(1, 5), items["item"]], names=["date", "store", "item"]).to_frame(
        False
    )
    day, item = (rows["date"] - dates[0]).dt.days.to_numpy(), pd.Index(items["item"]).get_indexer(rows["item"])
    promotion = (random.random(len(dates) // 7 + 1) < 0.2)[day // 7] & (day < days + 7)
    footfall = np.exp(pd.Series(random.normal(size=len(dates))).ewm(span=10).mean().to_numpy() / 3)
    weekly = np.array([0.8, 0.8, 0.9, 1, 1.3, 1.6, 0.6])[day % 7]
    rate = usual.to_numpy()[item] * (0.4 + 0.3 * rows["store"]) * weekly * footfall[day] * (1 + 0.5 * promotion)
    short = (random.random(len(rows)) < 0.01) & (day < days)
    has_stopped, is_new = (rows["item"] == "cider") & (day > days - 120), rows["item"] == "bagel"
    orders = random.poisson(rate / 1.5 * ~(short | has_stopped | is_new) * (day < days))
    rows = rows.assign(quantity=np.nan, promotion=promotion.astype(int), out_of_stock=short.astype(int))
    lines = rows.loc[rows.index.repeat(orders)].assign(quantity=random.integers(1, 3, orders.sum()))
    others = rows[(short & ~has_stopped & ~is_new) | (day >= days)]
    return pd.concat([lines, others]).sort_index(kind="stable").astype({"quantity": "Int64"}), items
