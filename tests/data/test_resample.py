import numpy as np
import pandas as pd
import pytest

from tests.support import hourly_load, inspected, tiny
from tkcast import InputError
from tkcast.config.params import DataParams
from tkcast.data.batches.checks import checked_batch

YEAR = hourly_load(8784)


def resampled(frame, freq, how, **more):
    settings = {"data.freq": freq, "data.aggregate": how} | {f"data.{key}": value for key, value in more.items()}
    return inspected(frame, settings | {"clean.outliers": False, "clean.max_gap": 0}).cleaned_table().set_index("time")


@pytest.mark.parametrize("how", ["mean", "sum"])
@pytest.mark.parametrize("freq", ["6h", "D", "MS", "ME", "QE", "B"])
def test_targets_are_resampled_as_asked_and_covariates_by_their_mean(freq, how):
    table, rows = resampled(YEAR, freq, how, known="wind"), YEAR.set_index("time")
    expected = (
        (rows[rows.index.day_of_week < 5] if freq == "B" else rows).resample(freq).agg({"y": how, "wind": "mean"})
    )
    pd.testing.assert_frame_equal(table[["y", "wind"]], expected, check_freq=False)


@pytest.mark.parametrize("how", ["mean", "sum"])
def test_a_step_that_rows_only_partly_cover_is_left_empty(how):
    days = resampled(YEAR[20:243], "D", how)["y"]
    assert days.isna().tolist() == [True, *[False] * 9, True]


def test_a_sum_counts_a_repeated_row_once_and_is_not_lowered_by_a_gap():
    frame = YEAR[:240].assign(y=2.0)
    days = resampled(pd.concat([frame.drop(index=[30, *range(50, 60)]), frame[:5]]), "daily", "sum")["y"]
    np.testing.assert_array_equal(days[:4], [48, 48, np.nan, 48])


def test_local_days_have_23_and_25_hours():
    days = resampled(YEAR.assign(y=1.0, time=YEAR["time"].dt.tz_localize("UTC")), "D", "sum", timezone="Europe/London")
    assert days["y"][days["y"] != 24].rename(lambda day: str(day.date())).to_dict() == {
        "2024-03-31": 23,
        "2024-10-27": 25,
    }


def test_the_hour_that_ends_at_midnight_belongs_to_the_day_before():
    frame = YEAR[:240].assign(time=YEAR["time"].dt.date, hour=YEAR["time"].dt.hour + 1)
    days = resampled(frame, "D", "sum", time="time,hour")["y"]
    np.testing.assert_allclose(days, YEAR["y"][:240].to_numpy().reshape(10, 24).sum(axis=1))


def test_sales_are_added_up_and_a_day_without_any_is_zero():
    random = np.random.default_rng(0)
    times = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 200 * 86_400, 600), "s")
    sales = pd.DataFrame({"time": times, "y": random.integers(1, 5, 600)})
    expected = sales.set_index("time")["y"].resample("D").sum()
    assert (expected == 0).any()
    assert resampled(sales, "D", "sum")["y"].tolist() == expected.tolist()
    settings = {"data.freq": "D", "data.aggregate": "sum", "window.lookback": 14}
    assert tiny(settings=settings).fit(sales).predict(sales)["forecast"].between(3, 12).all()
    with pytest.raises(InputError, match=r"no regular step.*--freq"):
        inspected(sales)


@pytest.mark.parametrize("seconds", [86_400, 8 * 3600])
def test_rare_sales_are_events_too(seconds):
    random = np.random.default_rng(0)
    times = pd.to_datetime(86_400 * random.integers(19_000, 19_400, 400) + random.integers(0, seconds, 400), unit="s")
    days = resampled(pd.DataFrame({"time": times, "y": 1.0}), "D", "sum")["y"][1:-1]
    assert days.tolist() == pd.Series(1, times).resample("D").sum()[1:-1].tolist()


@pytest.mark.parametrize(("recorded", "late", "freq"), [("h", "30min", "D"), ("D", "1439min", "W"), ("W", "0h", "MS")])
def test_a_sum_is_that_of_the_rows_stamped_within_its_step(recorded, late, freq):
    rows = pd.Series(np.arange(420.0), pd.date_range("2024-01-01", periods=420, freq=recorded) + pd.Timedelta(late))
    rows = rows.drop(rows.index[100]) if recorded == "D" else rows
    assert resampled(rows.rename("y"), freq, "sum")["y"][1:-1].tolist() == rows.resample(freq).sum()[1:-1].tolist()


def test_a_dated_total_is_not_added_in():
    shops = pd.concat([YEAR[:100].assign(shop=name, y=y) for name, y in (("a", 1.0), ("b", 2.0), ("Total", 3.0))])
    assert set(resampled(shops, "h", "sum")["y"]) == {3}


def test_one_late_sale_does_not_replace_its_day():
    sales = pd.DataFrame({"time": pd.date_range("2024-01-01", periods=50).repeat(10), "y": 1.0})
    columns = DataParams(target="y", aggregate="sum")
    with pytest.raises(InputError, match="1 rows for 2024-02-19 00:00:00, which would replace the 10"):
        checked_batch(sales, sales[-1:].assign(y=7.0), columns, plausible=True)
    resent = pd.concat([sales[-10:], sales[-1:]], ignore_index=True)
    assert len(checked_batch(sales, resent, columns, plausible=True).rows) == 11
