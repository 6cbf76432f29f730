"""Rows from a database, and forecasts to one: on SQLite, and under `make test-infra` on PostgreSQL."""

import json
import uuid
from datetime import date
from decimal import Decimal
from pathlib import Path

import pandas as pd
import pytest
import sqlalchemy

from tests.support import hourly_load
from tkcast.config.loading import load_params
from tkcast.config.params import DataParams, Params, SourceParams
from tkcast.data.dataset import read_table
from tkcast.data.reading.table import TIME
from tkcast.data.series.placement import place_on_grid
from tkcast.errors import InputError
from tkcast_pipelines.failures import TransientError
from tkcast_pipelines.local_services.processes import free_port
from tkcast_pipelines.sources.database import _typed
from tkcast_pipelines.sources.fetching import fetch
from tkcast_pipelines.sources.forecast_table import write_forecast
from tkcast_pipelines.workspace.layout import Workspace
from tkcast_pipelines.workspace.raw import read_raw

ROWS = hourly_load()[["time", "y"]].rename(columns={"time": "Read at"})
COLUMNS = DataParams(target=["y"], time=["read at"])


def add(url, rows, table="readings"):
    with sqlalchemy.create_engine(url).begin() as connection:
        rows.to_sql(table, connection, index=False, if_exists="append")


def execute(url, statement):
    with sqlalchemy.create_engine(url).begin() as connection:
        result = connection.exec_driver_sql(statement)
        return result.all() if result.returns_rows else None


def set_value(url, row, value):
    start, end = ROWS["Read at"][row : row + 2]
    execute(url, f"""update readings set y = {value} where "Read at" >= '{start}' and "Read at" < '{end}'""")


def values_in(root):
    return read_table(read_raw(Workspace(root), COLUMNS), Params(data=COLUMNS)).rows.sort_values(TIME)["y"].tolist()


def test_a_workspace_follows_its_table_through_new_revised_and_bad_rows(url, tkcast, tmp_path, monkeypatch):
    add(url, ROWS[:1000])
    assert "fetches new rows" in tkcast("init", "site", "--data", url, "--table", "readings", "--target", "y")
    monkeypatch.chdir(site := tmp_path / "site")
    add(url, ROWS[1000:1024])
    set_value(url, 990, 77.5)
    set_value(url, 10, 66.5)
    assert "24 new rows, 24 new values, 1 revised values" in tkcast("ingest")
    tkcast("ingest")
    assert "The source has nothing new" in tkcast("ingest")
    # Back to what an earlier fetch held.
    for value in (88.5, 77.5):
        set_value(url, 990, value)
        assert "1 revised values" in tkcast("ingest")
    assert "1 revised values" in tkcast("ingest", "--all")

    add(url, ROWS[1024:1048].assign(y=1000 * ROWS["y"]))
    for _ in range(2):
        assert "as if its unit had changed" in tkcast("ingest", status=2)
    execute(url, "update readings set y = y / 1000 where y > 5000")
    assert "24 new rows" in tkcast("ingest")
    expected = ROWS["y"][:1048].mask(ROWS.index[:1048] == 990, 77.5).mask(ROWS.index[:1048] == 10, 66.5)
    assert values_in(site) == pytest.approx(expected.tolist())
    assert "nfiles: 6" in (site / "data/raw.dvc").read_text()
    if password := sqlalchemy.make_url(url).password:
        assert not [path for path in site.rglob("*") if path.is_file() and password.encode() in path.read_bytes()]
        monkeypatch.delenv("TKCAST_SOURCE_PASSWORD")
        assert "TKCAST_SOURCE_PASSWORD is not set" in tkcast("ingest", status=2)
        monkeypatch.setenv("PGPASSWORD", password)
        tkcast("ingest")


@pytest.mark.parametrize(
    ("written", "most"),
    [
        (lambda times: times, 240),
        (lambda times: times.dt.tz_localize("UTC"), 240),
        (lambda times: times.dt.strftime("%Y-%m-%dT%H:%M"), 240),
        (lambda times: times.dt.as_unit("ms").astype("int64"), 240),
        (lambda times: times.dt.strftime("%Y%m%d%H").astype("int64"), 240),
        (lambda times: times.dt.strftime("%d/%m/%Y %H:%M"), 1200),
    ],
)
def test_only_recent_rows_are_fetched_unless_old_ones_have_come_late(url, tmp_path, monkeypatch, written, most):
    rows, source = ROWS.assign(**{"Read at": written(ROWS["Read at"])}), SourceParams(url="$METERS", table="readings")
    monkeypatch.setenv("METERS", url)

    def fetched_after(more, seen):
        add(url, more)
        found = fetch(source, tmp_path, seen, COLUMNS)
        return set(pd.read_parquet(found.files[0])["y"]), found.seen

    _, seen = fetched_after(rows[5:-24], None)
    values, seen = fetched_after(rows[-24:], seen)
    assert (values >= set(rows["y"][-24 * 8 :]), len(values) <= most) == (True, True)
    assert fetched_after(rows[:5], seen)[0] == set(rows["y"])


