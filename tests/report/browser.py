"""A page in headless Chromium, for which no host but this machine has an address."""

import os
import shutil
import subprocess
import tempfile

import pytest

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
needs_chromium = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not on the PATH")
FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *(
        "--disable-background-networking",
        "--disable-component-update",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ),
    *("--enable-logging=stderr", "--virtual-time-budget=20000", "--window-size=1600,900", "--dump-dom"),
]


def rendered(page):
    """The page's markup once its scripts have run, and what they wrote to the console."""
    with tempfile.TemporaryDirectory() as profile:
        flags = [*FLAGS, f"--user-data-dir={profile}", *["--no-sandbox"] * (os.geteuid() == 0)]
        done = subprocess.run(
            [CHROMIUM, *flags, page if isinstance(page, str) else page.as_uri()],
            capture_output=True,
            text=True,
            check=True,
            timeout=120,
        )
    # The browser's own pages write there too.
    console = [line for line in done.stderr.splitlines() if ":CONSOLE" in line and "source: chrome://" not in line]
    return done.stdout.partition("<script>")[0], console
