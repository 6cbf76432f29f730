"""Commands describe the champion, whatever was run since, and its record is of the right forecasts."""

import json
import re
import shutil
import socket
import sys

import mlflow
import pandas as pd
import pytest

from tests.forecasting.world import ARCHIVE, SETTINGS
from tests.forecasting.world import ROWS as DAILY_ROWS
from tests.pipelines.steady_workspace import FIRST_DAYS, ROWS
from tests.support import hourly_load, tiny
from tkcast import Forecaster
from tkcast.config.params import AdaptParams
from tkcast.upkeep.daily_errors import daily_errors
from tkcast.upkeep.live_data import LiveData
from tkcast_pipelines.tracking.models import log_model


def test_an_experiment_leaves_the_champion_its_job_its_report_and_its_data(trained):
    user = trained.copied("experiment")
    first_run = user.runs("run")[0].info.run_id
    user.types("tkcast", "backtest", "--stride", "24", "--out", "a.csv")
    ROWS[: 24 * (FIRST_DAYS + 1)].to_csv(user.root / "data/raw/load.csv", index=False)
    said = user.types("tkcast", "run", "--set", "window.horizon=48").stdout
    assert "It is an experiment, since it differs from params.yaml in window.horizon" in said
    assert user.registry() == ([1, 2], 1)

    assert [
        len(user.types("tkcast", "forecast", *model).stdout.splitlines()) for model in ([], ["--model", "latest"])
    ] == [25, 49]
    user.types("tkcast", "backtest", "--stride", "24", "--out", "b.csv")
    before, after = (pd.read_csv(user.root / name) for name in ("a.csv", "b.csv"))
    pd.testing.assert_frame_equal(after[: len(before)], before)
    for model, reach in (([], "24 hours"), (["--model", "latest"], "2 days"), (["--model", "model"], "2 days")):
        user.types("tkcast", "report", "--out", "r.html", *model)
        assert f"up to {reach} ahead" in (user.root / "r.html").read_text()

    user.types("dvc", "gc", "--workspace", "--force")
    assert "Reproduced" in user.types("tkcast", "reproduce", first_run).stdout


LAST_STEP_OF_A_RUN = """
from pathlib import Path
from tkcast.config.loading import load_params
from tkcast_pipelines.cli.run_summary import describe_run
from tkcast_pipelines.production.upkeep import register
from tkcast_pipelines.workspace.layout import Workspace

site = Workspace(Path.cwd())
print(describe_run(site, register(site, load_params(site.params, {"window.horizon": 24}))))
"""


def test_an_experiment_is_not_promoted_even_where_there_is_no_champion(trained):
    # As if params.yaml had always said 48, and the stages had been run with `--set window.horizon=24`.
    user = trained.copied("first experiment")
    params = user.root / "params.yaml"
    params.write_text(re.sub(r"(?m)^  horizon: 24", "  horizon: 48", params.read_text()))
    (user.root / "mlflow.db").unlink()
    for folder in ("mlartifacts", ".tkcast/serving"):
        shutil.rmtree(user.root / folder)
    said = user.types(sys.executable, "-c", LAST_STEP_OF_A_RUN).stdout
    assert "It is an experiment, since it differs from params.yaml in window.horizon, so there is no champion" in said
    assert [int(version.version) for version in user.mlflow.search_model_versions()] == [1]
    assert (user.mlflow.get_registered_model("load-site").aliases, user.runs("decision")) == ({}, [])


def test_rules_and_faults_reach_ingest_status_and_run_and_the_last_forecast_in_time_is_scored(trained):
    user, new = trained.copied("faults"), ROWS[24 * FIRST_DAYS :][:24]
    rule = "{type: expect_column_values_to_be_between, column: y, max_value: %d}"
    params, text = user.root / "params.yaml", (user.root / "params.yaml").read_text()
    params.write_text(text.replace("rules: []", f"rules: [{rule % 200}]"))

    what_if = ROWS[: 24 * FIRST_DAYS].assign(y=ROWS["y"] + 30 * (ROWS.index < 24 * FIRST_DAYS - 1))
    what_if.to_csv(user.root / "what if.csv", index=False)
    user.types("tkcast", "forecast", "--data", "what if.csv")
    asked = user.types("tkcast", "forecast", "--out", "plan.csv")
    assert re.search(r"The data ends at 2024-03-10 23:00.*, [\d,]+ days ago", asked.stderr)

    new.assign(y=new["y"].mask(new.index == new.index[3], 250)).to_csv(user.root / "high.csv", index=False)
    assert re.search("set aside.*rule 1 .* first line 5 ", user.types("tkcast", "ingest", "high.csv", status=2).stderr)
    new.assign(y=new["y"].mask(new.index == new.index[-1], -9999)).to_csv(user.root / "new.csv", index=False)
    assert "Untrusted values are kept, but masked: 1 of 'y'" in user.types("tkcast", "ingest", "new.csv").stdout
    user.types("tkcast", "forecast", "--data", "what if.csv")

    facts = json.loads(user.types("tkcast", "status", "--json").stdout)
    error = (pd.read_csv(user.root / "plan.csv")["forecast"] - new["y"].to_numpy())[:-1].abs().mean()
    assert (facts["live_error"]["y"]["values"], facts["live_error"]["y"]["mae"]) == (23, pytest.approx(error))
    assert facts["untrusted"][0]["kind"] == "placeholder"

    params.write_text(text.replace("rules: []", f"rules: [{rule % 110}]"))
    assert "rule 1 of validate.rules" in user.types("tkcast", "run", status=2).stderr
    assert not json.loads((user.root / "reports/validation.json").read_text())["success"]
    assert "rule 1 of validate.rules" in user.prefect("select message from flow_run_state where type = 'FAILED'")[0][0]
    assert user.registry() == ([1], 1)


