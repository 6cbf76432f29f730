"""The jobs of `tkcast.spreading` as Ray tasks. Panels travel as Parquet, so a node needs no workspace."""

import collections
import itertools
import logging
import logging.handlers
import sys
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import ray
import ray.cloudpickle

from tkcast.data.series.panel import Panel
from tkcast.errors import InputError
from tkcast.models.contender import Contender
from tkcast.processes import keep_freed_memory
from tkcast_pipelines.cluster.connection import ATTEMPTS_AFTER_A_LOST_NODE, check_same_code, first_done
from tkcast_pipelines.environment import with_variables
from tkcast_pipelines.failures import PipelineError, first_line
from tkcast_pipelines.workspace.fingerprints import code_version
from tkcast_pipelines.workspace.tables import as_parquet, from_parquet

R = TypeVar("R")
# So that no core waits for its next job, and the jobs are never all in memory.
JOBS_A_CORE = 3


class RayJobs:
    def __init__(self) -> None:
        ray.util.register_serializer(Panel, serializer=as_parquet, deserializer=from_parquet)
        self._code = code_version("evaluate")

    def cores(self) -> int:
        return max(int(ray.cluster_resources().get("CPU", 0)), 1)

    def run(self, function: Callable[..., R], jobs: Iterator[tuple]) -> Iterator[R]:
        _send_own_contenders_whole()
        tasks = (_job.remote(self._code, function, *job) for job in _stored(jobs))
        return _results(collections.deque(itertools.islice(tasks, JOBS_A_CORE * self.cores())), tasks)


def _send_own_contenders_whole() -> None:
    """Send the code of the user's contenders, which a node could not import from the workspace."""
    kinds = Contender.__subclasses__()
    for kind in kinds:
        kinds += kind.__subclasses__()
        if (top := kind.__module__.partition(".")[0]) != "tkcast" and top in sys.modules:
            ray.cloudpickle.register_pickle_by_value(sys.modules[top])


def _stored(jobs: Iterator[tuple]) -> Iterator[list[ray.ObjectRef]]:
    """Put the arguments in Ray's store. One that the job before had too is stored once."""
    last: dict[int, tuple[object, ray.ObjectRef]] = {}
    for job in jobs:
        last = {id(own): last.get(id(own)) or (own, ray.put(own)) for own in job}
        yield [last[id(own)][1] for own in job]


def _results(started: collections.deque[ray.ObjectRef], later: Iterator[ray.ObjectRef]) -> Iterator[Any]:
    while started:
        try:
            result, records = ray.get(first_done([started.popleft()]))
        except ray.exceptions.RayError as error:
            if isinstance(cause := getattr(error, "cause", None), InputError | PipelineError):
                raise cause from None
            raise PipelineError(f"a job on Ray failed: {first_line(cause or error)}.") from error
        started.extend(itertools.islice(later, 1))
        for name, level, message in records:
            logging.getLogger(name).log(level, "%s", message)
        yield result


# Ray runs a job again if its node is lost. It draws the same numbers there.
@ray.remote(num_cpus=1, max_retries=ATTEMPTS_AFTER_A_LOST_NODE)
def _job(code: str, function: Callable[..., Any], *arguments: Any) -> tuple[Any, list[tuple[str, int, str]]]:
    """Return the job's result, and what it had to say."""
    check_same_code(code, code_version("evaluate"))
    keep_freed_memory()
    logger, said = logging.getLogger("tkcast"), logging.handlers.BufferingHandler(sys.maxsize)
    logger.setLevel(logging.INFO)
    logger.addHandler(said)
    try:
        with with_variables({"LOKY_MAX_CPU_COUNT": "1"}):
            return function(*arguments), [(own.name, own.levelno, own.getMessage()) for own in said.buffer]
    finally:
        logger.removeHandler(said)
