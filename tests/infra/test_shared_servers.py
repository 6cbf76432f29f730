"""`make test-infra`: a workspace moves to real shared servers."""

import copy
import io
import json
import re
import subprocess
import sys
import time

import boto3
import httpx
import pandas as pd
import pytest
from mlflow import MlflowClient

from tests.infra.stack import INFRA, Stack, compose_config
from tests.pipelines.user import User
from tests.support import TINY, hourly_load
from tkcast.search.results import SearchResult

pytestmark = pytest.mark.infra
SETTINGS = TINY | {"tune.enabled": True, "tune.trials": 4, "tune.steps": 150, "train.steps": 60}
ROWS = hourly_load()
LONG_DECISION = """
from pathlib import Path
from tkcast.config.loading import load_params
from tkcast_pipelines.tracking.registry import MlflowRegistry
from tkcast_pipelines.workspace.layout import Workspace

registry = MlflowRegistry(Workspace(Path.cwd()), load_params(Path("params.yaml")))
long = "the level of a column moved; " * 500
registry.apply(registry.decisions[-1].model_copy(update={"action": "refused", "reason": long, "drift": long}))
"""


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    folder = tmp_path_factory.mktemp("team")
    ROWS[:-48].to_csv(folder / "load.csv", index=False)
    user, settings = User(folder), [f"--set={key}={value}" for key, value in SETTINGS.items()]
    user.types("tkcast", "init", user.root.name, "--data", "load.csv", "--target", "y", *settings, cwd=folder)
    user.plain_env = {name: value for name, value in user.env.items() if "proxy" not in name.lower()}
    with Stack(user) as stack, pytest.MonkeyPatch.context() as patch:
        stack.create_database()
        stack.start("storage")
        stack.start("mlflow", "prefect")
        user.env = user.plain_env | stack.team
        user.types("dvc", "remote", "add", "--default", "tkcast", "s3://tkcast/dvc")
        for name, value in stack.team.items():
            patch.setenv(name, value)
        stack.mlflow = MlflowClient(stack.team["MLFLOW_TRACKING_URI"])
        yield stack


def runs(stack, kind):
    experiments = [own.experiment_id for own in stack.mlflow.search_experiments()]
    return stack.mlflow.search_runs(experiments, f"tags.kind = '{kind}'")


def status_of(address, **options):
    return httpx.get(address, trust_env=False, **options).status_code


def test_the_compose_file_has_no_default_password_and_keeps_to_loopback(stack, tmp_path):
    for line in (lines := (stack.infra / ".env").read_text().splitlines())[3:]:
        (tmp_path / "env").write_text("\n".join(other for other in lines if other != line))
        assert "run infra/make_env.py" in compose_config(INFRA, "--env-file", tmp_path / "env").stderr
    config = json.loads(compose_config(stack.infra).stdout)
    assert all("healthcheck" in service for service in config["services"].values())
    assert {port["host_ip"] for own in config["services"].values() for port in own.get("ports", [])} == {"127.0.0.1"}
    assert config["volumes"].keys() == {"postgres", "storage"}
    assert len(set(stack.secrets)) == 6


def test_a_workspace_lives_on_the_shared_servers(stack):
    """One story, since each step needs what the ones before it left on the servers."""
    every_server_asks_who_is_there(stack)
    the_database_crashes_twice_during_a_run_and_nothing_is_lost(stack)
    a_second_clone_pulls_the_data_and_reproduces_the_first_ones_run(stack)
    the_worker_runs_a_deployment_and_the_server_outlasts_the_registry(stack)
    a_decision_on_a_hundred_shifted_columns_fits_the_database(stack)
    no_password_is_in_a_log_a_database_or_the_workspace(stack)


def every_server_asks_who_is_there(stack):
    team = stack.team
    assert status_of(f"{team['MLFLOW_TRACKING_URI']}/api/2.0/mlflow/experiments/search?max_results=1") == 401
    assert status_of(f"{team['PREFECT_API_URL']}/admin/settings") == 401
    assert status_of(f"{team['AWS_ENDPOINT_URL']}/tkcast") == 403
    stranger = copy.copy(stack.user)
    stranger.env = stack.user.env | {"MLFLOW_TRACKING_PASSWORD": "wrong"}
    assert "MLflow failed" in stranger.types("tkcast", "status", status=1).stderr
    stranger.env = stack.user.env | {"PREFECT_API_AUTH_STRING": "admin:wrong"}
    assert "Prefect failed" in stranger.types("tkcast", "run", status=1).stderr
    stranger.env = stack.user.env | {"PGPASSWORD": "wrong"}
    assert "password authentication failed" in stranger.types("dvc", "repro", "tune", status=255).stderr


