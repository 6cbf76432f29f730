"""Jobs that depend on nothing but their arguments. They run here in turn, unless a cluster is set to take them."""

import contextlib
import itertools
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from typing import Any, TypeVar

R = TypeVar("R")
Runner = Callable[[Callable[..., Any], Iterable[tuple]], Iterator[Any]]
"""Calls the function with each job's arguments, and yields the results in order. It takes few jobs ahead."""

_runner: ContextVar[Runner] = ContextVar("runner", default=itertools.starmap)


def spread(function: Callable[..., R], jobs: Iterable[tuple]) -> Iterator[R]:
    """Yield the result of each job, in order. A lone job is not worth sending anywhere."""
    jobs = iter(jobs)
    first = list(itertools.islice(jobs, 2))
    return (_runner.get() if len(first) > 1 else itertools.starmap)(function, itertools.chain(first, jobs))


@contextlib.contextmanager
def spreading_by(runner: Runner) -> Iterator[None]:
    token = _runner.set(runner)
    try:
        yield
    finally:
        _runner.reset(token)
