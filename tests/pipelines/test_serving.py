"""`tkcast serve` and `mlflow models serve`, as their clients see them.

The tests that share `server` only add to its log, and none counts on what is there. The others work on copies.
"""

import contextlib
import io
import json
import os
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import sysconfig
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import httpx
import pandas as pd
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from prometheus_client.parser import text_string_to_metric_families

from tests.pipelines.steady_workspace import FIRST_DAYS, ROWS, make_workspace
from tkcast import Forecaster
from tkcast.config.loading import changed
from tkcast.export.runtime import OnnxForecaster
from tkcast_pipelines.local_services.processes import free_port, running
from tkcast_pipelines.workspace.layout import Workspace

pytestmark = pytest.mark.xdist_group("production")
TOKEN = "a token of enough length"
RECORDS = ROWS.astype({"time": "str"}).to_dict("records")
SOME = RECORDS[1000:1100]


@contextlib.contextmanager
def serving(user, **variables):
    command, pipe = ["tkcast", "serve", "--port", "0", "--workers", "1"], subprocess.PIPE
    with subprocess.Popen(command, cwd=user.root, env=user.env | variables, stdout=pipe, text=True) as process:
        try:
            address = process.stdout.readline().split()[1].removesuffix("/forecast")
            with httpx.Client(base_url=address, trust_env=False, timeout=120) as client:
                client.process = process
                yield client
        finally:
            process.kill()


@pytest.fixture(scope="module")
def drift(trained):
    """A server that gave a forecast and then saw drifted rows arrive, and a copy of its workspace as it then was."""
    user = trained.copied("serving")
    with serving(user) as server:
        before = table_of(server.get("/forecast"))
        user.types("tkcast", "ingest", "../new.csv")
        yield SimpleNamespace(user=user, server=server, forecast_before=before, snapshot=user.copied("drifted"))


@pytest.fixture(scope="module")
def user(drift):
    return drift.user


@pytest.fixture(scope="module")
def server(drift):
    return drift.server


@pytest.fixture(scope="module")
def expected(drift):
    """The command's forecast from the drifted rows, given as a file."""
    ROWS.to_csv(drift.user.root / "all.csv", index=False)
    return typed(drift.user, "--data", "all.csv")


@pytest.fixture(scope="module")
def upheaval(drift):
    """What clients saw across a promotion, a killed worker and a rollback, and how the server then took Ctrl-C.

    It leaves a workspace with version 1 as champion, and the adapted version 2.
    """
    user, versions, done = drift.snapshot.copied("upheaval"), [], False

    def ask(client):
        while not done:
            rows = RECORDS[1000 + client : 1100 + len(versions) % 500]
            reply = server.post("/forecast", json={"rows": rows})
            versions.append(reply.json().get("version", reply.text))
            time.sleep(0.2)

    with serving(user) as server:
        process = psutil.Process(server.process.pid)
        with ThreadPoolExecutor(4) as clients:
            asking = [clients.submit(ask, client) for client in range(4)]
            try:
                assert "Promoted" in user.types("tkcast", "adapt").stdout
                eventually(lambda: versions[-1] == 2)
                promoted = table_of(server.get("/forecast")), typed(user)
                next(child for child in process.children() if "spawn_main" in str(child.cmdline())).kill()
                user.types("tkcast", "rollback")
                eventually(lambda: versions[-1] == 1)
            finally:
                done = True
        children = process.children()
        server.process.send_signal(signal.SIGINT)
        status = server.process.wait(60)
        left = [child for child in psutil.wait_procs(children, 10)[1] if child.status() != "zombie"]
    return SimpleNamespace(user=user, asking=asking, versions=versions, promoted=promoted, status=status, left=left)


def from_csv(text):
    return pd.read_csv(io.StringIO(text), parse_dates=["origin", "time"])


def typed(user, *options):
    return from_csv(user.types("tkcast", "forecast", *options).stdout)


def table_of(reply, key="forecasts"):
    assert reply.status_code == 200, reply.text
    table = pd.DataFrame(reply.json()[key])
    return table.assign(origin=pd.to_datetime(table["origin"]), time=pd.to_datetime(table["time"]))


def assert_same(first, second):
    pd.testing.assert_frame_equal(first, second, check_exact=True)


def logged(user, query):
    with contextlib.closing(sqlite3.connect(user.root / "forecasts.db")) as log:
        return log.execute(query).fetchall()


def counted(server, name, **labels):
    families = text_string_to_metric_families(server.get("/metrics").text)
    (count,) = (s.value for family in families for s in family.samples if (s.name, s.labels) == (name, labels))
    return count