def the_database_crashes_twice_during_a_run_and_nothing_is_lost(stack):
    user, output = stack.user, stack.folder / "run.log"

    def count(rows):
        return int(stack.sql("mlflow", f"--command=select count(*) from {rows}")[0])

    def restart_when(is_time, until=lambda: True):
        while not is_time():
            assert run.poll() is None, output.read_text()
            time.sleep(0.05)
        stack.stop("postgres")
        time.sleep(6)
        while not until():
            assert run.poll() is None, output.read_text()
            time.sleep(0.2)
        stack.start_database()

    with (
        output.open("w") as log,
        subprocess.Popen(["tkcast", "run"], cwd=user.root, env=user.env, stdout=log, stderr=log) as run,
    ):
        # While the first two trials train, and while the results are logged.
        restart_when(lambda: count("params") >= 4, until=lambda: "does not answer. Waiting" in output.read_text())
        restart_when(lambda: count("tags where key = 'contender'"))
    assert run.returncode == 0, output.read_text()
    assert "does not answer. Waiting" in output.read_text()
    assert "Traceback" not in output.read_text()
    tried = sum(len(stage.trials) for stage in SearchResult.read(user.root / "stages/tune/search.json").stages)
    assert stack.sql("optuna", "--command=select count(*) from trials") == [str(tried)]
    (parent,), trials = runs(stack, "run"), runs(stack, "trial")
    assert [run.info.status for run in (parent, *trials)] == ["FINISHED"] * (1 + tried)
    assert all("best_validation_error" in run.data.metrics for run in trials)
    assert stack.mlflow.get_model_version_by_alias("load-site", "champion").run_id == parent.info.run_id
    assert stack.sql("prefect", "--command=select state_type from flow_run") == ["COMPLETED"]
    time.sleep(6)  # Prefect's server records tasks in batches
    assert stack.sql("prefect", "--command=select count(*) from task_run where state_type = 'COMPLETED'") == ["11"]
    keys = [found["Key"] for found in boto3.client("s3").list_objects_v2(Bucket="tkcast")["Contents"]]
    assert any(re.fullmatch(r"mlflow/.*\.safetensors", key) for key in keys)
    assert not [name for name in ("mlflow.db", ".tkcast/optuna.db") if (user.root / name).exists()]
    assert [folder.name for folder in (user.root / "mlartifacts").iterdir()] == ["data"]


def a_second_clone_pulls_the_data_and_reproduces_the_first_ones_run(stack):
    first, second = stack.user, copy.copy(stack.user)
    first.types("git", "add", "--all")
    first.types("git", "commit", "--message", "First run")
    second.root = first.root.with_name("second clone")
    first.types("git", "clone", first.root, second.root)
    done = second.types("tkcast", "reproduce", runs(stack, "run")[0].info.run_id)
    assert "every metric is the same" in done.stdout
    assert "from the study" not in done.stderr
    second.types("dvc", "pull")
    assert (second.root / "data/raw/load.csv").read_bytes() == (first.root.parent / "load.csv").read_bytes()
    assert second.types("tkcast", "forecast").stdout == first.types("tkcast", "forecast").stdout
    assert "keeps the champion" in second.types("tkcast", "run").stdout
    assert "tkcast take-over" in second.types("tkcast", "adapt", status=2).stderr


def the_worker_runs_a_deployment_and_the_server_outlasts_the_registry(stack):
    user = stack.user
    stack.start("worker", "serve")
    user.types("prefect", "--no-prompt", "deploy", "--all")
    ROWS[-48:].to_csv(user.root / "data/inbox/new.csv", index=False)
    user.types("prefect", "deployment", "run", "tkcast-ingest/ingest", "--watch", "--watch-interval", "1")
    assert len(runs(stack, "ingest")) == 1
    user.types("dvc", "status", "--cloud", "--quiet", "data/raw.dvc")
    expected = pd.read_csv(io.StringIO(user.types("tkcast", "forecast").stdout))
    address, token = (
        f"http://127.0.0.1:{stack.ports[8000]}",
        stack.services["serve"]["environment"]["TKCAST_SERVE_TOKEN"],
    )
    assert status_of(f"{address}/forecast") == 401
    stack.stop("mlflow")
    stack.stop("serve")
    stack.start("serve")
    assert httpx.get(f"{address}/health", trust_env=False).json() == {"status": "degraded", "version": 1}
    reply = httpx.get(f"{address}/forecast", headers={"Authorization": f"Bearer {token}"}, trust_env=False).json()
    assert [row["forecast"] for row in reply["forecasts"]] == pytest.approx(expected["forecast"].tolist(), rel=1e-12)


def a_decision_on_a_hundred_shifted_columns_fits_the_database(stack):
    stack.start("mlflow")
    stack.user.types(sys.executable, "-c", LONG_DECISION)
    assert json.loads(stack.user.types("tkcast", "status", "--json").stdout)["decisions"][-1]["action"] == "refused"


def no_password_is_in_a_log_a_database_or_the_workspace(stack):
    texts = [stack.output(name) for name in (*stack.processes, "run")]
    for database in ("mlflow", "prefect", "optuna"):
        dump = subprocess.run(["pg_dump", database], env=stack.variables("prefect"), capture_output=True, check=True)
        texts.append(dump.stdout.decode())
    files = (path for path in stack.user.root.rglob("*") if path.is_file() and path.name != "team.env")
    texts += [path.read_bytes().decode("latin-1") for path in files]
    texts.append(stack.user.types("git", "log", "--all", "--patch").stdout)
    assert not [secret for secret in stack.secrets if any(secret in text for text in texts)]
