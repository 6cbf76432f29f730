"""Jobs that depend on nothing but their arguments. They run here in turn, unless a cluster is set to take them."""

import contextlib
import itertools
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from typing import Protocol, TypeVar

R = TypeVar("R")


class Cluster(Protocol):
    def cores(self) -> int: ...

    def run(self, function: Callable[..., R], jobs: Iterator[tuple]) -> Iterator[R]:
        """Start on the jobs, and yield their results in order. Only a few jobs are held at a time."""


_cluster: ContextVar[Cluster | None] = ContextVar("cluster", default=None)


def current_cluster() -> Cluster | None:
    return _cluster.get()


def spread(function: Callable[..., R], jobs: Iterable[tuple]) -> Iterator[R]:
    """Yield the result of the function for each job's arguments, in order. A lone job is not worth sending."""
    if not (cluster := current_cluster()):
        return itertools.starmap(function, jobs)
    first = list(itertools.islice(jobs := iter(jobs), 2))
    return cluster.run(function, itertools.chain(first, jobs)) if len(first) > 1 else itertools.starmap(function, first)


@contextlib.contextmanager
def spreading_over(cluster: Cluster) -> Iterator[None]:
    token = _cluster.set(cluster)
    try:
        yield
    finally:
        _cluster.reset(token)
