"""Fitting several contenders on the same examples, side by side where there is a cluster. Any may fail."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from tkcast.config.params import Params
from tkcast.models.contender import Contender
from tkcast.models.examples import Examples
from tkcast.models.threads import one_thread
from tkcast.models.trials import left_out
from tkcast.processes import cpu_seconds
from tkcast.spreading import spread

Fit = Callable[[Examples, Params], Contender | None]


@dataclass(frozen=True)
class Attempt:
    contender: Contender | None
    failure: str | None
    seconds: float
    """Of CPU time."""


def attempt_each(fits: Mapping[str, tuple[Fit, bool]], examples: Examples, params: Params) -> dict[str, Attempt]:
    """Run each fit. It comes with whether it is essential, in which case its failure is raised.

    An essential one stays in this process, since Time-TK spreads its own networks.
    """
    jobs = {name: (name, *own, examples, params) for name, own in fits.items()}
    sent = [name for name, (_, essential) in fits.items() if not essential]
    others = spread(_attempt, (jobs[name] for name in sent))
    found = {name: _attempt(*job) for name, job in jobs.items() if name not in sent} | dict(
        zip(sent, others, strict=True)
    )
    return {name: found[name] for name in fits}


def _attempt(name: str, fit: Fit, essential: bool, examples: Examples, params: Params) -> Attempt:
    contender, failures, started = None, dict[str, str](), cpu_seconds()
    with left_out(name, failures, essential=essential), one_thread():
        contender = fit(examples, params)
    return Attempt(contender, failures.get(name), cpu_seconds() - started)
