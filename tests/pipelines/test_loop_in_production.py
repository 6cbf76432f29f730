"""`tkcast up` with a real Prefect server, worker and MLflow UI.

It is started once. Each fixture takes it a step further than the last and keeps what it saw, and the tests read only
that: by the time one runs, the workspace may have gone on, or the servers stopped.
"""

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
from types import SimpleNamespace

import pandas as pd
import psutil
import pytest
from filelock import FileLock

from tests.pipelines.steady_workspace import FIRST_DAYS, ROWS, make_workspace
from tests.report.browser import CHROMIUM, needs_chromium, rendered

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
    command = ["tkcast", "up", "--prefect-port", "0", "--mlflow-port", "0", "--optuna-port", "0"]
    with subprocess.Popen(command, cwd=user.root, env=user.env, stdout=subprocess.PIPE, text=True) as user.up:
        try:
            lines = [user.up.stdout.readline().split()[1] for _ in range(4)]
            user.prefect_url, user.mlflow_url, user.ranking, user.optuna_url = lines
            user.types("prefect", "--no-prompt", "deploy", "--all")
            with webhook() as (address, user.notices):
                user.types(sys.executable, "-c", SAVE_BLOCK, address)
                params = user.root / "params.yaml"
                params.write_text(
                    params.read_text().replace(
                        "  notify:", f"  url: sqlite:///{user.root.parent}/out.db\n  notify: custom-webhook/ops"
                    )
                )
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


def answer_to(request):
    try:
        with DIRECT.open(request) as answer:
            return answer.status
    except urllib.error.HTTPError as error:
        return error.code


@pytest.fixture(scope="module")
def deployed(user):
    rows = user.prefect("select name, schedule from deployment d join deployment_schedule s on s.deployment_id = d.id")
    # The clock must not start runs of its own among those below.
    user.types("prefect", "--no-prompt", "deployment", "schedule", "pause", "--all")
    headers = {"Origin": "http://page.invalid", "Content-Type": "application/json"}
    return SimpleNamespace(
        zones={name: json.loads(schedule)["timezone"] for name, schedule in rows},
        config=user.types("prefect", "config", "view").stdout,
        limits=user.prefect(
            'select d.name, l."limit", concurrency_options '
            "from deployment d join concurrency_limit_v2 l on l.id = concurrency_limit_id"
        ),
        optuna=answer_to(f"{user.optuna_url}/api/studies"),
        mlflow_health=answer_to(f"{user.mlflow_url}/health"),
        second_up=user.types("tkcast", "up", status=2).stderr,
        answer_to_a_page=answer_to(urllib.request.Request(f"{user.prefect_url}/api/flows/", b'{"name": "x"}', headers)),
    )


def test_plain_deploy_registers_four_schedules_in_the_workspaces_zone(user, deployed):
    assert deployed.zones == dict.fromkeys(["ingest", "forecast", "adapt", "retrain"], "Asia/Tokyo")
    assert user.prefect_url in deployed.config
    assert deployed.mlflow_health == deployed.optuna == 200
    assert "already running" in deployed.second_up


def test_each_deployment_has_a_limit_of_its_own_and_only_forecasts_queue(deployed):
    found = {name: (limit, json.loads(options)["collision_strategy"]) for name, limit, options in deployed.limits}
    assert found == dict.fromkeys(["ingest", "adapt", "retrain"], (1, "CANCEL_NEW")) | {"forecast": (1, "ENQUEUE")}


def test_a_web_page_cannot_drive_the_server(deployed):
    assert deployed.answer_to_a_page == 403


@pytest.fixture(scope="module")
def retrained(user, deployed):
    state, message = ended(user, start(user, "retrain"))
    assert state == "COMPLETED", message
    return SimpleNamespace(registry=user.registry(), ranking=CHROMIUM and rendered(user.ranking)[0])


def test_retraining_makes_the_first_champion(retrained):
    assert retrained.registry == ([1], 1)


@needs_chromium
def test_the_printed_link_opens_the_runs_ranked_by_error_in_a_browser(retrained):
    assert all(text in retrained.ranking for text in ("Sort: test_mae", "run 1: timetk", "promoted (v1)"))


@pytest.fixture(scope="module")
def ingested(user, retrained):
    """A good file and one in the wrong unit are dropped. An ingest and a forecast start while the lock is held."""
    ROWS[24 * FIRST_DAYS :].to_csv(user.root / "data/inbox/new.csv", index=False)
    ROWS[-48:].assign(y=1000 * ROWS["y"]).to_csv(user.root / "data/inbox/watts.csv", index=False)
    with FileLock(user.root / ".tkcast/lock"):
        ingest = start(user, "ingest")
        while_locked = {
            "forecast": ended(user, start(user, "forecast"))[0],
            "ingest": state_of(user, ingest)["type"],
            "second ingest": ended(user, start(user, "ingest"))[0],
            "stored": (user.root / "data/raw/ingested").exists(),
        }
    return SimpleNamespace(
        while_locked=while_locked,
        end=ended(user, ingest),
        inbox=[path.name for path in (user.root / "data/inbox").iterdir()],
        outbox=[pd.read_csv(path) for path in user.root.glob("outbox/*.csv")],
    )