def eventually(is_so):
    deadline = time.monotonic() + 120
    while not is_so():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def test_without_a_model_it_says_how_to_make_one(tmp_path):
    assert "tkcast run" in make_workspace(tmp_path).types("tkcast", "serve", "--port=0", "--workers=1", status=2).stderr


def test_a_repeated_forecast_is_counted_each_time_and_logged_once(user, server):
    def counts():
        requests = counted(server, "tkcast_requests_total", path="/forecast", status="200")
        return (
            requests,
            counted(server, "tkcast_repeated_forecasts_total"),
            *logged(user, "select count(*) from forecasts")[0],
        )

    requests, repeats, rows = counts()
    assert len({server.get("/forecast?quantiles=0.3,0.7").text for _ in range(3)}) == 1
    assert counts() == (requests + 3, repeats + 2, rows + 24)
    assert logged(user, "select distinct version from forecasts") == [(1,)]


def test_the_raw_data_is_not_read_again_for_another_question(user, server):
    def is_read_by(action):
        os.utime(batch, ns=(0, batch.stat().st_mtime_ns))
        action()
        return batch.stat().st_atime_ns > 0

    (batch,) = user.root.glob("data/raw/ingested/*.parquet")
    if not is_read_by(batch.read_bytes):
        pytest.skip("the file system keeps no times of access")
    assert len(table_of(server.get("/forecast?horizon=5"))) == 5
    assert not is_read_by(lambda: table_of(server.get("/forecast?horizon=6")))


def test_it_takes_the_commands_options(user, server):
    asked = server.get("/forecast?horizon=30&quantiles=0.05,0.95", headers={"Accept": "text/csv"})
    assert asked.text == user.types("tkcast", "forecast", "--horizon", "30", "--quantiles", "0.05,0.95").stdout
    assert "rolled" in server.post("/forecast", json={"horizon": 30}).json()["notices"][0]
    assert len(table_of(server.get("/forecast?day=2024-03-31"))) == 24


def test_it_describes_itself_without_an_outside_host(server):
    assert server.get("/health").json() == {"status": "ok", "version": 1}
    assert server.get("/model").json()["columns"] == {"time": ["time"], "target": ["y"]}
    assert server.get("/openapi.json").json()["paths"]["/forecast"].keys() == {"get", "post"}
    page = server.get("/", follow_redirects=True).text
    assert ("POST /forecast" in page, "//" in page) == (True, False)


def test_a_plan_that_is_sent_again_after_a_what_if_is_the_last_in_the_log(user, server):
    plan = ROWS[:1000]
    for rows in (plan, plan.assign(y=plan["y"] + 30), plan):
        reply = server.post("/forecast", content=rows.to_csv(index=False), headers={"Content-Type": "text/csv"})
    last = logged(user, "select forecast from forecasts order by rowid desc limit 1")
    assert last == [(table_of(reply)["forecast"].iloc[-1],)]


@pytest.mark.parametrize(
    ("request_", "status", "cause"),
    [
        ({"json": {"rows": [{"time": "2024-01-01", "load": 1}]}}, 422, "rows: no column 'y'"),
        ({"json": {"rows": [*SOME, {"time": "2024-02-15 20:00:00", "y": "high"}]}}, 422, "row 101, holds 'high'"),
        ({"json": {"rows": []}}, 422, "rows: is empty"),
        ({"json": {"row": SOME}}, 422, "row: Extra inputs"),
        ({"json": {"horizon": 0}}, 422, "horizon"),
        ({"json": {"horizon": 2, "day": "today"}}, 422, "not both"),
        ({"params": {"quantiles": "2"}}, 422, "quantiles"),
        ({"content": b"[" * 10_000, "headers": {"Content-Type": "application/json"}}, 422, "Invalid JSON"),
        ({"content": b"\0\1", "headers": {"Content-Type": "text/csv"}}, 422, "rows: "),
        ({"data": {"rows": "1"}}, 415, "Content-Type"),
        ({"content": bytes(2**24 + 1)}, 413, "16 MiB"),
        ({"content": [bytes(2**20)] * 17}, 413, "16 MiB"),
        ({"json": {"rows": [{str(i % 4000): 1} for i in range(9000)]}}, 413, "cells"),
        ({"headers": {"Host": "page.invalid"}}, 403, "only localhost"),
        ({"headers": {"Sec-Fetch-Site": "cross-site"}}, 403, "other sites"),
    ],
)
def test_a_bad_request_is_refused_with_its_cause(server, request_, status, cause):
    reply = server.post("/forecast", **request_)
    assert (reply.status_code, cause in reply.json()["detail"]) == (status, True), reply.text


