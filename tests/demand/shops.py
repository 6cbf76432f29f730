"""Generated sales, whose true rates are known."""

import numpy as np
import pandas as pd

DAYS = 400
RATES = {"milk": 30, "tea / green": 6, "jam": 2, "fuse": 0.3}
REGIONS = {1: "North", 2: "North", 3: "North", 10: "South East", 11: "South East", 12: "South East"}


def shops(seed=0):
    """Stores in the north sell twice as much. Each region has good and bad spells, and a promotion adds a half."""
    random, time = np.random.default_rng(seed), pd.date_range("2023-01-02", periods=DAYS + 14)
    promotion = (random.random(len(time)) < 0.2) & (np.arange(len(time)) < DAYS)
    spells = {region: np.exp(0.2 * random.normal(size=len(time))) for region in ("North", "South East")}
    parts = []
    for store, region in REGIONS.items():
        for item, usual in RATES.items():
            rate = usual * (2 if region == "North" else 1) * (1 + 0.5 * promotion) * spells[region]
            columns = {"time": time, "store": np.int32(store), "item": item, "region": region}
            parts.append(pd.DataFrame(columns | {"promotion": promotion * 1, "y": random.poisson(rate) * 1.0}))
    return pd.concat(parts, ignore_index=True)
