"""Hourly load in Berlin around the autumn clock change, with an archive of two weather forecasts a day."""

import numpy as np
import pandas as pd

from tests.support import TINY, hourly_load

ZONE = "Europe/Berlin"
TIMES = pd.date_range("2024-08-20", "2024-11-03", freq="h", tz=ZONE, inclusive="left")
ROWS = hourly_load(len(TIMES)).assign(time=TIMES).drop(columns="wind")
SETTINGS = TINY | {"data.timezone": ZONE, "window.issue_time": "10:00", "window.delay": "24h", "train.steps": 150}
SETTINGS |= {"data.target": "y", "data.known": "temperature", "data.issued": "issued", "adapt.correct": False}


def local(text):
    return pd.Timestamp(text, tz=ZONE)


def weather(issued):
    """For the next 72 hours. The morning's is better than the evening's."""
    rows = ROWS[(ROWS["time"] >= issued) & (ROWS["time"] < issued + pd.Timedelta(hours=72))]
    noise = np.random.default_rng(issued.value).normal(0, 0.3 if issued.hour < 12 else 1.5, len(rows))
    return pd.DataFrame({"time": rows["time"], "issued": issued, "temperature": rows["temperature"] + noise})


def issues(start="2024-10-10", end="2024-11-02"):
    return [local(f"{day} {hour}:00") for day in pd.date_range(start, end).date for hour in (6, 18)]


ARCHIVE = pd.concat(map(weather, issues()), ignore_index=True)
WITH_ARCHIVE = pd.concat([ROWS, ARCHIVE], ignore_index=True)
