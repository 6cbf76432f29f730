"""tkcast as installed in the environment TKCAST_INSTALLED, away from the checkout: `make test-installed`, and CI."""

import json
import os
import signal
import subprocess
from pathlib import Path

import httpx
import pytest

from tests.pipelines.user import User
from tests.support import TINY

INSTALLED = os.environ.get("TKCAST_INSTALLED")
pytestmark = [
    pytest.mark.skipif(not INSTALLED, reason="`make test-installed` runs it"),
    pytest.mark.xdist_group("wheel"),
]
SECRET = "s3cret-of-the-remote"


@pytest.fixture(scope="module")
def deployed(tmp_path_factory):
    """A workspace with a champion and deployments. A test that changes it works on a copy."""
    folder = tmp_path_factory.mktemp("installed") / "Prévisions d'été"
    folder.mkdir()
    user = User(folder)
    user.env["PATH"] = os.pathsep.join([str(Path(INSTALLED, "bin")), os.defpath])
    user.env.pop("PYTHONPATH", None)
    settings = [f"--set={key}={value}" for key, value in (TINY | {"window.horizon": 24}).items()]
    user.types("tkcast", "init", user.root.name, "--sample", *settings, cwd=folder)
    user.types("git", "remote", "add", "origin", f"https://ann:{SECRET}@127.0.0.1:1/site.git")
    user.types("tkcast", "run")
    user.types("prefect", "--no-prompt", "deploy", "--all")
    return user


def started(user, *command):
    return subprocess.Popen(["tkcast", *command], cwd=user.root, env=user.env, stdout=subprocess.PIPE, text=True)


def test_it_runs_and_deploys_from_its_own_environment_under_a_path_with_spaces_and_accents(deployed):
    where = deployed.types("python", "-c", "import tkcast_pipelines as p; print(p.__file__)").stdout
    assert Path(where).is_relative_to(INSTALLED)
    folders = [json.loads(text)["workspace"] for (text,) in deployed.prefect("select parameters from deployment")]
    assert (folders, deployed.registry()) == ([str(deployed.root)] * 4, ([1], 1))


def test_the_password_of_a_git_remote_is_recorded_nowhere(deployed):
    holders = [path for path in deployed.root.rglob("*") if path.is_file() and SECRET.encode() in path.read_bytes()]
    assert holders == [deployed.root / ".git/config"]


def test_once_moved_and_renamed_it_serves_and_its_deployments_follow_it(deployed):
    user = deployed.copied()
    before = user.types("tkcast", "forecast").stdout
    user.types("prefect", "--no-prompt", "deployment", "schedule", "pause", "--all")
    user.root = user.root.rename(user.root.parent.with_name("größer & 100% [neu]"))
    with (
        started(user, "serve", "--port=0", "--workers=1") as serve,
        started(user, "up", "--mlflow-port=0", "--prefect-port=0") as up,
    ):
        try:
            address = serve.stdout.readline().split()[1]
            assert httpx.get(address, headers={"Accept": "text/csv"}, trust_env=False).text == before
            assert "POST /forecast" in httpx.get(address.replace("/forecast", "/docs"), trust_env=False).text
            up.stdout.readline()
            user.types("prefect", "deployment", "run", "tkcast-forecast/forecast", "--watch", "--watch-interval=1")
            assert next((user.root / "outbox").iterdir()).read_text() == before
        finally:
            for process in (serve, up):
                process.send_signal(signal.SIGINT)
    assert (serve.returncode, up.returncode) == (0, 0)


def test_without_the_extra_a_ray_address_is_answered_with_its_name(deployed):
    user = deployed.copied()
    user.env["RAY_ADDRESS"] = "127.0.0.1:1"
    assert "the extra `ray`" in user.types("tkcast", "run", "--set=tune.enabled=true", status=1).stderr
