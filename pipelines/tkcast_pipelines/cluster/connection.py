"""Connecting to the cluster, and what every task on it keeps to."""

import contextlib
import logging
import os
from collections.abc import Iterator, Sequence

import ray

from tkcast_pipelines.environment import RAY_VARIABLE
from tkcast_pipelines.failures import PipelineError, first_line

log = logging.getLogger(__name__)
ATTEMPTS_AFTER_A_LOST_NODE = 5  # bounded, since the task itself may be what kills its node
NOTICE_SECONDS = 60  # between warnings of an empty cluster, on which Ray would wait in silence


@contextlib.contextmanager
def connected() -> Iterator[None]:
    """Connect for the block, unless that is done. Left to itself, Ray would start a cluster if it found none."""
    if ray.is_initialized():
        yield
        return
    if (address := os.environ[RAY_VARIABLE]) == "local":
        raise PipelineError(f"{RAY_VARIABLE} is `local`. Unset it: tkcast uses this machine's cores without Ray.")
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, ValueError, RuntimeError) as error:
        raise PipelineError(
            f"Ray failed: {first_line(error)}. Check {RAY_VARIABLE}, and that its cluster runs."
        ) from None
    try:
        nodes, cores = sum(node["Alive"] for node in ray.nodes()), ray.cluster_resources().get("CPU", 0)
        log.info("Working on Ray: %d nodes with %d cores.", nodes, cores)
        yield
    finally:
        ray.shutdown()


def first_done(tasks: Sequence[ray.ObjectRef], needed: str = "CPU") -> ray.ObjectRef:
    """Wait for any of the tasks."""
    while not (done := ray.wait(list(tasks), timeout=NOTICE_SECONDS, fetch_local=False)[0]):
        if needed not in ray.cluster_resources():
            log.warning("Waiting for a Ray node with a %s: the cluster has none.", needed)
    return done[0]


def check_same_code(sent: str, here: str) -> None:
    if sent != here:
        raise PipelineError(
            f"a Ray node has tkcast {here}, and this machine has {sent}. "
            "Install the same tkcast and libraries on every node."
        )
