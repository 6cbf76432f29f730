"""Whether work goes to a cluster. Ray is imported only once there is work to send."""

import contextlib
import importlib.util
import os
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, TypeVar

from tkcast.spreading import spreading_over
from tkcast_pipelines.environment import RAY_VARIABLE
from tkcast_pipelines.failures import PipelineError

if TYPE_CHECKING:
    from tkcast_pipelines.cluster.jobs import RayJobs

R = TypeVar("R")


def has_cluster() -> bool:
    if os.environ.get(RAY_VARIABLE) and not importlib.util.find_spec("prefect_ray"):
        raise PipelineError(f"{RAY_VARIABLE} is set, but Ray is not installed. Install tkcast with the extra `ray`.")
    return bool(os.environ.get(RAY_VARIABLE))


@contextlib.contextmanager
def on_any_cluster() -> Iterator[None]:
    """Spread the block's contenders, folds and partitions over the cluster, if one is named."""
    with contextlib.ExitStack() as stack:
        if os.environ.get(RAY_VARIABLE):
            stack.enter_context(spreading_over(_ConnectedOnUse(stack)))
        yield


class _ConnectedOnUse:
    def __init__(self, stack: contextlib.ExitStack) -> None:
        self._stack, self._connected = stack, list["RayJobs"]()

    def cores(self) -> int:
        return self._jobs().cores()

    def run(self, function: Callable[..., R], jobs: Iterator[tuple]) -> Iterator[R]:
        return self._jobs().run(function, jobs)

    def _jobs(self) -> "RayJobs":
        if not self._connected and has_cluster():
            from tkcast_pipelines.cluster.connection import connected
            from tkcast_pipelines.cluster.jobs import RayJobs

            self._stack.enter_context(connected())
            self._connected.append(RayJobs())
        return self._connected[0]
