"""Does the same work here and on the cluster in RAY_ADDRESS, and fails unless the numbers are the same."""

import pandas as pd
import pytest

from tests.large_tables import catalogue, catalogue_forecaster, in_partitions
from tkcast.errors import InputError
from tkcast.forecasting.rolling import check_stride
from tkcast.progress import show_progress
from tkcast.spreading import spread
from tkcast_pipelines.cluster.choice import on_any_cluster

SETTINGS = {"train.members": 2, "ensemble.contenders": "timetk,lightgbm,weekly:Weekly"}


def work(rows):
    with in_partitions():
        forecaster = catalogue_forecaster(SETTINGS).fit(rows)
        tables = [forecaster.predict(rows), forecaster.backtest(rows, 7), forecaster.score(rows).by_series]
    return [*tables, forecaster.backtest(rows[rows["item"] < "item 10"], 14, refit=2)]


if __name__ == "__main__":
    show_progress()
    expected = work(catalogue())
    with on_any_cluster():
        for tables in zip(work(catalogue()), expected, strict=True):
            # A node has one thread, and BLAS rounds its sums otherwise with several.
            pd.testing.assert_frame_equal(*tables, rtol=1e-12, atol=1e-12)
        with pytest.raises(InputError, match=r"^the stride cannot be 0"):
            list(spread(check_stride, [(1,), (0,)]))
