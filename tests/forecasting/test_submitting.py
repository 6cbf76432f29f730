"""A workspace's daily routine on a simulated clock, with a model put in place of a trained one."""

import io
import os

import numpy as np
import openpyxl
import pandas as pd
import pytest
from filelock import FileLock

from tests.forecasting.workspace import drop, submitted, usual_feeds
from tests.forecasting.world import ROWS, SETTINGS, local, weather
from tests.report.test_page import lead_of
from tests.support import daily_sales
from tkcast import Forecaster, InputError
from tkcast.config.loading import load_params
from tkcast.forecasting.log import ForecastLog
from tkcast.forecasting.request import parse_day
from tkcast.forecasting.submission import check_complete, write_submission
from tkcast_pipelines.cli.main import main
from tkcast_pipelines.workspace.layout import Workspace
from tkcast_pipelines.workspace.raw import read_raw

DAY = "2024-10-27"


def error_of(table):
    return np.abs(table["forecast"].to_numpy() - ROWS["y"][ROWS["time"].dt.strftime("%F") == DAY]).mean()


def test_init_works_out_the_window_and_the_schedule(site):
    window = load_params(site.params).window
    assert (window.gap, window.horizon) == (37, 26)
    assert 'cron: "45 8,9 * * *"' in (site.root / "prefect.yaml").read_text()


def test_the_day_is_written_from_files_that_still_wait_for_a_retrain(site):
    usual_feeds(site)
    (site.inbox / "corrupt.csv").write_bytes(b"time,y\n\x00\xff")
    os.utime(site.inbox / "corrupt.csv", (0, 0))
    site.private.mkdir(exist_ok=True)
    with FileLock(site.private / "lock"):
        done = submitted(site)
    table = pd.read_csv(site.outbox / f"forecast-{DAY}.csv")
    assert (done.faults, table["period"].tolist(), table["fallback"].count()) == ([], list(range(1, 26)), 0)
    assert table["period_beginning"][2:4].tolist() == [f"{DAY} 02:00+02:00", f"{DAY} 02:00+01:00"]
    assert error_of(table) < 5


def test_each_fallback_is_marked_and_late_data_widens_the_band(site):
    def width(done):
        return (done.forecast.table["q0.9"] - done.forecast.table["q0.1"]).to_numpy()

    usual_feeds(site, meters=False)
    late = submitted(site)
    (site.inbox / "weather.csv").unlink()
    usual_feeds(site, morning=False)
    older = submitted(site)
    usual_feeds(site)
    whole = submitted(site)
    (site.model / "model.json").write_text("{")
    naive = submitted(site)
    assert [done.fallbacks for done in (late, older, naive)] == [
        {mark: 25} for mark in ("late data", "older covariates", "seasonal naive")
    ]
    assert width(late).mean() > width(whole).mean()
    assert error_of(whole.forecast.table) < error_of(older.forecast.table) < error_of(naive.forecast.table)
    assert "Degraded: seasonal naive in 25 rows; the model could not run" in naive.describe()
    week_before = ROWS.set_index(ROWS["time"].dt.tz_localize(None))["y"]
    assert (
        naive.forecast.table["forecast"].tolist()
        == week_before[naive.forecast.table["time"].dt.tz_localize(None) - pd.Timedelta(days=7)].tolist()
    )


def test_only_the_last_run_before_the_deadline_counts_and_its_file_stands(site):
    usual_feeds(site, morning=False)
    submitted(site, "08:45")
    usual_feeds(site)
    last = submitted(site)
    sent = last.path.read_bytes()
    drop(site, "later.csv", weather(local("2024-10-26 10:30")))
    late = submitted(site, "11:00")
    assert (last.path.read_bytes(), late.path.name, late.faults) == (
        sent,
        f"forecast-{DAY}-late.csv",
        ["it is past the deadline"],
    )
    logged = ForecastLog("site", site.forecast_log).scored(last.forecast.panel)
    assert logged.groupby("issued")["submitted"].all().to_dict() == {
        f"2024-10-26T{time}:00.000000Z": time == "07:45" for time in ("06:45", "07:45", "09:00")
    }
    assert (logged["inputs"].nunique(), logged["submitted"].sum()) == (3, 25)


