"""A good forecast survives a damaged log, faulty feeds and a worse run after it."""

import contextlib
import sqlite3

import pandas as pd
import pytest

from tests.forecasting.workspace import submitted, usual_feeds
from tests.forecasting.world import local
from tests.support import daily_sales
from tkcast.config.loading import load_params, make_params
from tkcast.forecasting.due import due_next
from tkcast.forecasting.log import ForecastLog
from tkcast.forecasting.request import ForecastRequest, parse_day
from tkcast_pipelines.production import submitting
from tkcast_pipelines.workspace.create import template
from tkcast_pipelines.workspace.schedules import followed


@pytest.mark.parametrize("layout", [{}, {"file": "xlsx", "layout": "wide"}])
def test_a_worse_run_leaves_the_file_and_the_record_of_a_better_one(site, layout):
    usual_feeds(site)
    manifest = (site.model / "model.json").read_bytes()
    (site.model / "model.json").write_text("{")
    assert submitted(site, "08:00", **layout).fallbacks == {"seasonal naive": 25}
    (site.model / "model.json").write_bytes(manifest)
    good = submitted(site, "08:45", **layout)
    sent = good.path.read_bytes()
    (site.model / "model.json").write_text("{")
    worse = submitted(site, **layout)
    assert (good.written, worse.written, worse.path.read_bytes()) == (True, False, sent)
    assert worse.describe().startswith("Kept")
    logged = ForecastLog("site", site.forecast_log).scored(good.forecast.panel)
    assert logged["forecast"][logged["submitted"]].tolist() == good.forecast.table["forecast"].tolist()


def test_a_log_damaged_in_the_middle_leaves_the_models_forecast(site):
    usual_feeds(site)
    for minute in range(10, 16):
        expected = submitted(site, f"08:{minute}")
    expected.path.unlink()
    with contextlib.closing(sqlite3.connect(site.forecast_log)) as database:
        database.execute("pragma wal_checkpoint(truncate)")
    content = site.forecast_log.read_bytes()
    site.forecast_log.write_bytes(content[:4096] + b"\xff" * (len(content) - 4096))
    done = submitted(site)
    assert (done.fallbacks, done.path.exists()) == ({}, True)
    assert "it is not logged" in done.describe()


def test_a_run_that_begins_in_time_and_ends_too_late_is_not_counted_as_submitted(site, monkeypatch):
    usual_feeds(site)
    first, seconds = submitted(site, "08:45"), iter(range(0, 10**6, 600))
    monkeypatch.setattr(submitting, "time", type("Clock", (), {"monotonic": lambda: next(seconds)}))
    slow = submitted(site)
    assert (slow.path.name, slow.faults) == (f"{first.path.stem}-late.csv", ["it is past the deadline"])
    logged = ForecastLog("site", site.forecast_log).scored(first.forecast.panel)
    assert set(logged["issued"][logged["submitted"]]) == {"2024-10-26T06:45:00.000000Z"}


def test_faulty_readings_and_holes_in_the_weather_are_marked(site):
    usual_feeds(site)
    meters = pd.read_csv(site.inbox / "meters.csv")
    meters.loc[len(meters) - 2 :, "y"] = -9999
    meters.to_csv(site.inbox / "meters.csv", index=False)
    done = submitted(site)
    assert done.fallbacks == {"faulty data": 25}
    assert done.forecast.table["forecast"].between(70, 160).all()
    params = load_params(site.params)
    partial = submitting.submit(site, params, parse_day("2024-10-29", params, local("2024-10-28 09:45")))
    assert 0 < partial.fallbacks["missing covariates"] < 24


def test_a_resend_full_of_placeholders_does_not_replace_a_clean_file(site):
    usual_feeds(site)
    assert submitted(site, "08:45").fallbacks == {}
    pd.read_csv(site.inbox / "meters.csv").assign(y=-9999).to_csv(site.inbox / "resend.csv", index=False)
    worse = submitted(site)
    assert (worse.fallbacks, worse.written) == ({"faulty data": 25}, False)


def test_without_a_model_unrelated_series_are_each_forecast_from_their_own_end():
    rows = pd.concat(daily_sales(120 + 40 * n, seed=n).assign(y=lambda r, n=n: r["y"] + n, item=n) for n in range(5))
    params = make_params({"data.target": "y", "data.series": "item", "window.horizon": 6})
    table = due_next(lambda: 1 / 0, rows, ForecastRequest(params), ForecastLog("m"), bool).table
    assert table.groupby("series")["time"].min().tolist() == list(
        rows.groupby("item")["time"].max() + pd.Timedelta("1D")
    )
    assert len(table) == 30


def test_the_plain_scheduled_forecast_falls_back_and_says_how_old_the_data_is(site):
    site.params.write_text(site.params.read_text().replace('"10:00"', "").replace('delay: "1d"', "delay:"))
    (site.model / "model.json").write_text("{")
    done = submitting.submit_next(site, load_params(site.params))
    assert pd.read_csv(done.path)["fallback"].tolist() == ["seasonal naive"] * 26
    assert "days ago, so this forecast is of times that have passed" in done.describe()


def test_the_schedule_follows_the_issue_time_and_leaves_the_users_own_alone():
    def at(time):
        return make_params({"window.issue_time": time, "data.timezone": "Asia/Tokyo"})

    first = followed(template("prefect.yaml"), at("10:00"))
    assert (first.cron, followed(first.text, at("10:00"))) == ("45 8,9 * * *", None)
    assert followed(own := first.text.replace("45 8,9", "0 9"), at("10:00")) is None
    assert 'cron: "15 5,6 * * *"' in followed(own, at("06:30")).text
    assert followed(own, at(None)).cron == "20 0 * * *"
    # A file of the first release has no note.
    released = first.text.replace("  # follows params.yaml: 10:00, Asia/Tokyo", "")
    assert followed(released, at("12:00")).cron == "45 10,11 * * *"
    assert followed(released.replace("45 8,9", "*/10 6-9"), at("12:00")) is None
