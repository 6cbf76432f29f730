"""LightGBM for a day whose readings end a day before it, with the known covariates that tkcast has."""

import lightgbm
import numpy as np
import pandas as pd

from benchmarks.protocol import load_task

SETTINGS = {"objective": "l1", "learning_rate": 0.03, "num_leaves": 31, "feature_fraction": 0.7}
SETTINGS |= {"num_threads": 1, "seed": 0, "verbose": -1}
WARM_UP = 16 * 24


def measure(data: str) -> dict[str, float]:
    task = load_task(data)
    rows = task.frame
    times, load, day = rows["time"].dt, rows["y"], rows["time"].dt.normalize()

    def at_origin(values: pd.Series) -> pd.Series:
        return values.shift(25).groupby(day).transform("first")

    level = at_origin(load.rolling(168).mean())
    loads = {f"{days} days before": load.shift(24 * days) for days in (2, 3, 4, 5, 6, 7, 8, 14)}
    loads |= {f"{hours} before the origin": at_origin(load.shift(hours)) for hours in (0, 1, 2, 5)}
    loads |= {"last day": at_origin(load.rolling(24).mean()), "on the week": at_origin(load.diff(168))}
    features = [values / level for values in loads.values()] + [level, times.hour, times.day_of_week, times.day_of_year]
    for column in (rows[name] for name in task.known):
        features += [column, column.diff(48), *(column.shift(24 * days) for days in (1, 2, 7))]
        features += [column.rolling(hours).mean() for hours in (3, 24, 72)]
        features += [column.groupby(day).transform(extreme) for extreme in ("min", "max")]
    inputs, labels = np.column_stack(features), (load / level).to_numpy()
    training, validation = (
        lightgbm.Dataset(inputs[part], labels[part])
        for part in (slice(WARM_UP, task.validation), slice(task.validation, task.test))
    )
    stopping = lightgbm.early_stopping(100, verbose=False)
    model = lightgbm.train(SETTINGS, training, 3000, valid_sets=[validation], callbacks=[stopping])
    return task.errors((model.predict(inputs[task.test :]) * level[task.test :].to_numpy()).reshape(-1, 24, 1))
