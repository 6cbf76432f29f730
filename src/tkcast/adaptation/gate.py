"""Whether one model is better than another beyond noise, on rows that neither was fitted on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from tkcast.adaptation.evidence import Evidence, by_day, is_several
from tkcast.errors import InputError
from tkcast.model.fitted import FittedModel
from tkcast.training.fit import fit_deployed
from tkcast.training.results import History

FEWEST_DAYS = 3
TRIAL_MEMBERS = 2
Z_95 = 1.645
# Beyond this an estimate from a week or two is mostly chance.
MOST_AUTOCORRELATION = 0.6


@dataclass(frozen=True)
class Contest:
    days: int
    challenger: float
    """MAE."""
    champion: float
    noise: float
    """How far apart chance would put the two, 1 time in 20."""
    least_gain: float
    scaled: bool

    @property
    def gain(self) -> float:
        return 1 - self.challenger / self.champion if self.champion else -float(self.challenger > 0)

    @property
    def won(self) -> bool:
        return self.champion - self.challenger > max(self.noise, self.least_gain * self.champion)

    def lost(self, least_loss: float) -> bool:
        return self.challenger - self.champion > max(self.noise, least_loss * self.champion)

    @property
    def figures(self) -> dict[str, float]:
        errors = {"challenger_mae": self.challenger, "champion_mae": self.champion, "noise": self.noise}
        return errors | {"gain": self.gain, "days": self.days}

    def describe(self, other: str = "the champion's") -> str:
        measure = "scaled MAE" if self.scaled else "MAE"
        return f"{measure} {self.challenger:.5g} against {other} {self.champion:.5g} (noise {self.noise:.2g})"


def contest(
    challenger: FittedModel, champion: FittedModel, evidence: Evidence, start: pd.Timestamp, end: pd.Timestamp
) -> Contest | None:
    """From `start`, or from where either model's rows ended, up to `end`. None if too little can be scored."""
    start = max(start, challenger.unseen_from, champion.unseen_from)
    if start >= end:
        return None
    new, old = (
        evidence.errors(model, range(*map(model.preparation.grid.first_position_from, (start, end))))
        for model in (challenger, champion)
    )
    scaled = is_several(champion)
    daily = by_day(old.assign(challenger=new["error"]).dropna(), scaled=scaled)
    if len(daily) < FEWEST_DAYS:
        return None
    gains = (daily["error"] - daily["challenger"]).to_numpy()
    errors = float(daily["challenger"].mean()), float(daily["error"].mean())
    if challenger.adapter:
        return Contest(len(daily), *errors, chance_difference(gains), evidence.params.least_gain, scaled)
    # An adapter may be chasing last week's weather. A whole fit that gains on a few hard days, such as holidays,
    # has learned something, and the size of those gains should not count against it as noise.
    noise = chance_difference(without_windfalls(gains) if gains.mean() > 0 else gains)
    return Contest(len(daily), *errors, noise, 0.0, scaled)


def validation_contest(challenger: FittedModel, champion: FittedModel, evidence: Evidence) -> Contest | None:
    """Of two evaluated models, on the challenger's validation part."""
    split, time = challenger.split, challenger.preparation.grid.time
    return contest(challenger, champion, evidence, time(split.validation), time(split.test))


def held_back_contest(
    evaluated: FittedModel, histories: Sequence[History], champion: FittedModel, evidence: Evidence
) -> Contest | None:
    """The recipe refitted without the latest rows, against the champion. A few networks of each stand for the rest."""
    panel, end, cadence = evidence.recorded(evaluated), evaluated.split.end, evidence.cadence(evaluated)
    start, time = end - cadence.holdout, panel.grid.time
    latest = (panel.positions >= start)[:, None]
    # The deployed model learned from suspect rows there, and a trial without them would not stand for it.
    suspect = (pd.isna(evidence.trusted(evaluated).targets) & pd.notna(panel.targets) & latest).any(axis=1)
    if time(start) < champion.unseen_from or start < evaluated.split.test or suspect.any():
        return None
    count = min(TRIAL_MEMBERS, len(histories), len(champion.networks))
    few = replace(champion, networks=champion.merged_networks[:count], adapter=None)
    trial = fit_deployed(panel, replace(evaluated, intervals=None), histories[:count], start)
    return contest(trial, few, evidence, time(start), time(end))


def chance_difference(differences: np.ndarray) -> float:
    """The one-sided 95% bound of Student's t for their mean, widened as far as each day resembles the last."""
    centred, freedom = differences - differences.mean(), len(differences) - 1
    if not centred.any():
        return 0.0
    alike = np.clip(centred[1:] @ centred[:-1] / (centred @ centred), 0, MOST_AUTOCORRELATION)
    variance = centred @ centred / freedom / len(differences) * (1 + alike) / (1 - alike)
    # Fisher's expansion of the t quantile, within 3% of it from three days on.
    t = Z_95 + (Z_95**3 + Z_95) / (4 * freedom) + (5 * Z_95**5 + 16 * Z_95**3 + 3 * Z_95) / (96 * freedom**2)
    return float(t * variance**0.5)


def without_windfalls(gains: np.ndarray) -> np.ndarray:
    """No day further above the median than twice as far as the worst lies below it."""
    return gains.clip(max=3 * np.median(gains) - 2 * gains.min())


def why_unfit(model: FittedModel, wanted: FittedModel, evidence: Evidence) -> str | None:
    """Why `model` cannot do the job that `wanted` does."""
    if changes := _task_changes(wanted, model):
        return f"forecasts something else (it differs in {', '.join(changes)})"
    try:
        evidence.recorded(model)
    except InputError as error:
        return f"cannot read today's data ({str(error).split('. ')[0]})"
    return None


def _task_changes(challenger: FittedModel, champion: FittedModel) -> list[str]:
    """Models that differ in any of these do different jobs, and their errors cannot be compared."""

    def task(model: FittedModel) -> dict[str, object]:
        columns, grid, window = model.preparation.columns, model.preparation.grid, model.params.window
        return {
            "targets": sorted(columns.target),
            "series column": columns.series,
            "rate": (grid.freq, columns.adds_rows),
            "time zone": grid.zone,
            "horizon": window.horizon,
            "gap": window.gap,
        }

    old = task(champion)
    changes = [name for name, value in task(challenger).items() if value != old[name]]
    # A column that is no longer known in advance would let the champion win with values it will not have.
    if set(champion.preparation.encoding.names("known")) - set(challenger.preparation.columns.known):
        changes.append("known columns")
    return changes
