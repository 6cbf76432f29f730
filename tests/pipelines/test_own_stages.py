"""Stages that the user has added to dvc.yaml, and the shells that run them."""

import os
import signal
import subprocess
import sys
import time

import psutil
import pytest
from ruamel.yaml import YAML

from tkcast_pipelines.failures import PipelineError
from tkcast_pipelines.stages.pipeline import plan_stages, reproduce
from tkcast_pipelines.workspace.layout import Workspace

SLOW_STAGE = """
from pathlib import Path
from tkcast_pipelines.stages.pipeline import reproduce
from tkcast_pipelines.workspace.layout import Workspace

with (site := Workspace(Path.cwd())).writing():
    reproduce(site, "slow", {})
"""
WAIT_IN_THE_STAGE = """
import os, sys, time

def wait(event, arguments):
    if event == "open" and str(arguments[0]).endswith("params.yaml"):
        with open("pid", "w") as file:
            file.write(str(os.getpid()))
        time.sleep(100)

sys.addaudithook(wait)
"""


def add_stages(user, **stages):
    pipeline = YAML().load(user.root / "dvc.yaml")
    pipeline["stages"].update(stages)
    YAML().dump(pipeline, user.root / "dvc.yaml")
    return Workspace(user.root)


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def is_alive(process):
    return process.is_running() and process.status() != "zombie"


def test_each_stage_comes_after_those_that_it_needs(untrained):
    site = add_stages(
        untrained, publish={"cmd": "true", "deps": ["model"]}, each={"foreach": [1, 2], "do": {"cmd": "true"}}
    )
    plan = plan_stages(site)
    assert plan.rest.index("refit") < plan.rest.index("publish")
    assert (plan.early, set(plan.rest) >= {"each@1", "each@2"}) == ([], True)


def test_a_failure_gives_the_commands_last_words(untrained):
    site = add_stages(untrained, check={"cmd": "echo too few rows >&2; exit 3"})
    with pytest.raises(PipelineError, match="'check' exited with 3: too few rows"):
        reproduce(site, "check", {})


def test_a_stage_may_call_tkcast_under_the_runs_lock(untrained):
    (untrained.root / "write.py").write_text(SLOW_STAGE.replace('reproduce(site, "slow", {})', 'Path("done").touch()'))
    with (site := add_stages(untrained, write={"cmd": "python write.py", "outs": ["done"]})).writing():
        assert reproduce(site, "write", {})


def test_after_a_kill_the_next_writer_waits_until_the_stage_has_gone(untrained):
    # It takes its time over stopping.
    site = add_stages(untrained, slow={"cmd": "trap 'sleep 1; exit' TERM; echo $$ > pid; sleep 60 & wait"})
    with subprocess.Popen(
        [sys.executable, "-c", SLOW_STAGE], cwd=site.root, env=untrained.env | {"SHELL": "/bin/sh"}
    ) as run:
        stage = psutil.Process(int(wait_for(lambda: (site.root / "pid").exists() and (site.root / "pid").read_text())))
        run.kill()
    with site.writing():
        assert not is_alive(stage)


def test_a_stage_of_dvc_repro_ends_with_it_even_if_a_shell_stands_between(untrained):
    # The stage waits at its first read of the settings. The trap keeps any shell from becoming the command.
    (untrained.root / "sitecustomize.py").write_text(WAIT_IN_THE_STAGE)
    shell = ["/bin/sh", "-c", 'trap : EXIT; eval "$2"', "sh", "-c", "tkcast stage configure"]
    caller = [sys.executable, "-S", "-c", "import subprocess, sys; subprocess.run(sys.argv[1:])", *shell]
    with subprocess.Popen(
        caller, cwd=untrained.root, env=untrained.env | {"PYTHONPATH": os.pathsep.join([".", *sys.path])}
    ) as dvc:
        stage = psutil.Process(
            int(wait_for(lambda: (untrained.root / "pid").exists() and (untrained.root / "pid").read_text()))
        )
        assert stage.ppid() != dvc.pid
        dvc.send_signal(signal.SIGKILL)
    wait_for(lambda: not is_alive(stage))