def test_requests_past_the_limit_of_those_waiting_are_refused_at_once(server):
    with contextlib.ExitStack() as stack:
        for _ in range(16):
            slow = stack.enter_context(socket.create_connection((server.base_url.host, server.base_url.port)))
            slow.sendall(b"POST /forecast HTTP/1.1\r\nHost: localhost\r\nContent-Length: 16777216\r\n\r\n")
        eventually(lambda: server.get("/forecast").status_code == 429)
        assert server.get("/health").status_code == 200
    eventually(lambda: server.get("/forecast").status_code == 200)


LEAVES = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8)
VALUES = st.recursive(LEAVES, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("y"), inner))


@given(time=VALUES, y=VALUES, rows=st.sampled_from([0, 3, 100]))
def test_whatever_a_row_holds_the_server_does_not_fail(server, time, y, rows):
    for last in ({"time": time, "y": 1}, SOME[-1] | {"y": y}):
        body = json.dumps({"rows": [*SOME[:-1][:rows], last]})
        reply = server.post("/forecast", content=body, headers={"Content-Type": "application/json"})
        assert reply.status_code in (200, 422), body[-200:]


def test_after_drift_every_interface_gives_the_same_corrected_forecast(drift, user, server, expected):
    own = table_of(server.get("/forecast"))
    assert own["origin"][0] > drift.forecast_before["origin"][0]
    for model in ([], ["--model", "champion"], ["--model", "1"]):
        assert_same(typed(user, *model), own)
    # Only a forecast from the workspace's own rows has its bands tracked by the log.
    assert expected["forecast"].equals(own["forecast"])
    assert not expected["q0.9"].equals(own["q0.9"])

    assert_same(table_of(server.post("/forecast", json={"rows": RECORDS})), expected)
    as_saved = "Load by hour\n" + ROWS.rename(columns=str.upper).to_csv(index=False, sep=";", decimal=",")
    assert_same(table_of(server.post("/forecast", content=as_saved, headers={"Content-Type": "text/csv"})), expected)

    port, command = free_port(), ["mlflow", "--env-file", "mlflow.env", "models", "serve", "--env-manager", "local"]
    command += ["--model-uri", "models:/load-site@champion", "--port", str(port)]
    with running(Workspace(user.root), "MLflow model", command, {"MLFLOW_TRACKING_URI": None}) as peer:
        peer.wait_until_healthy(port, "/ping")
        reply = server.post(f"http://127.0.0.1:{port}/invocations", json={"dataframe_records": RECORDS})
    assert_same(table_of(reply, "predictions"), expected)

    user.types("tkcast", "export", "--out", "champion.onnx")
    exported = OnnxForecaster(user.root / "champion.onnx").predict(ROWS)
    assert exported["forecast"].tolist() == pytest.approx(expected["forecast"].tolist(), abs=1e-4)

    library = Forecaster.load(user.root / "model")
    assert_same(from_csv(library.predict(ROWS).to_csv(index=False)), expected)
    library.params = changed(library.params, {"adapt.correct": False})
    assert (library.predict(ROWS)["forecast"] - expected["forecast"]).abs().max() > 1


# For `python -I -S`, which reads neither PYTHONPATH nor the .pth file of an editable install.
WITHOUT_TKCAST = """
import importlib.util, pathlib, sys
folder, *libraries = sys.argv[1:]
sys.path += libraries
assert not importlib.util.find_spec("tkcast") and not importlib.util.find_spec("tkcast_pipelines")

import mlflow, pandas as pd
model = mlflow.pyfunc.load_model(mlflow.artifacts.download_artifacts("models:/load-site@champion", dst_path=folder))
print(model.predict(pd.read_csv("all.csv")).to_csv(index=False))
assert pathlib.Path(sys.modules["tkcast"].__file__).is_relative_to(folder), sys.modules["tkcast"]
assert not (heavy := sys.modules.keys() & {"dvc", "prefect", "great_expectations"}), heavy
"""


def test_the_mlflow_model_forecasts_with_its_own_code_where_tkcast_is_not_installed(user, expected, tmp_path):
    libraries = map(sysconfig.get_path, ("purelib", "platlib"))
    done = user.types(sys.executable, "-I", "-S", "-c", WITHOUT_TKCAST, tmp_path, *libraries)
    assert_same(from_csv(done.stdout), expected)


def test_no_request_is_dropped_across_a_promotion_a_killed_worker_and_a_rollback(upheaval):
    assert [client.result() for client in upheaval.asking] == [None] * 4
    assert set(upheaval.versions) == {1, 2}
    assert_same(*upheaval.promoted)


def test_ctrl_c_stops_it_and_its_workers(upheaval):
    assert (upheaval.status, upheaval.left) == (0, [])


