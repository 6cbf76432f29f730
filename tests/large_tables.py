"""A catalogue that counts as large, once the sizes that decide that are made small."""

import contextlib

import numpy as np
import pandas as pd
import pytest

from tests.support import quick
from tkcast.data.reading import packing
from tkcast.data.series import partitions

ITEMS, STORES, DAYS, HORIZON = 16, 3, 200, 7
ROLES = {"series": ["item", "store"], "known": ["price", "event"], "static": "aisle", "horizon": HORIZON}


@contextlib.contextmanager
def in_partitions():
    """The catalogue has four partitions, and a sample of 19 series."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(packing, "LARGE_ROWS", 4000)
        patch.setattr(packing, "PARTITION_ROWS", 2500)
        patch.setattr(partitions, "FEWEST_IN_A_PARTITION", 4)
        patch.setattr(partitions, "FEWEST_SAMPLED", 8)
        yield


def catalogue(level=8.0, days=DAYS):
    """Sales that double when the price is cut, in order of time, with a horizon of rows ahead."""
    random, dates = np.random.default_rng(0), pd.date_range("2024-01-01", periods=days + HORIZON)
    names = [dates, [f"item {n}" for n in range(ITEMS)], [f"store/{n}" for n in range(STORES)]]
    rows = pd.MultiIndex.from_product(names, names=["date", "item", "store"]).to_frame(index=False)
    number, cut = rows["item"].str[5:].astype(int), random.random(len(rows)) < 0.15
    rate = level * (1 + number / ITEMS) * (1 + 0.4 * (rows["date"].dt.day_of_week > 4)) * (1 + cut)
    return rows.assign(
        y=pd.Series(random.poisson(rate), dtype=float).where(rows["date"] < dates[days]),
        price=(2 + number) * (1 - 0.3 * cut),
        event=pd.Series("Fair", rows.index).where(rows["date"].dt.day % 10 == 0),
        aisle="Aisle " + (number % 3).astype(str),
    )


def catalogue_forecaster(settings=None):
    return quick({"train.steps": 20} | (settings or {}), **ROLES)