def test_a_wide_hour_ending_workbook_keeps_names_as_text_and_a_hole_is_refused(site):
    usual_feeds(site)
    done = submitted(site, file="xlsx", layout="wide", stamps="ending")
    header, forecast, *_ = openpyxl.load_workbook(done.path).active.values
    assert header[4:9] + header[-1:] == ("01:00", "02:00", "03:00", "03:00*", "04:00", "24:00")
    assert forecast[4:] == pytest.approx(done.forecast.table["forecast"].tolist())
    grid, params = done.forecast.panel.grid, load_params(site.params, {"submit.file": "xlsx"})
    day = parse_day(DAY, params).positions(grid)
    write_submission(done.forecast.table.assign(series="=1+1"), grid, day, params.submit, done.path)
    assert openpyxl.load_workbook(done.path).active["A2"].data_type == "s"
    with pytest.raises(InputError, match="lacks some of the day's 25 steps"):
        check_complete(done.forecast.table.drop(index=3), grid, day)


def test_a_past_day_is_forecast_as_it_would_have_been_and_one_out_of_reach_is_refused(site, capsys):
    assert main(["forecast", "--day", "2024-10-21"]) == 0
    table = pd.read_csv(io.StringIO(capsys.readouterr().out))
    assert (len(table), table["origin"][0], table["time"][0]) == (
        24,
        "2024-10-19 09:00:00+02:00",
        "2024-10-21 00:00:00+02:00",
    )
    for day, cause in (
        ("tomorrow", "too long before"),
        ("soon", "the day cannot be"),
        ("2024-10-31", "'temperature' has no value"),
    ):
        assert main(["forecast", "--day", day]) == 2
        assert cause in capsys.readouterr().err


def test_a_present_forecast_in_a_file_is_a_baseline(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ROWS.to_csv("load.csv", index=False)
    pd.DataFrame({"when": ROWS["time"], "y": ROWS["y"].shift(2) + 9})[1500:].to_csv("ours.csv", index=False)
    columns = ["--target", "y", "--known", "temperature", "--timezone", "Europe/Berlin", "--issue-time", "10:00"]
    assert main(["init", "site", "--data", "load.csv", *columns, "--baseline", "ours.csv"]) == 0
    site = Workspace(tmp_path / "site")
    rows = read_raw(site, load_params(site.params).data)
    forecaster = Forecaster(settings=SETTINGS | {"data.baseline": "present_forecast"}).fit(rows)
    present = forecaster.score(rows).metrics["test"]["present"]
    assert (present["bias"], present["peak_mae"], present["peak_hours"]) == pytest.approx((9, 9, 2), abs=0.3)
    assert "less than your present forecast" in lead_of(forecaster, rows)


def test_a_damaged_log_still_leaves_a_file_and_a_waiting_correction_counts(site):
    usual_feeds(site)
    expected = submitted(site).forecast.table["forecast"]
    site.forecast_log.write_text("garbage " * 100)
    readings = ROWS[ROWS["time"].between("2024-10-22", "2024-10-23", "left")][["time", "y"]]
    drop(site, "x wrong.csv", readings.assign(y=1.3 * readings["y"]))
    drop(site, "x wrong, corrected.csv", readings)
    os.utime(site.inbox / "x wrong, corrected.csv", (1, 1))
    done = submitted(site)
    assert "it is not logged" in done.describe()
    assert done.forecast.table["forecast"].equals(expected)


def test_nothing_is_due_for_a_day_on_which_the_shop_is_closed(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    today = pd.Timestamp.now("UTC").tz_localize(None).normalize()
    rows = daily_sales(200, start=today - pd.Timedelta(days=200))
    rows = rows[rows["time"].dt.day_of_week != (today.day_of_week + 1) % 7]
    rows.to_csv("sales.csv", index=False)
    assert (
        main(["init", "shop", "--data", "sales.csv", "--target", "y", "--timezone", "UTC", "--issue-time", "10:00"])
        == 0
    )
    monkeypatch.chdir("shop")
    assert main(["forecast", "--submit"]) == 0
    assert "Nothing is due" in capsys.readouterr().out
    assert not list(Workspace(tmp_path / "shop").outbox.glob("*"))
