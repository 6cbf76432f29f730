"""The search's trials as Prefect tasks on the Ray cluster in RAY_ADDRESS. tkcast never starts a cluster itself."""

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar

import ray
from prefect import flow, task
from prefect.cache_policies import NO_CACHE
from prefect.settings import PREFECT_CLIENT_SERVER_VERSION_CHECK_ENABLED, temporary_settings
from prefect_ray import RayTaskRunner
from prefect_ray.context import remote_options

from tkcast.models.examples import Examples
from tkcast.models.history import History
from tkcast.models.timetk.training.loop import Job, train_network
from tkcast.processes import keep_freed_memory
from tkcast.search.results import SearchResult
from tkcast.search.staged import RunTrials
from tkcast_pipelines.environment import RAY_VARIABLE
from tkcast_pipelines.failures import PipelineError, first_line
from tkcast_pipelines.workspace.fingerprints import code_version

log = logging.getLogger(__name__)
ATTEMPTS_AFTER_A_LOST_NODE = 5  # bounded, since the trial itself may be what kills its node
NOTICE_SECONDS = 60  # between warnings of an empty cluster, on which Ray would wait in silence


class _TrialInput:
    """A plain class, which Prefect passes on without searching or copying it."""

    def __init__(self, examples: ray.ObjectRef, job: Job) -> None:
        self.examples, self.job, self.code = examples, job, code_version("tune")


@task(name="trial", cache_policy=NO_CACHE, persist_result=False)
def run_trial(work: _TrialInput) -> str:
    if work.code != code_version("tune"):
        raise PipelineError(
            f"a Ray node has tkcast {code_version('tune')}, and this machine has {work.code}. "
            "Install the same tkcast and libraries on every node."
        )
    keep_freed_memory()
    return train_network(ray.get(work.examples), work.job)[1].model_dump_json()


# Prefect sends the flow with every task. This way it goes by its name, without the rows or the database's address.
_searching: ContextVar[Callable[[RunTrials], SearchResult]] = ContextVar("searching")


def _search() -> str:
    return _searching.get()(_Trials()).model_dump_json()


search_flow = flow(name="tkcast-search", task_runner=RayTaskRunner(), persist_result=False)(_search)


def search_on_ray(searching: Callable[[RunTrials], SearchResult]) -> SearchResult:
    """Run the search with its trials on Ray.

    The stages and the order of proposals stay in this process, so the result is the same as without Ray.
    """
    _searching.set(searching)
    _connect(os.environ[RAY_VARIABLE])
    try:
        return SearchResult.model_validate_json(search_flow())
    finally:
        ray.shutdown()


def _connect(address: str) -> None:
    """Connect to the cluster. Left to itself, the task runner would start one if it found none."""
    if address == "local":
        raise PipelineError(f"{RAY_VARIABLE} is `local`. Unset it: trials use this machine's cores without Ray.")
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, ValueError, RuntimeError) as error:
        raise PipelineError(
            f"Ray failed: {first_line(error)}. Check {RAY_VARIABLE}, and that its cluster runs."
        ) from None
    nodes, cores = sum(node["Alive"] for node in ray.nodes()), ray.cluster_resources().get("CPU", 0)
    log.info("Trials run on Ray: %d nodes with %d cores.", nodes, cores)


class _Trials:
    def __init__(self) -> None:
        self._stored: dict[int, ray.ObjectRef] = {}

    def __call__(self, examples: Examples, jobs: Sequence[Job]) -> Iterator[tuple[int, History]]:
        if not jobs:
            return
        if id(examples) not in self._stored:
            self._stored[id(examples)] = ray.put(examples)
        gpus = int(jobs[0].params.train.device != "cpu" and "GPU" in ray.cluster_resources())
        with (
            # Ray runs a trial again if its node is lost. It draws the same numbers there.
            remote_options(num_cpus=1, num_gpus=gpus, max_retries=ATTEMPTS_AFTER_A_LOST_NODE),
            # A node that cannot reach Prefect, as when that is on this machine's loopback, must still train.
            temporary_settings({PREFECT_CLIENT_SERVER_VERSION_CHECK_ENABLED: False}),
        ):
            futures = [run_trial.submit(_TrialInput(self._stored[id(examples)], job)) for job in jobs]
        waiting = {future.wrapped_future: index for index, future in enumerate(futures)}  # type: ignore[attr-defined]
        while waiting:
            for done in ray.wait(list(waiting), timeout=NOTICE_SECONDS)[0]:
                index = waiting.pop(done)
                yield index, History.model_validate_json(futures[index].result())
            if waiting and (needed := "GPU" if gpus else "CPU") not in ray.cluster_resources():
                log.warning("Waiting for a Ray node with a %s: the cluster has none.", needed)
