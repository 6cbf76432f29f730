"""Set-up for the processes that tkcast starts itself."""

import atexit
import contextlib
import ctypes
import gc
import os
import platform
import threading
import time

# The numbers of mallopt's options.
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
KEPT_BYTES = 2**27

is_a_command = False
"""Whether this process is the command `tkcast`, and not a program of the user's that imports the library."""
worker_seconds: list[float] = []
"""The CPU time of each job that a worker process has done for this one."""


def cpu_seconds() -> float:
    """Return the CPU time spent so far by this process and its workers."""
    return time.process_time() + sum(worker_seconds)


def collect_less_often() -> None:
    """Collect garbage less often: it takes a third of the time that the large libraries need to import."""
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)


def exit_with(owner: int) -> None:
    """End this process when `owner`, its parent or grandparent, does. A killed run then leaves no child training."""
    import psutil

    def watch() -> None:
        # An orphan gets a new parent at once, while a dead process keeps its id until someone waits for it.
        with contextlib.suppress(psutil.Error):
            while os.getppid() == owner or psutil.Process(os.getppid()).ppid() == owner:
                time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def keep_freed_memory() -> None:
    """Have glibc keep freed memory. Paging each large tensor in again costs a third of a training step."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(M_TRIM_THRESHOLD, KEPT_BYTES)
        # glibc refuses a threshold above 32 MiB.
        ctypes.CDLL(None).mallopt(M_MMAP_THRESHOLD, 2**25)
