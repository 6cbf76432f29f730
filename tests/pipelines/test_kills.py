"""kill -9 while a command writes. TKCAST_KILLS sets how many there are for each; all but the first are at random."""

import contextlib
import hashlib
import os
import re
import signal
import sqlite3
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest

from tests.pipelines.steady_workspace import FIRST_DAYS, ROWS
from tkcast import Forecaster
from tkcast.config.params import DataParams
from tkcast_pipelines.workspace.layout import Workspace
from tkcast_pipelines.workspace.raw import read_raw

pytestmark = pytest.mark.xdist_group("production")
KILLS = int(os.environ.get("TKCAST_KILLS", 1))
DYING = sys.executable, str(Path(__file__).with_name("dying.py"))
COMMANDS = {"ingest": ["ingest", "../new.csv"], "adapt": ["adapt"], "run": ["run"]}
COMMANDS |= {"forecast": ["forecast", "--out", "ahead.csv"]}


@pytest.fixture(scope="module")
def starts(trained):
    """For each command, the workspace before it, the changes that it makes, and the workspace after it."""
    user = trained.copied("kills")
    found, before = {}, user.copied("before")
    for name, command in COMMANDS.items():
        changes = re.findall(r"CHANGE \d+ (.*)", user.types(*DYING, "0", *command).stderr)
        found[name] = before, changes, (before := user.copied(f"after {name}"))
    return found


def values_of(user):
    return read_raw(Workspace(user.root), DataParams(target=["y"])).rows["y"].astype(float).tolist()


def logged(user):
    with contextlib.closing(sqlite3.connect(user.root / "forecasts.db")) as log:
        return log.execute("select count(*) from forecasts").fetchone()[0]


def outcome(user):
    aliases = user.mlflow.get_registered_model("load-site").aliases
    finished = {kind: [run.info.status for run in user.runs(kind)] for kind in ("decision", "ingest")}
    # A batch holds its arrival time, so its hash differs from run to run.
    files = sorted(path.name for path in (user.root / "data/raw").rglob("*"))
    return values_of(user), files, user.registry(), aliases, finished


@pytest.mark.parametrize("number", range(KILLS))
@pytest.mark.parametrize("name", COMMANDS)
def test_a_kill_loses_no_row_and_the_next_run_ends_as_if_there_had_been_none(starts, name, number):
    before, changes, after = starts[name]
    # The first falls between the record of a decision and the move of its alias, where there is one.
    moving = [place for place, change in enumerate(changes, 1) if "aliases" in change]
    first, random = next(iter(moving), max(len(changes) - 3, 1)), np.random.default_rng(number)
    fatal = random.integers(len(changes)) + 1 + random.random() * (number % 2) if number else first
    user = before.copied(f"{name} {number}")
    killed = user.types(*DYING, str(fatal), *COMMANDS[name], status=-signal.SIGKILL)
    print(name, re.findall(r"CHANGE .*", killed.stderr))
    assert values_of(user) in (ROWS["y"][: 24 * FIRST_DAYS].tolist(), ROWS["y"].tolist())
    assert values_of(user) == values_of(before) or name == "ingest"
    stored = user.mlflow.get_model_version_download_uri("load-site", str(user.registry()[1]))
    champion = next(user.root.glob(f"mlartifacts/models/{re.search('m-[0-9a-f]{32}', stored)[0]}/**/model.json"))
    assert len(Forecaster.load(champion.parent).predict(ROWS)) == 24
    user.types("tkcast", *COMMANDS[name])
    assert outcome(user) == outcome(after)
    if name == "forecast":
        assert (user.root / "ahead.csv").read_bytes() == (after.root / "ahead.csv").read_bytes()
        # The killed forecast is in the log wholly, or not at all.
        assert logged(user) - logged(after) in (0, 24)
    user.types("dvc", "status", "--quiet", "data/raw.dvc")
    for cached in (path for path in user.root.glob(".dvc/cache/files/md5/*/*") if path.suffix != ".tmp"):
        assert hashlib.md5(cached.read_bytes()).hexdigest() == cached.parent.name + cached.stem
    left = [p for p in psutil.process_iter(["cwd", "cmdline"]) if p.info["cwd"] == str(user.root)]
    assert not psutil.wait_procs(left, 20)[1]
