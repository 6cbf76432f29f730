"""Whether one model is better than another beyond noise, on rows that neither was fitted on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from tkcast.adaptation.evidence import Evidence, by_day, is_several
from tkcast.errors import InputError
from tkcast.model.fitted import FittedModel
from tkcast.training.fit import fit_deployed
from tkcast.training.results import History

FEWEST_DAYS = 3
TRIAL_MEMBERS = 2
CHANCE = 0.05
# Of one day's gain with the next one's: errors come in spells.
USUAL_AUTOCORRELATION, WEIGHT_IN_DAYS, MOST_AUTOCORRELATION = 0.4, 14, 0.6
TIMES_THE_MEDIAN = 3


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
    challenger: FittedModel,
    champion: FittedModel,
    evidence: Evidence,
    start: pd.Timestamp,
    end: pd.Timestamp,
    looks: int = 1,
) -> Contest | None:
    """From `start`, or from where either model's rows ended, up to `end`. None if too little can be scored.

    If the two are compared up to `looks` times as days come in, all those together may err only as often as one.
    """
    start = max(start, challenger.unseen_from, champion.unseen_from)
    if start >= end:
        return None
    new, old = (
        evidence.errors(model, range(*map(model.preparation.grid.first_position_from, (start, end))))
        for model in (challenger, champion)
    )
    return _judged(new, old, challenger, evidence, CHANCE / looks)


def validation_contest(challenger: FittedModel, champion: FittedModel, evidence: Evidence) -> Contest | None:
    """Of two evaluated models, on the challenger's validation part."""
    split, time = challenger.split, challenger.preparation.grid.time
    if split.own and split == champion.split and challenger.preparation.grid == champion.preparation.grid:
        new, old = (evidence.errors(model, split.validation_part) for model in (challenger, champion))
        return _judged(new, old, challenger, evidence, CHANCE)
    return contest(challenger, champion, evidence, time(split.validation), time(split.test))


def _judged(
    new: pd.DataFrame, old: pd.DataFrame, challenger: FittedModel, evidence: Evidence, chance: float
) -> Contest | None:
    scaled = is_several(challenger)
    daily = by_day(old.assign(challenger=new["error"]).dropna(), scaled=scaled)
    if len(daily) < FEWEST_DAYS:
        return None
    gains = (daily["error"] - daily["challenger"]).to_numpy()
    errors = float(daily["challenger"].mean()), float(daily["error"].mean())
    if challenger.adapter:
        return Contest(len(daily), *errors, chance_difference(gains, chance), evidence.params.least_gain, scaled)
    # An adapter may be chasing last week's weather. A whole fit that also gains on a few hard days, such as holidays,
    # has learned something, and the size of those gains should not count against it as noise.
    return Contest(len(daily), *errors, chance_difference_capped(gains, chance), 0.0, scaled)


def held_back_contest(
    evaluated: FittedModel, histories: Sequence[History], champion: FittedModel, evidence: Evidence
) -> Contest | None:
    """The recipe refitted without the latest rows, against the champion. A few networks of each stand for the rest."""
    panel, end, cadence = evidence.recorded(evaluated), evaluated.split.end, evidence.cadence(evaluated)
    start, time = end - cadence.holdout, panel.grid.time
    if time(start) < champion.unseen_from or start < evaluated.split.test:
        return None
    count = min(TRIAL_MEMBERS, len(histories), len(champion.networks))
    few = replace(champion, networks=champion.merged_networks[:count], adapter=None)
    trial = fit_deployed(panel, replace(evaluated, intervals=None), histories[:count], start)
    return contest(trial, few, evidence, time(start), time(end))


def chance_difference(differences: np.ndarray, chance: float = CHANCE) -> float:
    """The one-sided bound of Student's t for their mean, widened as far as each day resembles the last."""
    centred, days = differences - differences.mean(), len(differences)
    if not centred.any():
        return 0.0
    # An estimate from few days is low by about 1 / days, and mostly chance, so it leans on the usual figure.
    found = centred[1:] @ centred[:-1] / (centred @ centred) + 1 / days
    alike = np.average([found, USUAL_AUTOCORRELATION], weights=[days, WEIGHT_IN_DAYS]).clip(0, MOST_AUTOCORRELATION)
    variance = centred @ centred / (days - 1) / days * (1 + alike) / (1 - alike)
    return float(stdtrit(days - 1, 1 - chance) * variance**0.5)


def chance_difference_capped(differences: np.ndarray, chance: float = CHANCE) -> float:
    """The same, where a few very large days count for little more than others. Gains and losses are capped alike."""
    cap = TIMES_THE_MEDIAN * np.median(np.abs(differences))
    capped = differences.clip(-cap, cap)
    if capped.mean() * differences.mean() <= 0:
        return max(chance_difference(differences, chance), abs(float(differences.mean())))
    return chance_difference(capped, chance) * float(differences.mean() / capped.mean())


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
