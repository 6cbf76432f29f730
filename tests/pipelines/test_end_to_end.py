"""A workspace through the real DVC, Prefect, Optuna, MLflow and Great Expectations, as a user drives them.

Each fixture takes a copy of the last one's workspace a step further. A test that changes one works on a copy.
"""

import io
import json
import re
import sys
from pathlib import Path

import pandas as pd
import pytest

from tests.pipelines.user import User
from tests.support import TINY, hourly_load, until
from tkcast import Forecaster
from tkcast_pipelines.local_services.processes import free_port

pytestmark = pytest.mark.xdist_group("workspace")
SETTINGS = TINY | {"tune.enabled": True, "tune.trials": 2, "tune.steps": 10, "train.steps": 60}
ROWS = until(hourly_load().assign(open=lambda rows: rows.index % 5 // 4), 1187)
OWN_STAGES = """
  early:
    cmd: echo early > early.txt
    outs: [early.txt]
  peek:
    cmd: python peek.py > peek.txt
    deps: [stages/scale, stages/tune]
    outs: [peek.txt]
"""
PEEK = """
import sqlite3
print(*(f"{name}={status}" for name, status in sqlite3.connect("mlflow.db").execute("select name, status from runs")))
"""


def stages_run(done):
    return re.findall(r"Running stage '(\w+)'", done.stdout)


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    """After the first run."""
    folder = tmp_path_factory.mktemp("user")
    ROWS.to_csv(folder / "load.csv", index=False)
    user = User(folder)
    settings = [f"--set={key}={value}" for key, value in SETTINGS.items()]
    columns = ["--target", "y", "--known", "temperature,open"]
    user.types("tkcast", "init", user.root.name, "--data", "load.csv", *columns, *settings, cwd=folder)
    pipeline = user.root / "dvc.yaml"
    pipeline.write_text(pipeline.read_text().replace("      - data/raw\n", "      - data/raw\n      - early.txt\n", 1))
    pipeline.write_text(
        pipeline.read_text().replace(
            "      - stages/tune/winners.json\n", "      - stages/tune/winners.json\n      - peek.txt\n"
        )
    )
    pipeline.write_text(pipeline.read_text().replace("\nparams:", OWN_STAGES + "\nparams:"))
    (user.root / "peek.py").write_text(PEEK)
    # As a service account behind a proxy. Nothing listens at that port.
    user.run = user.tries(
        "tkcast",
        "run",
        SHELL="/usr/sbin/nologin",
        http_proxy=f"http://127.0.0.1:{free_port()}",
        no_proxy="",
        NO_PROXY="",
    )
    assert user.run.returncode == 0, user.run.stderr
    return user


@pytest.fixture
def user(first):
    return first.copied()


@pytest.fixture(scope="module")
def experimented(first):
    """After a commit, and a DVC experiment with longer training."""
    user = first.copied("experimented")
    user.types("git", "add", "--all")
    user.types("git", "commit", "--message", "First run")
    user.experiment = user.types("dvc", "exp", "run", "--set-param", "train.steps=200")
    return user


@pytest.fixture(scope="module")
def contested(experimented):
    """After a run with that longer training, and one with hardly any on other rows.

    It is then moved, so that the paths which it has stored lead nowhere, and given a remote that is out of reach.
    """
    user = experimented.copied("contested")
    user.better = user.types("tkcast", "run")
    ROWS[:-40].to_csv(user.root / "data/raw/load.csv", index=False)
    user.worse = user.types("tkcast", "run", "--set", "train.steps=1", "--set", "tune.enabled=false")
    user.root = user.root.rename(user.root.with_name("moved"))
    user.types("dvc", "remote", "add", "--default", "tkcast", "/dev/null/out-of-reach")
    return user


def test_a_run_is_a_flow_with_a_task_for_each_stage_and_ends_with_a_summary(user):
    tasks = user.prefect("select name from task_run where state_type = 'COMPLETED' order by start_time")
    stages = ["validate", "clean", "decompose", "scale", "tune", "peek", "train", "refit", "evaluate", "register"]
    assert [name for (name,) in tasks] == ["early", "version data", "configure", *stages]
    ((name, message),) = user.prefect("select r.name, message from flow_run r join flow_run_state s on s.id = state_id")
    assert re.fullmatch(r"retrain load-site \d{4}-\d\d-\d\d \d\d:\d\d", name)
    assert "Promoted trained version 1" in message
    logged = "\n".join(line for (line,) in user.prefect("select message from log"))
    assert ("learning rate, trial 1: validation error" in logged, "Completed()" in logged) == (True, False)
    pages = dict(user.prefect("select key, data from artifact"))
    assert ("holds" in pages["load-site-validation"], "Contender" in pages["load-site-leaderboard"]) == (True, True)
    for text in ("seasonal naive", "linear", "learning_rate=", "offsets=", "kan_grid=", "version 1", "tkcast forecast"):
        assert text in user.run.stdout
    assert "Warning" not in user.run.stderr
    assert json.loads((user.root / "reports/validation.json").read_text())["success"]


def test_mlflow_has_a_parent_run_with_stages_and_trials_under_it(user):
    (parent,), stages, trials = map(user.runs, ("run", "stage", "trial"))
    assert [run.info.run_name for run in stages] == [
        "1.1 search: learning rate",
        "1.2 search: offsets",
        "1.3 search: KAN",
        "1.4 search: profile and loss",
    ]
    assert {run.data.tags["mlflow.parentRunId"] for run in stages} == {parent.info.run_id}
    assert {run.data.tags["mlflow.parentRunId"] for run in trials} == {run.info.run_id for run in stages}
    assert len(trials) == 11
    metrics = parent.data.metrics
    assert metrics["test_mae"] < metrics["test_mae_linear"] < metrics["test_mae_seasonal_naive"]
    assert parent.data.tags["data_hash"] in (user.root / "data/raw.dvc").read_text()
    assert parent.data.params["model.kan_grid"] == stages[2].data.params["model.kan_grid"]
    for run in (parent, trials[0]):
        assert len(user.mlflow.get_metric_history(run.info.run_id, "training_loss")) == 2


def test_mlflow_shows_a_run_while_it_trains_and_then_what_it_used_and_found(user):
    (parent,), trials, seen = user.runs("run"), user.runs("trial"), (user.root / "peek.txt").read_text()
    assert ("run 1: training=RUNNING" in seen, seen.count("=FINISHED")) == (True, 4 + 11)
    assert parent.info.start_time < trials[0].info.start_time < trials[0].info.end_time < trials[-1].info.start_time
    for run in (parent, trials[0]):
        ((given,),) = [[own.dataset for own in run.inputs.dataset_inputs]]
        assert (given.name, given.digest) == ("data/raw/load.csv", parent.data.tags["data_hash"])
        assert run.data.tags["mlflow.source.name"] == "tkcast run"
    assert next(iter(user.mlflow.get_run(parent.info.run_id).data.metrics)) == "test_mae"
    assert len(user.mlflow.list_artifacts(parent.info.run_id, "plots")) == 3
    version = user.mlflow.get_model_version("load-site", "1")
    assert version.description.startswith("**Promoted trained version 1: there was no champion.**")
    assert all(text in version.description for text in (version.tags["test_mae"], "seasonal naive", "timetk"))
    assert user.runs("decision")[0].info.experiment_id != parent.info.experiment_id


def test_the_command_the_registered_model_and_the_library_agree(user, tmp_path):
    forecast = pd.read_csv(io.StringIO(user.types("tkcast", "forecast").stdout))
    script = (
        "import mlflow, pandas as pd\n"
        "model = mlflow.pyfunc.load_model('models:/load-site@champion')\n"
        "rows = pd.read_csv('data/raw/load.csv')\n"
        "assert model.metadata.signature.inputs.input_names() == ['time', 'y', 'temperature', 'open']\n"
        "assert model.predict(rows).equals(model.predict(rows.astype({'time': 'M8[ns]'})))\n"
        "assert len(model.predict(rows, {'horizon': 3, 'quantiles': '0.05'}).filter(like='q0.05')) == 3\n"
        "print(model.predict(rows).to_csv(index=False))"
    )
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(user.types(sys.executable, "-c", script).stdout)), forecast)
    library = Forecaster("y", known=["temperature", "open"], settings=SETTINGS).fit(ROWS)
    pd.testing.assert_series_equal(library.predict(ROWS)["forecast"], forecast["forecast"])
    user.types("tkcast", "backtest", "--stride", "12", "--out", tmp_path / "backtest.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "backtest.parquet"), library.backtest(ROWS, 12))


def test_the_run_logs_its_report_and_the_commands_add_anomalies_and_a_picture(user, tmp_path):
    logged = user.mlflow.download_artifacts(user.runs("run")[0].info.run_id, "report.html", tmp_path)
    assert "Search 3: KAN" in Path(logged).read_text()
    page = Path(user.types("tkcast", "report").stdout.strip()).read_text()
    assert all(text in page for text in ("The gain is beyond noise", "The champion is version 1.", "Anomaly score"))
    # The rows end before a hot spell, which so small a model misses.
    ROWS.assign(y=ROWS["y"] + 50 * (ROWS.index == 1020))[900:1060].to_csv(user.root / "spike.csv", index=False)
    done = user.types("tkcast", "anomalies", "--data", "spike.csv", "--out", "anomalies.csv")
    assert pd.read_csv(user.root / "anomalies.csv").query("flag")["time"].tolist() == [str(ROWS["time"][1020])]
    assert "Events: 1" in done.stdout
    done = user.types("tkcast", "forecast", "--quantiles", "0.05,0.95", "--plot", "forecast.png")
    assert done.stdout.startswith("series,target,origin,time,step,forecast,q0.05,q0.95,mean\n")
    assert (user.root / "forecast.png").read_bytes().startswith(b"\x89PNG")


def test_a_second_run_trains_nothing_and_registers_nothing(user):
    done = user.types("tkcast", "run")
    assert done.stderr.count("Up to date") == 10
    assert "Nothing new" in done.stdout
    assert (user.registry(), len(user.runs("run"))) == (([1], 1), 1)
    # In a copy that took the flow. Now it takes none, until something that it made has gone.
    again = user.types("tkcast", "run")
    assert (again.stderr, again.stdout) == ("Every stage is up to date.\n", done.stdout)
    (user.root / "early.txt").unlink()
    assert "Starting Prefect" in user.types("tkcast", "run").stderr
    assert (user.root / "early.txt").exists()


def test_bad_input_is_refused_before_anything_changes(user):
    raw, pointer = user.root / "data/raw/load.csv", (user.root / "data/raw.dvc").read_text()
    ROWS.dropna().to_csv(user.root / "past.csv", index=False)
    assert "'temperature' has no value" in user.types("tkcast", "forecast", "--data", "past.csv", status=2).stderr
    assert "Did you mean" in user.types("tkcast", "run", "--set", "train.stps=5", status=2).stderr
    good = raw.read_text()
    raw.write_text(good + "2024-03-01 00:00:00,inf,1,1,1\n")
    assert "load.csv: column 'y', line 1202" in user.types("tkcast", "run", status=2).stderr
    raw.write_text(good)
    assert (user.registry(), (user.root / "data/raw.dvc").read_text()) == (([1], 1), pointer)


def test_dvc_reruns_only_what_a_param_touches_and_never_moves_the_champion(experimented):
    user, done = experimented.copied(), experimented.experiment
    assert stages_run(done) == ["configure", "tune", "train", "refit", "evaluate"]
    assert done.stderr.count("from the study") == 11
    assert stages_run(user.types("dvc", "repro")) == ["configure"]
    assert json.loads(user.types("dvc", "params", "diff", "--json").stdout)["params.yaml"]["train.steps"]["new"] == 200
    metrics = json.loads(user.types("dvc", "metrics", "diff", "--json").stdout)["reports/metrics.json"]
    assert metrics["validation.model.mae"]["diff"] < 0
    shown = user.types("dvc", "exp", "show", "--csv").stdout.partition("\n")[0].split(",")
    assert len([name for name in shown if name.startswith(("test.", "validation."))]) == 7
    assert '"train" -> "refit"' in user.types("dvc", "dag", "--dot").stdout
    plots = json.loads(user.types("dvc", "plots", "diff", "--json").stdout)
    assert (len(plots["data"]), plots.get("errors")) == (3, None)
    assert (user.registry(), len(user.runs("run"))) == (([1], 1), 2)


def test_a_better_model_is_promoted_and_a_worse_one_is_not(experimented, contested):
    assert "Promoted trained version 2: validation MAE" in contested.better.stdout
    assert "Refused trained version 3" in contested.worse.stdout
    assert contested.registry() == ([1, 2, 3], 2)
    assert [run.data.tags["verdict"] for run in contested.runs("run")] == [
        "promoted (v1)",
        "promoted (v2)",
        "refused (v3)",
    ]
    changed = json.loads(contested.types("dvc", "params", "diff", "--json").stdout)["reports/overrides.json"]
    assert {key: own["new"] for key, own in changed.items()} == {"train.steps": 1, "tune.enabled": False}
    assert (contested.root / "params.yaml").read_text() == (experimented.root / "params.yaml").read_text()


def test_a_moved_workspace_reproduces_a_run_after_its_data_and_params_have_changed(contested):
    user = contested.copied("moved é")
    before = user.types("git", "status", "--porcelain").stdout, (user.root / "dvc.lock").read_text()
    done = user.types("tkcast", "reproduce", user.runs("run")[0].info.run_id)
    assert "every metric is the same" in done.stdout
    assert "from the study" not in done.stderr
    assert (user.types("git", "status", "--porcelain").stdout, (user.root / "dvc.lock").read_text()) == before
    assert (user.registry(), len(user.runs("run"))) == (([1, 2, 3], 2), 3)
    assert "Using version 1" in user.types("tkcast", "forecast", "--data", "../load.csv", "--model", "1").stderr


def test_another_preset_and_horizon_stand_beside_the_first_and_take_over_only_from_params_yaml(contested):
    user = contested.copied("moved é")
    done = user.types("tkcast", "run", "--set=model.preset=emaformer", "--set=train.steps=2", "--set=window.horizon=6")
    assert "Nothing was pushed" in done.stderr
    assert user.registry() == ([1, 2, 3, 4], 2)
    first, *_, last = user.runs("run")
    assert (first.info.run_name, last.info.run_name) == ("run 1: timetk", "run 4: emaformer")
    assert (first.data.params["model.readout"], last.data.params["model.readout"]) == ("steps", "pooling")
    assert first.data.metrics.keys() == last.data.metrics.keys()
    assert user.runs("stage")[-2].info.run_name == "4.2 search: EMA scales"
    # In params.yaml, the same horizon is a new job.
    params = user.root / "params.yaml"
    params.write_text(re.sub(r"(?m)^  horizon: \d+", "  horizon: 6", params.read_text()))
    user.types("tkcast", "run", "--set=model.preset=emaformer", "--set=train.steps=2")
    assert user.registry() == ([1, 2, 3, 4], 4)
