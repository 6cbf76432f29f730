"""Running fits in other processes, one thread each: side by side, or one after another by all of them."""

import logging
import os
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import joblib

from tkcast.config.loading import changed
from tkcast.config.params import TrainParams
from tkcast.models.examples import Examples
from tkcast.models.history import History
from tkcast.models.timetk.network.network import Network
from tkcast.models.timetk.training.devices import choose_device
from tkcast.models.timetk.training.distributed import ProcessGroup
from tkcast.models.timetk.training.loop import Job, train_network
from tkcast.processes import exit_with, keep_freed_memory, worker_seconds
from tkcast.progress import show_progress
from tkcast.spreading import current_cluster, spread

# Each holds a copy of the windows, and the default ensemble has no work for more.
MOST_WORKERS = 8

Outcome = tuple[int, Network, History]


def side_by_side(params: TrainParams) -> int:
    """Count the networks that train at once."""
    if _trains_alone(params):
        return 1
    return min(cluster.cores() if (cluster := current_cluster()) else joblib.cpu_count(), MOST_WORKERS)


def _trains_alone(params: TrainParams) -> bool:
    return choose_device(params).type == "cuda" or params.processes > 1


def run_jobs(examples: Examples, jobs: Sequence[Job]) -> Iterator[Outcome]:
    """Yield each job's index and result as it finishes. The results do not depend on the number of workers."""
    if not jobs:
        return
    workers = side_by_side(train := jobs[0].params.train)
    if train.processes > 1:
        yield from (_run_as_a_group(index, examples, job) for index, job in enumerate(jobs))
    elif current_cluster() and not _trains_alone(train):
        on_a_core = (replace(job, params=changed(job.params, {"train.device": "cpu"})) for job in jobs)
        yield from _counted(spread(_run, ((index, examples, job) for index, job in enumerate(on_a_core))))
    elif workers == 1:
        yield from ((index, *train_network(examples, job)) for index, job in enumerate(jobs))
    else:
        yield from _in_workers(examples, jobs, min(workers, max(len(jobs), 2)))


def _run_as_a_group(index: int, examples: Examples, job: Job) -> Outcome:
    size = job.params.train.processes
    with tempfile.TemporaryDirectory() as scratch:
        shares = [replace(job, group=ProcessGroup(rank, size, Path(scratch) / "meeting")) for rank in range(size)]
        _, network, history = min(_in_workers(examples, shares, size), key=lambda outcome: outcome[0])
    return index, network, history


def _in_workers(examples: Examples, jobs: Sequence[Job], workers: int) -> Iterator[Outcome]:
    reporting = logging.getLogger("tkcast").isEnabledFor(logging.INFO)
    with joblib.parallel_config("loky", inner_max_num_threads=1, initializer=_start, initargs=(os.getpid(), reporting)):
        parallel = joblib.Parallel(workers, return_as="generator_unordered", batch_size=1)
        yield from _counted(parallel(joblib.delayed(_run)(index, examples, job) for index, job in enumerate(jobs)))


def _counted(timed: Iterator[tuple[Outcome, float]]) -> Iterator[Outcome]:
    for outcome, seconds in timed:
        worker_seconds.append(seconds)
        yield outcome


def _run(index: int, examples: Examples, job: Job) -> tuple[Outcome, float]:
    started = time.process_time()
    return (index, *train_network(examples, job)), time.process_time() - started


def _start(parent: int, reporting: bool) -> None:
    if reporting:
        show_progress()
    exit_with(parent)
    keep_freed_memory()