def test_writers_wait_for_each_other_and_a_forecast_waits_for_none(ingested):
    assert ingested.while_locked == {
        "forecast": "COMPLETED",
        "ingest": "RUNNING",
        "second ingest": "CANCELLED",
        "stored": False,
    }
    state, message = ingested.end
    assert state == "FAILED"
    assert "watts.csv was set aside" in message
    assert ingested.inbox == ["done"]
    assert [len(forecast) for forecast in ingested.outbox] == [24]


@pytest.fixture(scope="module")
def adapted(user, ingested):
    state, message = ended(user, start(user, "adapt"))
    assert state == "COMPLETED", message
    facts = status(user)
    logged = user.mlflow.download_artifacts(facts["champion"]["run_id"], "raw.dvc", str(user.root.parent))
    return SimpleNamespace(
        facts=facts,
        pages=dict(user.prefect("select key, data from artifact order by created desc")),
        tasks={name for (name,) in user.prefect("select name from task_run")},
        reproduced=user.types("tkcast", "reproduce", "champion").stdout,
        runs={kind: user.runs(kind) for kind in ("run", "ingest", "decision")},
        logged_pointer=Path(logged).read_text(),
        pointer=(user.root / "data/raw.dvc").read_text(),
    )


def test_drift_brought_a_new_champion_whose_lineage_leads_back_to_its_data(adapted):
    facts, runs = adapted.facts, adapted.runs
    champion, decision = facts["champion"], facts["decisions"][-1]
    assert (champion["version"], champion["kind"], champion["parent"]) == (2, "adapted", 1)
    assert facts["live_error"]["y"]["values"] == 24
    assert "unit" in facts["set_aside"][0]["reason"]
    (ingest,), recorded = runs["ingest"], runs["decision"][-1]
    assert champion["data_hash"] == ingest.data.tags["data_hash"] != runs["run"][0].data.tags["data_hash"]
    assert recorded.data.metrics == decision["figures"]
    assert decision["figures"]["gain"] > 0.1
    assert adapted.logged_pointer == adapted.pointer


def test_an_adapted_champion_is_reproduced_through_its_parent(adapted):
    assert all(text in adapted.reproduced for text in ("test_mae", "version_2_recent_mae", "every metric is the same"))


def test_each_flow_is_made_of_tasks_and_leaves_a_page(adapted):
    assert adapted.tasks >= {"take in new.csv", "take in watts.csv", "judge the champion", "forecast into the outbox"}
    assert "as if its unit had changed" in adapted.pages["load-site-ingest"]
    assert "Promoted adapted version 2" in adapted.pages["load-site-decision"]
    assert adapted.pages["load-site-forecast"].count("| all") == 24


@pytest.fixture(scope="module")
def rolled_back(user, adapted):
    return SimpleNamespace(
        said=user.types("tkcast", "rollback").stdout,
        registry=user.registry(),
        status=user.types("tkcast", "status", "--out", "../log.csv").stdout,
        log=pd.read_csv(user.root.parent / "log.csv"),
    )


def test_rollback_is_one_step(rolled_back):
    assert "Rolled back from version 2 to 1" in rolled_back.said
    assert rolled_back.registry == ([1, 2], 1)
    assert "Rolled back" in rolled_back.status
    assert rolled_back.log["actual"].tolist() == ROWS["y"][24 * FIRST_DAYS :][:24].tolist()


@pytest.fixture(scope="module")
def submitted(user, rolled_back):
    """An issue time is set, so the forecast is of the real tomorrow."""
    params = user.root / "params.yaml"
    params.write_text(params.read_text().replace("  issue_time:", '  issue_time: "23:59"'))
    run_id = start(user, "forecast")
    return SimpleNamespace(
        state=(ended(user, run_id)[0], state_of(user, run_id)["name"]),
        sent=[pd.read_csv(path) for path in user.root.glob("outbox/forecast-????-??-??.csv")],
        schedules=user.prefect("select schedule from deployment_schedule where not active"),
        prefect_yaml=(user.root / "prefect.yaml").read_text(),
        notices=user.notices.copy(),
        table=pd.read_sql(
            "select delivery, count(*) as n from forecasts group by 1", f"sqlite:///{user.root.parent}/out.db"
        ),
    )


def test_a_day_long_after_the_readings_still_gets_a_file_and_the_webhook_has_heard_it_all(submitted):
    assert submitted.state == ("COMPLETED", "Degraded")
    assert [sent["fallback"].tolist() for sent in submitted.sent] == [["seasonal naive"] * 24]
    assert "44 22,23 * * *" in [json.loads(schedule)["cron"] for (schedule,) in submitted.schedules]
    assert 'cron: "44 22,23 * * *"' in submitted.prefect_yaml
    assert submitted.notices.keys() == {"promotion", "drift", "failure", "fallback", "stale-data"}
    assert "watts.csv was set aside" in submitted.notices["failure"]
    assert submitted.table["n"].tolist() == [24, 24]
    assert "too long before" in submitted.notices["fallback"]


@pytest.fixture(scope="module")
def stopped(user, submitted):
    children = psutil.Process(user.up.pid).children(recursive=True)
    user.up.send_signal(signal.SIGINT)
    return SimpleNamespace(
        children=children,
        status=user.up.wait(90),
        config=user.types("prefect", "config", "view").stdout,
        left=[child for child in psutil.wait_procs(children, 10)[1] if child.status() != "zombie"],
    )


def test_ctrl_c_stops_everything(user, stopped):
    assert (stopped.status, stopped.left) == (0, [])
    assert len(stopped.children) >= 6
    assert user.prefect_url not in stopped.config
