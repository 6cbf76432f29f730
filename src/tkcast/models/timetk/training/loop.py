"""Training one network."""

import logging
import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from tkcast.config.params import Params
from tkcast.data.features.inputs import Batch
from tkcast.data.features.pairs import every_target
from tkcast.models.examples import MOST_KEPT_VALUES, Examples
from tkcast.models.history import Check, History
from tkcast.models.linear.ridge import smoothing_share
from tkcast.models.linear.smoothing import smoothing_cycle
from tkcast.models.threads import one_thread
from tkcast.models.timetk.network.network import Network, forecasts_from, gather_batches
from tkcast.models.timetk.training.averaging import BestChecks, WeightAverage
from tkcast.models.timetk.training.devices import choose_device, gains_from_mixed_precision, repeatable
from tkcast.models.timetk.training.distributed import ProcessGroup, keeping_gradients
from tkcast.models.timetk.training.losses import forecast_loss
from tkcast.models.timetk.training.optimiser import Optimiser

log = logging.getLogger(__name__)
# On little data, more passes over the windows only learn noise.
MOST_PASSES, FEWEST_STEPS = 50, 200
# A network that has not met each time this often cannot have learned it by heart. If the validation rows favour an
# earlier check, that is their season's doing, so it is passed over, up to this share of the steps.
FEWEST_VISITS, LATEST_SHARE = 2, 0.7
CHECKS_PER_REPORT = 5
CHECKS_AVERAGED = 5
# Smoothing is dropped if the network alone has under this share of its error.
PLAINLY_BETTER = 0.6
# A step of a batch has about this many numbers besides its covariates.
OWN_COLUMNS = 12


@dataclass(frozen=True)
class Job:
    params: Params
    seed: int
    name: str | None = None
    """Progress is reported under this name."""
    repeat: History | None = None
    """An earlier fit whose schedule, stopping point and calibration are followed, for want of validation rows."""
    prune_above: dict[int, float] = field(default_factory=dict)
    """Give up at one of these steps if the best error so far is above its bound."""
    group: ProcessGroup = field(default_factory=ProcessGroup)
    gather: Callable[[Params], Examples] | None = None
    """Gathers its own examples, where its settings change the windows."""


def train_network(examples: Examples, job: Job) -> tuple[Network, History]:
    """Return the averaged weights that did best on validation, on the CPU."""
    examples = job.gather(job.params) if job.gather else examples
    with (
        job.group.joined(choose_device(job.params.train)) as device,
        one_thread(),
        repeatable(device),
        torch.random.fork_rng([device] if device.type == "cuda" else []),
    ):
        torch.manual_seed(job.seed)
        network = Network(examples.windows.sizes, job.params.model)
        network.start_from(examples.ridge)
        share = smoothing_share(examples.windows, examples.training, job.params.model)
        network.smoothing.copy_(torch.tensor([share, smoothing_cycle(examples.windows)]))
        network.encoder.checkpointing = job.params.train.checkpointing
        if job.group.rank:
            torch.manual_seed(job.seed + job.group.rank)  # each drops out other units
        return _Run(examples, job, network.to(device), device).finish()


