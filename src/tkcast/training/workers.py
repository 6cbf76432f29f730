"""Running fits side by side, one thread each."""

import logging
import os
import time
from collections.abc import Iterator, Sequence

import joblib

from tkcast.model.network import Network
from tkcast.processes import exit_with, keep_freed_memory
from tkcast.progress import show_progress
from tkcast.training.devices import choose_device
from tkcast.training.examples import Examples
from tkcast.training.loop import Job, train_network
from tkcast.training.results import History

MOST_WORKERS = 8

Outcome = tuple[int, Network, History]

_worker_seconds: list[float] = []


def cpu_seconds() -> float:
    """Spent so far by this process, and on its fits by workers."""
    return time.process_time() + sum(_worker_seconds)


def run_jobs(examples: Examples, jobs: Sequence[Job]) -> Iterator[Outcome]:
    """Yield each job's index and result as it finishes. The results do not depend on the number of workers."""
    if not jobs:
        return
    workers = min(joblib.cpu_count(), MOST_WORKERS)
    if workers == 1 or choose_device(jobs[0].params.train).type == "cuda":
        yield from ((index, *train_network(examples, job)) for index, job in enumerate(jobs))
        return
    reporting = logging.getLogger("tkcast").isEnabledFor(logging.INFO)
    with joblib.parallel_config("loky", inner_max_num_threads=1, initializer=_start, initargs=(os.getpid(), reporting)):
        parallel = joblib.Parallel(min(workers, max(len(jobs), 2)), return_as="generator_unordered", batch_size=1)
        for outcome, seconds in parallel(joblib.delayed(_run)(index, examples, job) for index, job in enumerate(jobs)):
            _worker_seconds.append(seconds)
            yield outcome


def _run(index: int, examples: Examples, job: Job) -> tuple[Outcome, float]:
    started = time.process_time()
    return (index, *train_network(examples, job)), time.process_time() - started


def _start(parent: int, reporting: bool) -> None:
    if reporting:
        show_progress()
    exit_with(parent)
    keep_freed_memory()
