"""A blend with a user's own classes, through the commands and MLflow."""

import io
import json
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest

from tests.models import own
from tests.pipelines.user import User
from tests.support import TINY, hourly_load, until

pytestmark = pytest.mark.xdist_group("blend")
NAMES = ["timetk", "lightgbm", "ets", "mine:Exact", "mine:FailsToFit"]
ROWS = until(hourly_load(), 1187)


@pytest.fixture(scope="module")
def user(tmp_path_factory):
    folder = tmp_path_factory.mktemp("blend")
    ROWS.to_csv(folder / "load.csv", index=False)
    user = User(folder)
    settings = [f"--set={key}={value}" for key, value in (TINY | {"ensemble.contenders": NAMES}).items()]
    columns = ["--target", "y", "--known", "temperature"]
    user.types("tkcast", "init", user.root.name, "--data", "load.csv", *columns, *settings, cwd=folder)
    shutil.copy(own.__file__, user.root / "mine.py")
    user.run = user.types("tkcast", "run")
    return user


def test_the_leaderboard_and_mlflows_child_runs_agree(user):
    board = {row["name"]: row for row in json.loads(user.types("tkcast", "leaderboard", "--json").stdout)}
    assert (next(iter(board)), set(board)) == ("mine:Exact", set(NAMES))
    assert sum(row["weight"] for row in board.values()) == pytest.approx(1)
    assert "mine:FailsToFit failed, and was left out: RuntimeError: no licence." in user.run.stdout
    (parent,), children = user.runs("run"), {run.data.tags["contender"]: run for run in user.runs("contender")}
    assert parent.info.run_name == "run 1: blend with timetk"
    assert {run.data.tags["mlflow.parentRunId"] for run in children.values()} == {parent.info.run_id}
    assert children.pop("mine:FailsToFit").info.status == "FAILED"
    for name, run in children.items():
        assert set(run.data.metrics) - set(parent.data.metrics) == {"weight", "fit_seconds"}
        for key in ("weight", "validation_mae", "test_mase", "fit_seconds"):
            assert run.data.metrics[key] == pytest.approx(board[name][key])
    assert "mine:Exact" in (user.root / "reports/report.html").read_text()


def test_the_mlflow_model_brings_the_users_code_with_it(user, tmp_path):
    script = (
        "import sys, mlflow, pandas as pd\n"
        "mlflow.set_tracking_uri(f'sqlite:///{sys.argv[1]}/mlflow.db')\n"
        "model = mlflow.pyfunc.load_model('models:/load-site@champion')\n"
        "print(model.predict(pd.read_csv(f'{sys.argv[1]}/data/raw/load.csv')).to_csv(index=False))"
    )
    outputs = user.types(sys.executable, "-c", script, user.root, cwd=tmp_path), user.types("tkcast", "forecast")
    pd.testing.assert_frame_equal(*(pd.read_csv(io.StringIO(done.stdout)) for done in outputs))


def test_a_change_to_the_users_code_makes_training_stale_and_not_the_search(user):
    user = user.copied()
    (user.root / "mine.py").write_text(Path(own.__file__).read_text().replace("100 + 20", "101 + 20"))
    user.types("dvc", "repro", "configure")
    assert set(json.loads(user.types("dvc", "status", "--json").stdout)) == {"configure", "train", "refit", "evaluate"}