def test_cancelled_and_corrected_orders_are_taken_out(url, tkcast, tmp_path, monkeypatch):
    days = pd.date_range("2024-01-01", periods=200)
    add(url, pd.DataFrame({"day": days.repeat(3), "item": ["a", "b", "b"] * 200, "line": range(600), "sold": 2}))
    tkcast(
        "init",
        "site",
        "--data",
        url,
        "--table",
        "readings",
        "--target",
        "sold",
        "--series",
        "item",
        "--aggregate",
        "sum",
    )
    monkeypatch.chdir(tmp_path / "site")
    execute(url, "update readings set item = 'b' where line = 594")
    execute(url, "delete from readings where line = 592")
    assert "0 new rows" in tkcast("ingest")
    params = load_params(Path("params.yaml"))
    panel = place_on_grid(read_table(read_raw(Workspace(Path.cwd()), params.data), params))[0]
    assert panel.targets.reshape(2, -1)[:, -4:].tolist() == [[2, 2, 0, 2], [4, 2, 6, 4]]
    execute(url, "delete from readings where line between 578 and 596")
    assert "If they were cancelled" in tkcast("ingest", status=2)


def test_a_query_may_be_written_as_people_write_them(url, tkcast):
    add(url, ROWS)
    query = (
        """with r as (select * from readings) select "Read at", y from r where 'a :b 10%' <> '' order by 1 -- all;"""
    )
    assert json.loads(tkcast("inspect", url, "--query", query, "--target", "y", "--json"))["rows"] == len(ROWS)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ([], "Its tables are: readings"),
        (["--table", "readngs"], "readngs"),
        (["--table", "readings; drop table readings"], "the database says"),
        (["--query", "delete from readings"], "the database says"),
        (["--query", "select * from readings where y > 1e9"], "has no rows"),
        (["--table", "readings", "--known", "wind"], "no column 'wind'"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(url, tkcast, options, said):
    add(url, ROWS)
    assert said in tkcast("init", "site", "--data", url, "--target", "y", *options, status=2)
    assert (execute(url, "select count(*) from readings"), Path("site").exists()) == ([(len(ROWS),)], False)


def test_a_database_that_is_absent_is_not_made_and_one_that_is_down_may_come_back(tkcast, tmp_path):
    assert "no such file" in tkcast("inspect", "sqlite:///absent.db", "--table", "a", status=2)
    assert not (tmp_path / "absent.db").exists()
    down = f"postgresql://ann:s3cret@127.0.0.1:{free_port()}/db"
    said = tkcast("inspect", down, "--table", "a", status=1)
    assert ("cannot connect" in said, "s3cret" in said) == (True, False)
    with pytest.raises(TransientError):
        fetch(SourceParams(url=down.replace(":s3cret", ""), table="a"), tmp_path)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([Decimal("1.50"), None], ["1.5", "nan"]),
        ([Decimal(10**20 + 1)], [str(10**20 + 1)]),
        ([2**60 + 1, None], [str(2**60 + 1), "nan"]),
        ([1.5, "n/a"], ["1.5", "n/a"]),
        ([uuid.UUID(int=1)], [str(uuid.UUID(int=1))]),
        ([date(2024, 3, 9)], ["2024-03-09"]),
    ],
)
def test_a_columns_values_come_through_whole(values, expected):
    assert list(map(str, _typed(values))) == expected


def test_a_forecast_stands_once_in_its_table_however_often_it_is_written(url):
    times = pd.date_range("2024-10-27 02:00+02:00", periods=2, freq="h").tz_convert("Europe/Berlin")
    forecast = pd.DataFrame({"series": "x'); --", "target": "y", "time": times, "forecast": 1.0, "q0.1": [0.5, None]})

    def write(rows, delivery="2024-10-27", replace=True):
        return write_forecast(rows, url, "forecasts", model="site", delivery=delivery, replace=replace)

    assert [write(forecast), write(forecast.assign(forecast=2.0, fallback="late data"))] == [True, True]
    assert not write(forecast.assign(forecast=3.0), replace=False)
    assert write(forecast, "another", replace=False)
    with pytest.raises(InputError, match=r"has no column 'q0\.95'"):
        write(forecast.assign(**{"q0.95": 1.0}))
    write(forecast.assign(series="other"))
    found = execute(url, "select delivery, forecast, fallback, series from forecasts where series > 'p' order by 1")
    assert found == [("2024-10-27", 2.0, "late data", "x'); --")] * 2 + [("another", 1.0, "", "x'); --")] * 2
