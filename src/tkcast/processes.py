"""Set-up for the processes that tkcast starts itself."""

import atexit
import ctypes
import gc
import os
import platform
import threading
import time

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
KEPT_BYTES = 2**27

worker_seconds: list[float] = []
"""The CPU time of each job that a worker process has done for this one."""


def cpu_seconds() -> float:
    """Return the CPU time spent so far by this process and its workers."""
    return time.process_time() + sum(worker_seconds)


def collect_less_often() -> None:
    """A third of the time that the large libraries take to import goes on looking for garbage among their objects."""
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)


def exit_with(parent: int) -> None:
    """A killed run must not leave its children training."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def keep_freed_memory() -> None:
    """By default glibc returns each large tensor to the system, and paging it in again costs a third of a step."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(M_TRIM_THRESHOLD, KEPT_BYTES)
        # glibc refuses a threshold above 32 MiB.
        ctypes.CDLL(None).mallopt(M_MMAP_THRESHOLD, 2**25)
