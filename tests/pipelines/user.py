"""Someone at a terminal, with a home folder of their own."""

import copy
import os
import shutil
import sqlite3
import subprocess
import sysconfig
import tempfile
from pathlib import Path

from mlflow import MlflowClient


class User:
    def __init__(self, folder):
        self.root = folder / "load site"
        path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
        self.env = os.environ | {"PATH": path, "HOME": str(folder), "GIT_CONFIG_GLOBAL": str(folder / "no-identity")}
        self.env["DVC_SITE_CACHE_DIR"] = str(folder / "dvc-site")
        self.env.pop("MLFLOW_TRACKING_URI", None)

    def copied(self, name="copy"):
        """The same user in a new copy of the workspace, beside this one."""
        other = copy.copy(self)
        other.root, other.env = Path(tempfile.mkdtemp(prefix=f"{name} ", dir=self.root.parent)), self.env.copy()
        shutil.copytree(self.root, other.root, dirs_exist_ok=True)
        return other

    def tries(self, *command, cwd=None, **variables):
        return subprocess.run(command, cwd=cwd or self.root, env=self.env | variables, capture_output=True, text=True)

    def types(self, *command, status=0, cwd=None):
        done = self.tries(*command, cwd=cwd)
        assert done.returncode == status, done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        return done

    @property
    def mlflow(self):
        return MlflowClient(f"sqlite:///{self.root}/mlflow.db")

    def runs(self, kind):
        experiments = [own.experiment_id for own in self.mlflow.search_experiments()]
        return self.mlflow.search_runs(experiments, f"tags.kind = '{kind}'", order_by=["start_time"])

    def registry(self):
        versions = sorted(int(version.version) for version in self.mlflow.search_model_versions())
        return versions, int(self.mlflow.get_model_version_by_alias("load-site", "champion").version)

    def prefect(self, query):
        with sqlite3.connect(self.root / ".tkcast/prefect/prefect.db") as database:
            return database.execute(query).fetchall()
