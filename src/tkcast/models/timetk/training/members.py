"""Training an ensemble's networks: no more of them than validation rewards."""

import logging
from collections.abc import Sequence

from tkcast.config.params import Params
from tkcast.models.examples import Examples
from tkcast.models.history import History
from tkcast.models.threads import one_thread
from tkcast.models.timetk.network.network import Network, forecasts_of
from tkcast.models.timetk.training.loop import Job, member_seed
from tkcast.models.timetk.training.workers import run_jobs, side_by_side

log = logging.getLogger(__name__)

FEWEST = 2
Member = tuple[Network, History]


def train_members(examples: Examples, params: Params) -> list[Member]:
    """Double the networks, up to `train.members`, for as long as doubling lowers the validation error enough."""
    examples, most, count = examples.for_networks(params.model), params.train.members, FEWEST
    members: list[Member] = []
    while True:
        # Idle cores train ahead, which costs no time. Only the first `count` are judged, so the result is the same.
        ahead = range(len(members), min(max(count, side_by_side(params.train)), most))
        members += _trained(examples, [_job(params, member, most) for member in ahead])
        if count >= most:
            return members
        # Averaging removes noise, so the next doubling would gain about half as much as the last.
        least, networks = params.train.member_gain, [network for network, _ in members[:count]]
        if least and examples.can_judge and gain_of_doubling(examples, networks) < least:
            log.info("%d networks are enough: more would hardly lower the validation error.", count)
            return members[:count]
        count *= 2


def repeat_members(examples: Examples, params: Params, histories: Sequence[History]) -> list[Member]:
    """Train each network for as many steps as did best on validation."""
    jobs = [_job(params, member, len(histories), own) for member, own in enumerate(histories)]
    return _trained(examples.for_networks(params.model), jobs)


def gain_of_doubling(examples: Examples, networks: Sequence[Network]) -> float:
    """Return the share of the validation error of either half of the networks that all of them together remove."""
    with one_thread():
        each = forecasts_of(networks, examples.windows, *examples.validation)
    halves = sum(examples.validation_error(half.mean(0)) for half in each.chunk(2)) / 2
    return 1 - examples.validation_error(each.mean(0)) / halves if halves else 0


def _job(params: Params, member: int, count: int, repeat: History | None = None) -> Job:
    return Job(params, member_seed(params.seed, member), f"network {member + 1} of {count}", repeat)


def _trained(examples: Examples, jobs: Sequence[Job]) -> list[Member]:
    return [(network, history) for _, network, history in sorted(run_jobs(examples, jobs), key=lambda own: own[0])]
