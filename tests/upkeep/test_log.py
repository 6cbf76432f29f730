import sqlite3

import pytest

from tests.support import inspected, tiny
from tkcast import InputError
from tkcast.forecasting.log import ForecastLog


@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
def test_forecasts_are_scored_as_actuals_arrive_or_are_revised(load, tmp_path, zone):
    rows = load.assign(time=load["time"].dt.tz_localize(zone))
    table = tiny().fit(rows).predict(rows[:1000], quantiles=[0.1, 0.9])
    ForecastLog("it's mine", tmp_path / "log.db").append(table, 3, "hash")
    forecast_log = ForecastLog("it's mine", tmp_path / "log.db")
    scored = forecast_log.scored(inspected(rows[:1005]).panel)
    assert scored[table.columns].equals(table)
    assert (scored["actual"].dropna().tolist(), set(scored["version"])) == (rows["y"][1000:1005].tolist(), {3})
    assert (forecast_log.scored(inspected(rows.assign(y=7.0)).panel, since=999)["actual"] == [7] * 12).all()
    assert forecast_log.scored(inspected(rows).panel, since=1000).empty


def test_the_log_cannot_be_rewritten_and_a_later_format_is_refused(fitted, load, tmp_path):
    table = fitted.predict(load[:1000], load[1000:])
    ForecastLog("load", tmp_path / "log.db").append(table, None, "hash")
    database = sqlite3.connect(tmp_path / "log.db", isolation_level=None)
    for statement in ("update forecasts set forecast = 0", "delete from forecasts"):
        with pytest.raises(sqlite3.IntegrityError, match="append only"):
            database.execute(statement)
    database.execute("pragma user_version = 99")
    with pytest.raises(InputError, match="log format 99"):
        ForecastLog("load", tmp_path / "log.db")


def test_a_log_of_format_1_keeps_its_forecasts_as_medians(fitted, load, tmp_path):
    table = fitted.predict(load[:1000], load[1000:])
    ForecastLog("load", tmp_path / "log.db").append(table, 1, "hash")
    database = sqlite3.connect(tmp_path / "log.db", isolation_level=None)
    for column in ("median", "mean"):
        database.execute(f"alter table forecasts drop column {column}")
    database.execute("pragma user_version = 1")
    forecast_log = ForecastLog("load", tmp_path / "log.db")
    forecast_log.append(table, 2, "hash")
    scored = forecast_log.scored(inspected(load).panel)
    assert scored["median"].tolist() == 2 * table["forecast"].tolist()
    assert scored.groupby("version")["mean"].count().to_dict() == {1: 0, 2: len(table)}
