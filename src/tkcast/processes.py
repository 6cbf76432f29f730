"""Set-up for the processes that tkcast starts itself."""

import ctypes
import os
import platform
import threading
import time

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
KEPT_BYTES = 2**27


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
