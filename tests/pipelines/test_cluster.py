"""The search, contenders, folds and partitions on a real Ray cluster of two nodes."""

import os
import subprocess
import sys
import time

import pytest

from tests.pipelines.ray_nodes import RayNodes
from tests.pipelines.user import User
from tests.support import TINY, hourly_load, prepared, tiny_params
from tkcast.search.results import SearchResult
from tkcast.search.staged import search

pytest.importorskip("prefect_ray")
SETTINGS = {"tune.enabled": True, "tune.trials": 2, "tune.steps": 200}
OWN_CONTENDER = """
import os
from tkcast import Contender
from tkcast.models.contender import Prediction

class Weekly(Contender):
    @classmethod
    def fit(cls, examples, params):
        open(f"{FOLDER}/{os.getpid()}.fitted", "w").close()
        return cls()

    def predict(self, windows, origins, targets):
        return Prediction(windows.repeated(origins, targets, 7))
"""


def test_a_node_that_is_killed_in_the_search_loses_no_trial_and_the_result_is_as_without_ray(tmp_path):
    user, rows = User(tmp_path), hourly_load()
    rows.to_csv(tmp_path / "load.csv", index=False)
    settings = [f"--set={key}={value}" for key, value in (TINY | SETTINGS).items()]
    user.types("tkcast", "init", user.root.name, "--data", "load.csv", "--target", "y", *settings, cwd=tmp_path)
    with RayNodes() as cluster:
        cluster.add(cores=1)
        second, output = cluster.add(cores=1), tmp_path / "output"
        with (
            output.open("w") as stream,
            subprocess.Popen(
                ["dvc", "repro", "tune"], cwd=user.root, env=user.env | cluster.variables, stdout=stream, stderr=stream
            ) as run,
        ):
            while not ("trial 1" in output.read_text() and cluster.is_training(second)):
                assert run.poll() is None, output.read_text()
                time.sleep(0.02)
            cluster.kill(second)
            assert "KAN" not in output.read_text().partition("Working on Ray")[2]
    assert run.returncode == 0, output.read_text()
    assert "2 nodes with 2 cores" in output.read_text()
    params = tiny_params(SETTINGS)
    expected = search(*prepared(rows, params), params)
    assert SearchResult.read(user.root / "stages/tune/search.json") == expected
    assert [stage.name for stage in expected.stages] == ["learning rate", "offsets", "KAN", "profile and loss"]
    assert user.prefect("select state_type from flow_run") == [("COMPLETED",)]
    assert (
        user.prefect("select count(*) from task_run where name like 'trial%' and state_type = 'COMPLETED'")[0][0] >= 5
    )


def test_a_fit_a_forecast_and_backtests_on_the_cluster_give_the_same_numbers(tmp_path):
    (tmp_path / "weekly.py").write_text(f"FOLDER = {str(tmp_path)!r}\n{OWN_CONTENDER}")
    with RayNodes() as cluster:
        cluster.add(cores=1)
        # Ray reads its token's settings as it is imported, so the work needs a process of its own.
        variables = os.environ | cluster.variables | {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
        done = subprocess.run(
            [sys.executable, "-m", "tests.pipelines.both_ways"],
            env=variables,
            capture_output=True,
            text=True,
            timeout=300,
        )
    assert done.returncode == 0, done.stderr
    assert len(list(tmp_path.glob("*.fitted"))) > 1
    assert done.stderr.partition("Working on Ray")[2].count("Refitting on the rows before") == 2