def test_another_sites_rows_are_logged_and_never_scored_as_this_ones(user, server):
    def live():
        return json.loads(user.types("tkcast", "status", "--json", "--out", "log.csv").stdout)["live_error"]["y"]

    before, rows = live(), RECORDS[: 24 * FIRST_DAYS + 100]
    server.post("/forecast", json={"rows": [row | {"y": 9 * row["y"]} for row in rows]}).raise_for_status()
    assert logged(user, "select brought, reading from forecasts order by rowid desc")[0] == (1, 9 * rows[-1]["y"])
    server.post("/forecast", json={"rows": rows}).raise_for_status()
    # Its own rows get actual values, but these were known already, so the live error does not count them.
    assert live() == before
    assert pd.read_csv(user.root / "log.csv")["actual"][-48:].notna().tolist() == [False] * 24 + [True] * 24


def test_an_adapted_version_is_exported_with_its_adapter(upheaval):
    user = upheaval.user.copied()
    assert "ends in .onnx" in user.types("tkcast", "export", "--out", "model.csv", status=2).stderr
    done = user.types("tkcast", "export", "--model", "2", "--out", "model.onnx")
    assert "validation error" in done.stdout
    exported = OnnxForecaster(user.root / "model.onnx").predict(ROWS)
    assert exported["forecast"].tolist() == pytest.approx(typed(user, "--model", "2")["forecast"].tolist(), abs=1e-3)


def test_mistakes_in_the_settings_neither_hold_up_a_promotion_nor_bring_in_an_unregistered_model(upheaval):
    def health():
        return tuple(server.get("/health").json().values())

    user = upheaval.user.copied()
    good = (params := user.root / "params.yaml").read_text()
    with serving(user) as server:
        params.write_text(good + "sede: 1\n")
        user.mlflow.set_registered_model_alias("load-site", "champion", "2")
        eventually(lambda: health() == ("degraded", 2))
        assert counted(server, "tkcast_registry_up") == 1
        params.write_text(good.replace("load-site", "other"))
        eventually(lambda: "no champion of 'other'" in server.get("/model").json()["problem"])
        assert health() == ("degraded", 2)
        params.write_text(good)
        user.mlflow.set_registered_model_alias("load-site", "champion", "1")
        eventually(lambda: health() == ("ok", 1))


def test_a_champion_of_a_later_format_is_refused_by_name_and_the_last_one_serves_on(upheaval):
    user = upheaval.user.copied()
    shutil.rmtree(next((user.root / ".tkcast/serving/load-site").glob("2-*")))
    for manifest in user.root.glob("mlartifacts/models/**/model.json"):
        if (content := json.loads(manifest.read_text()))["models"]["deployed"]["facts"]["adapted_until"]:
            manifest.write_text(json.dumps(content | {"format": 99}))
    with serving(user) as server:
        user.mlflow.set_registered_model_alias("load-site", "champion", "2")
        eventually(lambda: "model format 99 is newer" in str(server.get("/model").json()["problem"]))
        assert server.post("/forecast", json={"rows": SOME}).json()["version"] == 1
        assert "models:/load-site/2: model format 99" in user.types("tkcast", "forecast", status=2).stderr
        user.mlflow.set_registered_model_alias("load-site", "champion", "1")
        eventually(lambda: server.get("/health").json()["status"] == "ok")


def test_another_address_needs_a_token_and_it_starts_while_the_registry_and_the_log_are_down(drift):
    user = drift.snapshot.copied()
    assert "TKCAST_SERVE_TOKEN" in user.types("tkcast", "serve", "--host", "0.0.0.0", status=2).stderr
    logged(user, "pragma wal_checkpoint(truncate)")
    content = (user.root / "forecasts.db").read_bytes()
    (user.root / "forecasts.db").write_bytes(content[:4096] + b"damaged " * (len(content) // 8 - 512))
    assert "forecasts.db: the forecast log is damaged" in user.types("tkcast", "forecast").stderr
    down = f"http://ann:s3cret@127.0.0.1:{free_port()}"
    with serving(user, TKCAST_SERVE_TOKEN=TOKEN, MLFLOW_TRACKING_URI=down) as server:
        assert server.get("/health").json() == {"status": "degraded", "version": 1}
        for headers in ({}, {"Authorization": "Bearer another"}):
            assert {server.get(path, headers=headers).status_code for path in ("/forecast", "/metrics", "/model")} == {
                401
            }
        server.headers["Authorization"] = f"Bearer {TOKEN}"
        reply = server.get("/forecast").json()
        assert (len(reply["forecasts"]), "not logged" in " ".join(reply["notices"])) == (24, True)
        assert "not logged" in server.get("/forecast", headers={"Accept": "text/csv"}).headers["X-Notices"]
        assert "s3cret" not in server.get("/model").json()["problem"]