def test_a_forecast_made_after_the_raw_file_brought_its_actuals_is_not_scored(trained):
    user = trained.copied("hindsight")
    user.types("tkcast", "forecast", "--out", "plan.csv")
    ROWS[: 24 * (FIRST_DAYS + 1)].to_csv(user.root / "data/raw/load.csv", index=False)
    what_if = ROWS[: 24 * FIRST_DAYS].assign(y=ROWS["y"] + 30 * (ROWS.index < 24 * FIRST_DAYS - 1))
    what_if.to_csv(user.root / "what if.csv", index=False)
    user.types("tkcast", "forecast", "--data", "what if.csv")
    error = (pd.read_csv(user.root / "plan.csv")["forecast"] - ROWS["y"][24 * FIRST_DAYS :][:24].to_numpy()).abs()
    facts = json.loads(user.types("tkcast", "status", "--json").stdout)
    assert facts["live_error"]["y"]["mae"] == pytest.approx(error.mean())


@pytest.mark.usefixtures("own_mlflow")
def test_the_mlflow_model_reads_the_latest_issue_of_the_weather(tmp_path):
    rows = hourly_load()
    forecaster = tiny(known="temperature", settings={"data.issued": "issued"}).fit(rows)
    forecaster.save(tmp_path / "model")
    with mlflow.start_run(experiment_id=mlflow.create_experiment("issues", str(tmp_path / "artifacts"))):
        model = mlflow.pyfunc.load_model(log_model(tmp_path / "model", forecaster.deployed, AdaptParams(correct=False)))
    history, ahead = rows[:1100], rows[1100:1112].assign(y=None)
    issues = [
        ahead.assign(temperature=degrees, issued=f"2024-02-15 {hour}:00") for degrees, hour in ((20, 10), (36, 18))
    ]
    expected = forecaster.predict(history, ahead.assign(temperature=36))["forecast"].tolist()
    assert (
        model.predict(pd.concat([history, *issues]).astype({"time": "str", "y": float}))["forecast"].tolist()
        == expected
    )
    assert (
        model.predict(pd.concat([history, issues[1].drop(columns="issued")]).astype({"time": "str", "y": float}))[
            "forecast"
        ].tolist()
        == expected
    )


def test_bands_and_the_gate_are_judged_on_the_weather_that_was_known_at_the_time():
    poor = ARCHIVE.assign(temperature=ARCHIVE["temperature"] + 5)
    settings = SETTINGS | {"split.validation_start": "2024-10-13", "split.test_start": "2024-10-22"}
    frames = DAILY_ROWS, pd.concat([DAILY_ROWS, poor])
    observed, issued = (Forecaster(settings=settings).fit(rows).evaluated for rows in frames)
    assert issued.calibration.by_step.mean() > 2 * observed.calibration.by_step.mean()
    errors = [
        daily_errors(LiveData(rows.copy, AdaptParams()), observed, observed.split.test_part)["error"].mean()
        for rows in frames
    ]
    assert errors[1] > 2 * errors[0]


SCHEDULED = """
import sys
from pathlib import Path
import pandas as pd
from tkcast.config.loading import load_params
from tkcast.forecasting.request import parse_day
from tkcast_pipelines.production.submitting import submit
from tkcast_pipelines.workspace.layout import Workspace

site = Workspace(Path.cwd())
params = load_params(site.params, {"window.issue_time": "10:00"})
done = submit(site, params, parse_day("tomorrow", params, pd.Timestamp(sys.argv[1])))
print(done.describe())
"""


def test_the_local_copy_forecasts_while_the_registry_is_broken_or_hangs(trained):
    user = trained.copied("no registry")
    expected = user.types("tkcast", "forecast").stdout
    (user.root / "mlflow.db").write_text("garbage " * 1000)
    by_hand = user.types("tkcast", "forecast")
    assert (by_hand.stdout, "local copy of version 1" in by_hand.stderr) == (expected, True)
    user.types("tkcast", "report", "--model", "champion", "--out", "r.html")
    assert "mlflow.db cannot be used" in user.types("tkcast", "status", status=1).stderr

    with socket.create_server(("127.0.0.1", 0)) as silent:
        near_the_deadline = f"{ROWS['time'][24 * FIRST_DAYS]:%F} 09:59:45+09:00"
        address = f"http://127.0.0.1:{silent.getsockname()[1]}"
        said = user.tries(sys.executable, "-c", SCHEDULED, near_the_deadline, MLFLOW_TRACKING_URI=address).stdout
    assert re.search("the registry has not answered in [0-8] seconds", said)
    assert "seasonal naive" not in said
