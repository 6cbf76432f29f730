"""Commands on a real file system that fills up. TKCAST_FILLS sets at how many points each one meets it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.pipelines.steady_workspace import FIRST_DAYS, ROWS, make_workspace
from tests.pipelines.user import User
from tkcast.config.params import DataParams
from tkcast_pipelines.workspace.layout import Workspace
from tkcast_pipelines.workspace.raw import read_raw

FILLS = int(os.environ.get("TKCAST_FILLS", 1))
# In a mount namespace of its own: the folder $1 goes onto a disk with $2 KiB to spare, and comes back afterwards.
ON_A_SMALL_DISK = """
folder=$1 spare=$2 inside=$3; shift 3
mv "$folder" "$folder.kept" && mkdir "$folder" && mount -t tmpfs tmpfs "$folder" && cp -a "$folder.kept/." "$folder"
mount -o "remount,size=$(($(df -k --output=used "$folder" | tail -1) + spare))k" "$folder"
(cd "$folder/$inside" && "$@"); status=$?
rm -r "$folder.kept" && cp -a "$folder" "$folder.kept" && umount -l "$folder" && mv -T "$folder.kept" "$folder"
exit $status
"""
UNSHARE = ["unshare", "--map-root-user", "--mount"]
CAN_MOUNT = shutil.which("unshare") and not subprocess.call([*UNSHARE, "mount", "-t", "tmpfs", "tmpfs", sys.prefix])
pytestmark = pytest.mark.skipif(not CAN_MOUNT, reason="it cannot mount a disk")


@pytest.fixture
def disk(tmp_path):
    (folder := tmp_path / "disk").mkdir()
    return folder


def run_out_of_space(user, most_kib, *command, inside="load site"):
    """Each attempt has more room than the last, and must fail clearly until one succeeds."""
    for spare in np.linspace(0, most_kib, FILLS + 2)[1:-1].astype(int):
        script = ["sh", "-c", ON_A_SMALL_DISK, "sh", user.root.parent, str(spare), inside]
        done = user.tries(*UNSHARE, *script, "tkcast", *command, cwd=Path("/"))
        if FILLS > 1 and not done.returncode:
            return False
        assert (done.returncode, "is full" in done.stderr) == (1, True), done.stderr
        assert "Traceback" not in done.stderr
    return True


def test_init_leaves_nothing_in_the_way(disk):
    user = User(disk)
    ROWS[: 24 * FIRST_DAYS].to_csv(disk / "load.csv", index=False)
    run_out_of_space(user, 160, "init", "other", "--data", "load.csv", "--target", "y", inside=".")
    assert FILLS > 1 or not (disk / "other").exists()


def test_a_run_and_a_dropped_file_wait_for_room_and_a_forecast_is_written_whole_or_not_at_all(disk):
    user = make_workspace(disk)
    run_out_of_space(user, 10_400, "run")
    user.types("tkcast", "run")
    assert (user.registry(), len(user.runs("run"))) == (([1], 1), 1)

    shutil.copy(disk / "new.csv", user.root / "data/inbox")
    run_out_of_space(user, 60, "ingest")
    user.types("tkcast", "ingest")
    assert (
        read_raw(Workspace(user.root), DataParams(target=["y"])).rows["y"].astype(float).tolist() == ROWS["y"].tolist()
    )
    user.types("dvc", "status", "--quiet", "data/raw.dvc")

    (user.root / "out.csv").write_text("yesterday's")
    if run_out_of_space(user, 60, "forecast", "--out", "out.csv"):
        assert (user.root / "out.csv").read_text() == "yesterday's"
    assert len(user.types("tkcast", "forecast").stdout.splitlines()) == 25
