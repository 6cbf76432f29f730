"""The processes that forecast. Threads would take turns, since a forecast is mostly Python."""

import asyncio
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from typing import TypeVar

import torch

from tkcast.processes import collect_less_often, exit_with, keep_freed_memory
from tkcast_pipelines.serving.answering import Reply, Ticket, described, reply_to
from tkcast_pipelines.serving.champion import Served
from tkcast_pipelines.serving.messages import Description
from tkcast_pipelines.workspace.layout import Workspace

T = TypeVar("T")


class Workers:
    def __init__(self, workspace: Workspace, count: int) -> None:
        self.workspace, self.count = workspace, count
        self._pool, self._lock = self._started(), threading.Lock()

    def load(self, served: Served) -> Description:
        """Asked of as many workers as there are. One that misses it loads the model with its next request."""
        first, *others = (self._submit(described, served) for _ in range(self.count))
        wait(others)
        return first.result()

    async def reply(self, ticket: Ticket, served: Served) -> Reply:
        try:
            return await asyncio.wrap_future(self._submit(reply_to, ticket, self.workspace, served))
        except BrokenProcessPool:
            # A worker was killed, perhaps for its memory, and took every waiting request with it.
            return await asyncio.wrap_future(self._submit(reply_to, ticket, self.workspace, served))

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def _submit(self, work: Callable[..., T], *arguments: object) -> Future[T]:
        with self._lock:
            try:
                return self._pool.submit(work, *arguments)
            except BrokenProcessPool:
                self._pool = self._started()
                return self._pool.submit(work, *arguments)

    def _started(self) -> ProcessPoolExecutor:
        pool = ProcessPoolExecutor(self.count, multiprocessing.get_context("spawn"), _start, (os.getpid(),))
        for _ in range(self.count):
            pool.submit(int)  # each starts a process now, rather than at the first request
        return pool


def _start(parent: int) -> None:
    # Ctrl-C reaches the whole group, and the server first finishes the requests that it has.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    exit_with(parent)
    torch.set_num_threads(1)
    keep_freed_memory()
    collect_less_often()
