"""Training one network."""

import copy
import logging
import math
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from tkcast.config.params import Params, TrainParams
from tkcast.errors import InputError
from tkcast.model.network import Network
from tkcast.model.threads import one_thread
from tkcast.training.averaging import WeightAverage
from tkcast.training.examples import Examples
from tkcast.training.losses import forecast_loss
from tkcast.training.optimiser import Optimiser
from tkcast.training.results import Check, History

log = logging.getLogger(__name__)
MOST_PASSES, FEWEST_STEPS = 50, 200
CHECKS_PER_REPORT = 6


@dataclass(frozen=True)
class Job:
    params: Params
    seed: int
    name: str | None = None
    """Progress is reported under this name."""
    repeat: History | None = None
    """An earlier fit whose schedule and stopping point are followed, for want of validation rows."""
    prune_above: dict[int, float] = field(default_factory=dict)
    """Give up at one of these steps if the best error so far is above its bound."""


def choose_device(params: TrainParams) -> torch.device:
    if params.device == "cuda" and not torch.cuda.is_available():
        raise InputError("train.device is 'cuda', but torch finds no GPU. Set it to auto or cpu.")
    return torch.device(params.device or ("cuda" if torch.cuda.is_available() else "cpu"))


def train_network(examples: Examples, job: Job) -> tuple[Network, History]:
    """Return the averaged weights that did best on validation, on the CPU."""
    device = choose_device(job.params.train)
    with one_thread(), torch.random.fork_rng([device] if device.type == "cuda" else []):
        torch.manual_seed(job.seed)
        network = Network(examples.windows.sizes, job.params.model)
        network.start_from(examples.ridge)
        return _Run(examples, job, network.to(device), device).finish()


class _Run:
    def __init__(self, examples: Examples, job: Job, network: Network, device: torch.device) -> None:
        self.examples, self.job, self.network, self.params = examples, job, network, job.params.train
        self.windows = examples.windows.to(device)
        self.random = np.random.default_rng(job.seed)
        self.planned = job.repeat.planned_steps if job.repeat else self._affordable_steps()
        self.optimiser = Optimiser(network, self.params, self.planned)
        self.average = WeightAverage(network, self.params.weight_average)

    def finish(self) -> tuple[Network, History]:
        last = self.job.repeat.best_step if self.job.repeat else self.planned
        checks: list[Check] = []
        best_error, best_index, best, pruned = math.inf, 0, self.average.network, False
        # Step 0 is checked too: on very little data the linear start may be the best there is.
        for step in np.unique(np.linspace(0, last, self.params.checks + 1).round().astype(int)).tolist():
            losses = [self._step() for _ in range(step - checks[-1].step)] if checks else []
            loss = torch.stack(losses).mean().item() if losses else None
            if loss is not None and not math.isfinite(loss):
                log.warning("Training diverged by step %d. Lower train.learning_rate.", step)
                break
            error = self._validation_error()
            checks.append(Check(step=step, training_loss=loss, validation_error=error))
            self._report(checks, last)
            if error is None or error < best_error:
                best_error, best_index = math.inf if error is None else error, len(checks) - 1
                best = copy.deepcopy(self.average.network)
            pruned = best_error > self.job.prune_above.get(step, math.inf)
            if pruned or len(checks) - 1 - best_index >= self.params.patience:
                break
        history = History(checks=checks, planned_steps=self.planned, best_step=checks[best_index].step, pruned=pruned)
        return best.cpu(), history

    def _affordable_steps(self) -> int:
        windows = len(self.examples.training) * self.windows.sizes.targets
        return min(self.params.steps, max(FEWEST_STEPS, MOST_PASSES * windows // self.params.batch_size))

    def _step(self) -> Tensor:
        origins = self.random.choice(self.examples.training, self.params.batch_size)
        targets = self.random.integers(self.windows.sizes.targets, size=len(origins))
        labels = self.windows.labels(origins, targets, skip_spikes=True)
        loss = forecast_loss(self.network(self.windows.batch(origins, targets)), labels, self.params.frequency_loss)
        self.optimiser.step(loss)
        self.average.update()
        return loss.detach()

    def _validation_error(self) -> float | None:
        origins, targets = self.examples.validation
        if not len(origins):
            return None
        forecast = self.average.network.forecast(self.windows, origins, targets)
        labels = self.windows.labels(origins, targets, skip_spikes=False)
        errors = (forecast - labels)[~labels.isnan()].abs()
        return errors.mean().nan_to_num(nan=torch.finfo().max).item() if len(errors) else None

    def _report(self, checks: list[Check], last: int) -> None:
        check = checks[-1]
        if self.job.name and check.step and (len(checks) - 1) % CHECKS_PER_REPORT == 0:
            error = "" if check.validation_error is None else f", validation error {check.validation_error:.4f}"
            log.info("%s: step %d of %d, loss %.4f%s", self.job.name, check.step, last, check.training_loss, error)
