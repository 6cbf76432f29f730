"""`tkcast up` with a real Prefect server, worker and MLflow UI. The tests run in order, on one workspace."""

import contextlib
import http.server
import json
import re
import signal
import subprocess
import sys
import threading
import time
import urllib.error
import urllib.request
from pathlib import Path

import pandas as pd
import psutil
import pytest
from filelock import FileLock

from tests.pipelines.steady_workspace import FIRST_DAYS, ROWS, make_workspace

pytestmark = pytest.mark.xdist_group("production")
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))

SAVE_BLOCK = """
import sys
from prefect.blocks.notifications import CustomWebhookNotificationBlock
json = {"title": "{{subject}}", "text": "{{body}}"}
CustomWebhookNotificationBlock(name="ops", url=sys.argv[1], json_data=json).save("ops")
"""


@contextlib.contextmanager
def webhook():
    """Its address on loopback, and the last text that it was sent under each title."""
    notices = {}

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            notice = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            notices[notice["title"].removeprefix("tkcast load-site: ")] = notice["text"]
            self.send_response(204)
            self.end_headers()

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/hook", notices
        server.shutdown()


@pytest.fixture(scope="module")
def user(tmp_path_factory):
    user = make_workspace(tmp_path_factory.mktemp("production"))
    command = ["tkcast", "up", "--prefect-port", "0", "--mlflow-port", "0"]
    with subprocess.Popen(command, cwd=user.root, env=user.env, stdout=subprocess.PIPE, text=True) as user.up:
        try:
            user.prefect_url, user.mlflow_url = (user.up.stdout.readline().split()[1] for _ in range(2))
            user.types("prefect", "--no-prompt", "deploy", "--all")
            with webhook() as (address, user.notices):
                user.types(sys.executable, "-c", SAVE_BLOCK, address)
                params = user.root / "params.yaml"
                params.write_text(params.read_text().replace("  notify:", "  notify: custom-webhook/ops"))
                yield user
        finally:
            user.up.kill()


def start(user, name):
    output = user.types("prefect", "deployment", "run", f"tkcast-{name}/{name}").stdout
    return re.search(r"UUID: (\S+)", output)[1]


def state_of(user, run_id):
    with DIRECT.open(f"{user.prefect_url}/api/flow_runs/{run_id}") as answer:
        return json.load(answer)["state"]


def ended(user, run_id):
    deadline = time.monotonic() + 400
    while (state := state_of(user, run_id))["type"] in ("SCHEDULED", "PENDING", "RUNNING"):
        assert time.monotonic() < deadline
        time.sleep(0.5)
    return state["type"], state["message"]


def status(user):
    return json.loads(user.types("tkcast", "status", "--json").stdout)


def test_plain_deploy_registers_four_schedules_in_the_workspaces_zone(user):
    rows = user.prefect("select name, schedule from deployment d join deployment_schedule s on s.deployment_id = d.id")
    assert {name: json.loads(schedule)["timezone"] for name, schedule in rows} == dict.fromkeys(
        ["ingest", "forecast", "adapt", "retrain"], "Asia/Tokyo"
    )
    assert user.prefect_url in user.types("prefect", "config", "view").stdout
    # The clock must not start runs of its own among those below.
    user.types("prefect", "--no-prompt", "deployment", "schedule", "pause", "--all")
    assert DIRECT.open(f"{user.mlflow_url}/health").status == 200
    assert "already running" in user.types("tkcast", "up", status=2).stderr


def test_a_web_page_cannot_drive_the_server(user):
    headers = {"Origin": "http://page.invalid", "Content-Type": "application/json"}
    with pytest.raises(urllib.error.HTTPError, match="403"):
        DIRECT.open(urllib.request.Request(f"{user.prefect_url}/api/flows/", b'{"name": "x"}', headers))


def test_retraining_makes_the_first_champion(user):
    assert ended(user, start(user, "retrain"))[0] == "COMPLETED"
    assert user.registry() == ([1], 1)


