"""The search's trials as Prefect tasks on the cluster."""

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
from tkcast_pipelines.cluster.connection import ATTEMPTS_AFTER_A_LOST_NODE, check_same_code, connected, first_done
from tkcast_pipelines.workspace.fingerprints import code_version


class _TrialInput:
    """A plain class, which Prefect passes on without searching or copying it."""

    def __init__(self, examples: ray.ObjectRef, job: Job) -> None:
        self.examples, self.job, self.code = examples, job, code_version("tune")


@task(name="trial", cache_policy=NO_CACHE, persist_result=False)
def run_trial(work: _TrialInput) -> str:
    check_same_code(work.code, code_version("tune"))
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
    with connected():
        return SearchResult.model_validate_json(search_flow())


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
            index = waiting.pop(first_done(list(waiting), "GPU" if gpus else "CPU"))
            yield index, History.model_validate_json(futures[index].result())