class _Run:
    def __init__(self, examples: Examples, job: Job, network: Network, device: torch.device) -> None:
        self.examples, self.job, self.network, self.params = examples, job, network, job.params.train
        assert self.params.batch_size is not None
        self.batch_size, self.windows = self.params.batch_size, examples.windows.to(device)
        self.mixed_precision = self.params.mixed_precision
        if self.mixed_precision is None:
            self.mixed_precision = gains_from_mixed_precision(device)
        self._kept_batches: tuple[list[Batch], np.ndarray] | None = None
        self.random = np.random.default_rng(job.seed)
        passes = MOST_PASSES * len(examples.training) * self.windows.sizes.targets // self.batch_size
        self.planned = job.repeat.planned_steps if job.repeat else min(self.params.steps, max(FEWEST_STEPS, passes))
        times = len(np.unique(examples.windows.panel.positions[examples.training]))
        earliest = min(FEWEST_VISITS * times // self.batch_size, round(LATEST_SHARE * self.planned))
        self.earliest = 0 if self.params.averaging == "best" else earliest
        self.optimiser = Optimiser(network, self.params, self.planned)
        self.average = WeightAverage(network, self.params.ema_decay if self.params.averaging == "ema" else 0)
        example = self.windows.batch(*every_target(examples.training[:1], self.windows.sizes.targets))
        self.group, self.shared = job.group, job.group.sharing(network, example)

    def finish(self) -> tuple[Network, History]:
        best = BestChecks(CHECKS_AVERAGED if self.params.averaging == "best" else 1)
        checks, pruned = self._train(best, early := BestChecks(1))
        # If the untrained network beats every later check, the early ones are the only gain to be had.
        best = early if self.earliest and not self.job.repeat and not best.steps[0] else best
        network, repeat = best.mean(), self.job.repeat
        smoothed = repeat.smoothed if repeat else self._gains_from_smoothing(network)
        network.smoothing[0] *= smoothed
        calibration = repeat.calibration if repeat else self._calibration(network)
        network.calibration.copy_(torch.tensor(calibration))
        error = next(check.validation_error for check in checks if check.step == best.steps[0])
        if len(best.steps) > 1 or self.params.calibrate or not smoothed:
            error = self._validation_error(network)
        history = History(
            checks=checks,
            planned_steps=self.planned,
            kept_steps=best.steps,
            error=error,
            pruned=pruned,
            calibration=calibration,
            smoothed=smoothed,
        )
        return network.cpu().frozen(), history

    def _train(self, best: BestChecks, early: BestChecks) -> tuple[list[Check], bool]:
        repeat, lowest = self.job.repeat, math.inf
        # Step 0 is checked too: on very little data the linear start may be the best there is.
        steps = np.unique(np.linspace(0, self.planned, self.params.checks + 1).round().astype(int)).tolist()
        steps = [step for step in steps if not repeat or step <= max(repeat.kept_steps)]
        checks: list[Check] = []
        for number, step in enumerate(steps):
            losses = [self._step() for _ in range(step - checks[-1].step)] if checks else []
            loss = self.group.mean(torch.stack(losses).mean()).item() if losses else None
            if loss is not None and not math.isfinite(loss):
                log.warning("Training diverged by step %d. Lower train.learning_rate.", step)
                break
            error = self._validation_error(self.average.network)
            checks.append(Check(step=step, training_loss=loss, validation_error=error))
            if self.job.name and not self.group.rank and number and number % CHECKS_PER_REPORT == 0:
                shown = "" if error is None else f", validation error {error:.4f}"
                log.info("%s: step %d of %d, loss %.4f%s", self.job.name, step, steps[-1], loss, shown)
            # Without validation windows, the steps to repeat are best, and failing those the latest.
            rank = -step + (0 if not repeat or step in repeat.kept_steps else 2 * self.planned)
            if repeat or not 0 < step < self.earliest:
                best.offer(self.average.network, step, rank if error is None else error)
            if step < self.earliest:
                early.offer(self.average.network, step, rank if error is None else error)
            lowest = lowest if error is None else min(lowest, error)
            if lowest > self.job.prune_above.get(step, math.inf):
                return checks, True
            if not repeat and step >= self.earliest and number - steps.index(best.steps[0]) >= self.params.patience:
                break
        return checks, False

    def _step(self) -> Tensor:
        count = self.windows.sizes.targets
        together = count if self.network.params.channel_attention else 1
        drawn = self.random.choice(self.examples.training, max(self.batch_size // together, self.group.size))
        chosen = self.random.integers(count, size=len(drawn))
        own, losses = self.group.share(len(drawn)), []
        parts = np.array_split(own, min(self.params.accumulate, len(own)))
        for part in parts:
            origins, targets = every_target(drawn[part], count) if together > 1 else (drawn[part], chosen[part])
            with keeping_gradients(self.shared, part is not parts[-1]):
                batch = self.windows.batch_with(origins, targets, self.examples.training_references(origins, targets))
                forecast = self.shared(batch, mixed_precision=self.mixed_precision)
                loss = forecast_loss(forecast, self.windows.labels(origins, targets), self.params)
                loss = loss * (self.group.size * len(part) / len(drawn))
                loss.backward()
            losses.append(loss.detach())
        self.optimiser.step()
        self.average.update()
        return torch.stack(losses).sum()

    def _validation_forecasts(self, network: Network) -> Tensor:
        # Gathering the inputs takes as long as forecasting from them, so they are kept if they are small.
        if self._kept_batches:
            return forecasts_from([network], *self._kept_batches)[0]
        batches, wanted = gather_batches(network, self.windows, *self.examples.validation)
        sizes = self.windows.sizes
        if len(wanted) * sizes.span * (sizes.known_numbers + sizes.past_numbers + OWN_COLUMNS) <= MOST_KEPT_VALUES:
            self._kept_batches = (batches := list(batches)), wanted
        return forecasts_from([network], batches, wanted)[0]

    def _validation_error(self, network: Network) -> float | None:
        if not self.examples.can_judge:
            return None
        error = torch.tensor(
            self.examples.validation_error(self._validation_forecasts(network)), device=self.windows.device
        )
        return self.group.mean(error).nan_to_num(nan=torch.finfo().max).item()

    def _gains_from_smoothing(self, network: Network) -> bool:
        """Tell whether smoothing helps. It does unless the network alone is plainly better on validation."""
        if not (share := float(network.smoothing[0])) or (smoothed := self._validation_error(network)) is None:
            return True
        network.smoothing[0] = 0
        alone = self._validation_error(network) or 0
        network.smoothing[0] = share
        return alone > PLAINLY_BETTER * smoothed

    def _calibration(self, network: Network) -> tuple[float, float]:
        """Fit the line from forecasts to labels, held near the identity where either barely varies."""
        origins, targets = self.examples.validation
        if not self.params.calibrate or not len(origins):
            return 1.0, 0.0
        labels = self.windows.labels(origins, targets, held_out=True)
        forecast, labels = self._validation_forecasts(network)[~labels.isnan()], labels[~labels.isnan()]
        if not len(labels):
            return 1.0, 0.0
        centred = forecast - forecast.mean()
        slope = 1 + (centred * (labels - forecast)).mean() / (centred.square().mean() + 1e-2)
        return slope.item(), (labels.mean() - slope * forecast.mean()).item()


def member_seed(seed: int, member: int) -> int:
    return int(np.random.SeedSequence([seed, member]).generate_state(1)[0])