def test_writers_wait_for_each_other_and_a_forecast_waits_for_none(user):
    ROWS[24 * FIRST_DAYS :].to_csv(user.root / "data/inbox/new.csv", index=False)
    ROWS[-48:].assign(y=1000 * ROWS["y"]).to_csv(user.root / "data/inbox/watts.csv", index=False)
    with FileLock(user.root / ".tkcast/lock"):
        ingest = start(user, "ingest")
        assert ended(user, start(user, "forecast"))[0] == "COMPLETED"
        assert state_of(user, ingest)["type"] == "RUNNING"
        assert not (user.root / "data/raw/ingested").exists()
    state, message = ended(user, ingest)
    assert state == "FAILED"
    assert "watts.csv was set aside" in message
    assert [path.name for path in (user.root / "data/inbox").iterdir()] == ["done"]
    assert len(pd.read_csv(next((user.root / "outbox").iterdir()))) == 24


def test_drift_brought_a_new_champion_whose_lineage_leads_back_to_its_data(user):
    assert ended(user, start(user, "adapt"))[0] == "COMPLETED"
    facts = status(user)
    champion, decision = facts["champion"], facts["decisions"][-1]
    assert (champion["version"], champion["kind"], champion["parent"]) == (2, "adapted", 1)
    assert facts["live_error"]["y"]["values"] == 24
    assert "unit" in facts["set_aside"][0]["reason"]
    (ingest,), recorded = user.runs("ingest"), user.runs("decision")[-1]
    assert champion["data_hash"] == ingest.data.tags["data_hash"] != user.runs("run")[0].data.tags["data_hash"]
    assert recorded.data.metrics == decision["figures"]
    assert decision["figures"]["gain"] > 0.1
    pointer = user.mlflow.download_artifacts(champion["run_id"], "raw.dvc", str(user.root.parent))
    assert Path(pointer).read_text() == (user.root / "data/raw.dvc").read_text()


def test_rollback_is_one_step(user):
    assert "Rolled back from version 2 to 1" in user.types("tkcast", "rollback").stdout
    assert user.registry() == ([1, 2], 1)
    assert "Rolled back" in user.types("tkcast", "status", "--out", "../log.csv").stdout
    assert pd.read_csv(user.root.parent / "log.csv")["actual"].tolist() == ROWS["y"][24 * FIRST_DAYS :][:24].tolist()


def test_a_day_long_after_the_readings_still_gets_a_file_and_the_webhook_has_heard_it_all(user):
    params = user.root / "params.yaml"
    params.write_text(params.read_text().replace("  issue_time:", '  issue_time: "23:59"'))
    run_id = start(user, "forecast")
    assert (ended(user, run_id)[0], state_of(user, run_id)["name"]) == ("COMPLETED", "Degraded")
    (sent,) = user.root.glob("outbox/forecast-????-??-??.csv")
    crons = user.prefect("select schedule from deployment_schedule where not active")
    assert "44 22,23 * * *" in [json.loads(schedule)["cron"] for (schedule,) in crons]
    assert 'cron: "44 22,23 * * *"' in (user.root / "prefect.yaml").read_text()
    assert pd.read_csv(sent)["fallback"].tolist() == ["seasonal naive"] * 24
    assert user.notices.keys() == {"promotion", "drift", "failure", "fallback", "stale-data"}
    assert "watts.csv was set aside" in user.notices["failure"]
    assert "too long before" in user.notices["fallback"]


def test_ctrl_c_stops_everything(user):
    children = psutil.Process(user.up.pid).children(recursive=True)
    user.up.send_signal(signal.SIGINT)
    assert user.up.wait(90) == 0
    assert len(children) >= 6
    assert user.prefect_url not in user.types("prefect", "config", "view").stdout
    assert not [child for child in psutil.wait_procs(children, 10)[1] if child.status() != "zombie"]
