"""Rows from an fsspec URL, and the secrets in any address."""

import contextlib
import functools
import http.server
import threading
from pathlib import Path
from urllib.parse import quote

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import hourly_load
from tkcast.config.addresses import split_secrets
from tkcast.config.loading import load_params, make_params
from tkcast.config.params import DataParams
from tkcast.data.dataset import read_table
from tkcast.data.series.placement import place_on_grid
from tkcast.errors import InputError
from tkcast_pipelines.environment import with_variables
from tkcast_pipelines.sources.variables import expanded, without_secrets
from tkcast_pipelines.workspace.layout import Workspace
from tkcast_pipelines.workspace.raw import read_raw

ROWS = hourly_load()[["time", "y"]]


@contextlib.contextmanager
def web_server(folder):
    class Handler(http.server.SimpleHTTPRequestHandler):
        def send_head(self):
            return super().send_head() if self.path.endswith("token=s3cret") else self.send_error(403)

        def log_message(self, *arguments):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_folders_new_and_changed_files_are_fetched_and_no_others(tkcast, tmp_path, monkeypatch):
    (folder := tmp_path / "exports").mkdir()
    (folder / "_SUCCESS").touch()
    ROWS[:500].to_csv(folder / "1.csv", index=False)
    ROWS[500:1000].to_csv(folder / "2.csv.gz", index=False)
    assert "1,000 in 1 series" in tkcast("init", "site", "--data", folder.as_uri(), "--target", "y")
    monkeypatch.chdir(tmp_path / "site")
    ROWS[500:1100].to_csv(folder / "2.csv.gz", index=False)
    ROWS[1100:].to_parquet(folder / "3.parquet")
    assert [line[:22] for line in tkcast("ingest").splitlines()] == ["2.csv.gz: 100 new rows", "3.parquet: 100 new row"]
    assert "nothing new" in tkcast("ingest")
    rows = read_raw(Workspace(tmp_path / "site"), DataParams(target=["y"], time=["time"])).rows
    assert rows["y"].astype(float).tolist() == pytest.approx(ROWS["y"].tolist())
    assert "500 in 1 series" in tkcast("inspect", f"{folder.as_uri()}/1*.csv", "--target", "y")


def test_a_file_on_the_web_is_followed_and_its_token_is_kept_nowhere(tkcast, tmp_path, monkeypatch):
    ROWS[:1000].to_csv(tmp_path / "load.csv", index=False)
    with web_server(tmp_path) as address:
        said = tkcast("init", "site", "--data", f"{address}/load.csv?token=s3cret", "--target", "y")
        assert "set TKCAST_SOURCE_TOKEN" in said
        monkeypatch.chdir(tmp_path / "site")
        ROWS.to_csv(tmp_path / "load.csv", index=False)
        assert "load.csv: 200 new rows" in tkcast("ingest")
        said += tkcast("inspect", f"{address}/absent.csv?token=s3cret", status=2)
        monkeypatch.setenv("TKCAST_SOURCE_TOKEN", "wrong")
        assert "Check its credentials" in tkcast("ingest", status=2)
    files = [path.read_bytes() for path in (tmp_path / "site").rglob("*") if path.is_file()]
    assert ("no such file" in said, b"s3cret" in b"".join([said.encode(), *files])) == (True, False)


@given(password=st.text("abP@:/ %&$?#é1", min_size=1).map("pw{}".format))
def test_any_password_moves_to_the_environment_and_back(password):
    address = f"postgresql://ann:{quote(password, safe='')}@db:5432/sales?sslmode=require"
    with with_variables({"TEST_PASSWORD": ""}):
        stored = without_secrets(address, "TEST_")
        assert (stored, expanded(stored)) == ("postgresql://ann:$TEST_PASSWORD@db:5432/sales?sslmode=require", address)


@pytest.mark.parametrize("key", ["source.url", "submit.url"])
@pytest.mark.parametrize(
    "url", ["postgresql://ann:s3cret@db/a", "mysql://db/a?password=s3cret", "https://s3cret@host/a"]
)
def test_params_refuse_a_secret_without_showing_it(key, url):
    with pytest.raises(InputError, match="holds a secret") as refusal:
        make_params({key: url})
    assert "s3cret" not in str(refusal.value)


def test_files_that_share_a_days_sales_are_added_up_in_an_ingest_too(tkcast, tmp_path, monkeypatch):
    days = pd.date_range("2024-01-01", periods=201)

    def export(name, days, sold):
        for store in "AB":
            (folder := tmp_path / "exports" / f"store={store}").mkdir(parents=True, exist_ok=True)
            pd.DataFrame({"day": days, "sold": sold}).to_csv(folder / name, index=False)

    export("shop+.csv", days[:-1], 10)
    export("shop#.csv", days[:-1], 7)
    tkcast("init", "site", "--data", "file://exports", "--target", "sold", "--series", "store", "--aggregate", "sum")
    monkeypatch.chdir(tmp_path / "site")
    for name, sold in (("new shop.csv", 11), ("new web.csv", 8)):
        export(name, days[-1:], sold)
        tkcast("ingest")
    assert "nothing new" in tkcast("ingest", "--all")
    rows = read_raw(Workspace(tmp_path / "site"), (params := load_params(Path("params.yaml"))).data)
    assert place_on_grid(read_table(rows, params))[0].targets.reshape(2, -1)[:, -2:].tolist() == [[17, 19]] * 2


@pytest.mark.parametrize(
    "address",
    [
        "http://s3cret:@host/a.csv?auth=s3cret&code=s3cret",
        "zip://*.csv::https://s3cret:x-oauth-basic@host/a@2x.zip",
        "postgresql://ann:12345/s3cret@host/db?application_name=a@b",
        "mssql://ann:p@s3cret@host/db;PWD=s3cret",
    ],
)
def test_a_secret_is_found_wherever_it_stands_and_the_host_stays(address):
    stored = split_secrets(address, "X_")[0]
    assert ("s3cret" in stored, "@host/" in stored, split_secrets(stored, "X_")) == (False, True, (stored, {}))


@pytest.mark.parametrize("option", ["--future", "--dta"])
def test_a_url_in_the_wrong_place_does_not_show_its_password(tkcast, capsys, option):
    with pytest.raises(SystemExit):
        tkcast("forecast", option, "postgresql://ann:s3cret@host/db")
    assert "s3cret" not in capsys.readouterr().err
