"""Whether one model is better than another beyond noise, on rows that neither was fitted on."""

from dataclasses import dataclass, replace
from itertools import permutations

import pandas as pd

from tkcast.errors import InputError
from tkcast.models.fit import fit_deployed
from tkcast.models.fitted import FittedModel
from tkcast.significance import CHANCE, FEWEST_DAYS, chance_difference, chance_difference_capped
from tkcast.upkeep.daily_errors import by_day, daily_errors, is_several
from tkcast.upkeep.live_data import LiveData

# Refitting a whole ensemble for the trial would cost as much as the run's own refit.
TRIAL_MEMBERS = 2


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
    live: LiveData,
    start: pd.Timestamp,
    end: pd.Timestamp,
    looks: int = 1,
) -> Contest | None:
    """Compare two models from `start`, or from where either's rows ended, up to `end`. None if too little is scored.

    If the two are compared up to `looks` times as days come in, all those together may err only as often as one.
    """
    start = max(start, challenger.unseen_from, champion.unseen_from)
    if start >= end:
        return None
    new, old = (
        daily_errors(live, model, range(*map(model.preparation.grid.first_position_from, (start, end))), rival)
        for model, rival in permutations((challenger, champion))
    )
    return _judged(new, old, challenger, live, CHANCE / looks)


def validation_contest(challenger: FittedModel, champion: FittedModel, live: LiveData) -> Contest | None:
    """Compare two evaluated models on the challenger's validation part."""
    split, time = challenger.split, challenger.preparation.grid.time
    if split.own and split == champion.split and challenger.preparation.grid == champion.preparation.grid:
        new, old = (
            daily_errors(live, model, split.validation_part, rival)
            for model, rival in permutations((challenger, champion))
        )
        return _judged(new, old, challenger, live, CHANCE)
    return contest(challenger, champion, live, time(split.validation), time(split.test))


def _judged(
    new: pd.DataFrame, old: pd.DataFrame, challenger: FittedModel, live: LiveData, chance: float
) -> Contest | None:
    scaled = is_several(challenger)
    daily = by_day(old.assign(challenger=new["error"]).dropna(), scaled=scaled)
    if len(daily) < FEWEST_DAYS:
        return None
    gains = (daily["error"] - daily["challenger"]).to_numpy()
    errors = float(daily["challenger"].mean()), float(daily["error"].mean())
    if challenger.is_adapted:
        return Contest(len(daily), *errors, chance_difference(gains, chance), live.params.least_gain, scaled)
    # An adapter may be chasing last week's weather. A whole fit that also gains on a few hard days, such as holidays,
    # has learned something, and the size of those gains should not count against it as noise.
    return Contest(len(daily), *errors, chance_difference_capped(gains, chance), 0.0, scaled)


def held_back_contest(evaluated: FittedModel, champion: FittedModel, live: LiveData) -> Contest | None:
    """Compare the recipe, refitted without the latest rows, with the champion. A few members stand for the rest."""
    panel, end, cadence = live.recorded(evaluated), evaluated.split.end, live.cadence(evaluated)
    start, time = end - cadence.holdout, panel.grid.time
    if time(start) < champion.unseen_from or start < evaluated.split.test:
        return None
    count = min(TRIAL_MEMBERS, evaluated.contender.members, champion.contender.members)
    recipe, few = (
        replace(m, contender=m.contender.first_members(count), intervals=None) for m in (evaluated, champion)
    )
    trial = fit_deployed(panel, recipe, start)
    return contest(trial, few, live, time(start), time(end))


def why_unfit(model: FittedModel, wanted: FittedModel, live: LiveData) -> str | None:
    """Say why `model` cannot do the job that `wanted` does, if it cannot."""
    if changes := _task_changes(wanted, model):
        return f"forecasts something else (it differs in {', '.join(changes)})"
    try:
        live.recorded(model)
    except InputError as error:
        return f"cannot read today's data ({str(error).split('. ')[0]})"
    return None


def _task_changes(challenger: FittedModel, champion: FittedModel) -> list[str]:
    """List what two models forecast differently. If there is anything, their errors cannot be compared."""

    def task(model: FittedModel) -> dict[str, object]:
        columns, grid, window = model.preparation.columns, model.preparation.grid, model.params.window
        return {
            "targets": sorted(columns.target),
            "series column": columns.ids,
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
