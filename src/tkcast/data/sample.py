"""Synthetic hourly load with its weather, for a first try."""

import numpy as np
import pandas as pd

COLUMNS = {"data.target": ["load"], "data.known": ["temperature", "holiday"]}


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
