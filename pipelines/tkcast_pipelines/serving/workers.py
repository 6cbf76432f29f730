"""The processes that forecast. Threads would take turns, since a forecast is mostly Python."""

import asyncio
import contextlib
import multiprocessing
import os
import signal
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from typing import TypeVar

import torch

from tkcast.processes import collect_less_often, exit_with, keep_freed_memory
from tkcast_pipelines.serving.champion import ServedModel
from tkcast_pipelines.serving.messages import Description
from tkcast_pipelines.serving.replies import RawRequest, Reply, load_and_describe, refusal, reply_to
from tkcast_pipelines.workspace.layout import Workspace

T = TypeVar("T")
ATTEMPTS = 2  # a request whose worker dies twice may itself be the cause
IN_POOL_PER_WORKER = 2  # one request at work and one ready, so that no worker idles


class Workers:
    def __init__(self, workspace: Workspace, count: int) -> None:
        self.workspace, self.count = workspace, count
        self._pool, self._lock = self._started(), threading.Lock()
        self._turns = asyncio.Semaphore(IN_POOL_PER_WORKER * count)

    def load(self, served: ServedModel) -> Description:
        """Load the model by one task for each worker. A worker that gets none loads it with its next request."""
        first, *others = (self._submit(load_and_describe, served) for _ in range(self.count))
        wait(others)
        return first.result()

    async def reply(
        self, raw_request: RawRequest, served: ServedModel, abandoned: Callable[[], Awaitable[bool]]
    ) -> Reply:
        """Have a worker answer a request. It waits here and not in the pool, so that a new model loads ahead of it."""
        async with self._turns:
            if await abandoned():
                return refusal(408, "the client has gone.")
            for _ in range(ATTEMPTS):
                # A worker that is killed, perhaps for its memory, takes the others' requests with it.
                with contextlib.suppress(BrokenProcessPool):
                    return await asyncio.wrap_future(self._submit(reply_to, raw_request, self.workspace, served))
        return refusal(503, "a worker was killed twice, perhaps for want of memory. Ask for less, or try again.")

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
