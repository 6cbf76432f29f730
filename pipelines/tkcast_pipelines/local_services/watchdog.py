"""`watchdog LOCK COMMAND…` runs the command for as long as its own input stays open, and holds the lock, if any.

The system closes the pipe however tkcast ends, kill -9 included, so no server outlives it.
"""

import contextlib
import os
import signal
import subprocess
import sys
import threading

from filelock import FileLock

GRACE_SECONDS = 15  # for a server to stop by itself, before it is killed


def main() -> None:
    with FileLock(sys.argv[1]) if sys.argv[1] else contextlib.nullcontext():
        sys.exit(_watch(sys.argv[2:]))


def _watch(command: list[str]) -> int:
    child = subprocess.Popen(command, stdin=subprocess.DEVNULL, process_group=0)

    def send(number: int) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(child.pid, number)

    def stop_at_end_of_input() -> None:
        os.read(sys.stdin.fileno(), 1)
        send(signal.SIGTERM)
        threading.Event().wait(GRACE_SECONDS)
        send(signal.SIGKILL)

    threading.Thread(target=stop_at_end_of_input, daemon=True).start()
    status = child.wait()
    send(signal.SIGKILL)
    return status


if __name__ == "__main__":
    main()
