import numpy as np
import pandas as pd
import pytest

from tests.support import tiny
from tests.upkeep.world import (
    DAYS,
    DRIFTING,
    FITTED_DAYS,
    SETTINGS,
    STEADY,
    error_of,
    loop_with,
    offer,
    seen,
    trained,
)
from tkcast import InputError
from tkcast.significance import chance_difference, chance_difference_capped
from tkcast.upkeep.gate import contest
from tkcast.upkeep.loop import Loop
from tkcast.upkeep.registry import MemoryRegistry

WEAK = {"model.skip": False, "decompose.profile": False, "train.steps": 1}


def actions(decisions):
    return [(decision.action, decision.kind) for decision in decisions]


def autocorrelated(random, shape):
    return pd.DataFrame(random.normal(size=(shape[1] + 20, shape[0]))).ewm(alpha=0.7).mean()[20:].to_numpy().T


NOISES = {
    "normal": lambda random, shape: random.normal(size=shape),
    "heavy tails": lambda random, shape: random.standard_t(2, shape),
    "two skewed errors": lambda random, shape: random.lognormal(size=shape) - random.lognormal(size=shape),
    "autocorrelation 0.3": autocorrelated,
}


@pytest.mark.parametrize("bound", [chance_difference, chance_difference_capped])
@pytest.mark.parametrize("days", [3, 7, 28])
@pytest.mark.parametrize("noise", NOISES)
def test_noise_wins_no_more_than_one_time_in_twenty(bound, days, noise):
    samples = NOISES[noise](np.random.default_rng(0), (3000, days))
    # The margin is two standard errors of the simulation.
    assert 0.003 < np.mean([sample.mean() > bound(sample) for sample in samples]) < 0.058


def test_a_shadows_three_looks_together_let_noise_win_no_more_often():
    samples = autocorrelated(np.random.default_rng(0), (3000, 21))
    wins = [[own[:n].mean() > chance_difference_capped(own[:n], 0.05 / 3) for n in (7, 14, 21)] for own in samples]
    assert np.any(wins, axis=1).mean() < 0.058


def test_a_real_gain_mostly_wins_and_a_windfall_beside_it_is_not_noise():
    samples = np.random.default_rng(0).normal(1.5, 1, (500, 7))
    assert np.mean([sample.mean() > chance_difference_capped(sample) for sample in samples]) > 0.8
    gains = np.array([1.2, 0.9, 90, 1.1, 0.8, 1.4, 1.0])
    assert chance_difference_capped(gains) < gains.mean() < chance_difference(gains)
    assert chance_difference_capped(-gains) < gains.mean()


def test_a_contest_uses_only_rows_that_neither_model_was_fitted_on(champion):
    later, start, end = trained(days=80).deployed, STEADY["time"][0], STEADY["time"][24 * 85]
    assert contest(later, champion.deployed, seen(STEADY, 85), start, end).days == 5
    assert contest(champion.deployed, later, seen(STEADY, 81), start, STEADY["time"][24 * 81]) is None


def test_on_unchanged_data_only_a_better_validation_error_is_promoted(champion):
    loop = loop_with(trained(**WEAK))
    decisions = [offer(loop, model, STEADY, FITTED_DAYS) for model in (champion, trained(**WEAK), trained())]
    assert [decision.action for decision in decisions] == ["promoted", "refused", "refused"]
    assert all(decision.reason.startswith("validation MAE") for decision in decisions)
    assert loop.consider(3, seen(STEADY, FITTED_DAYS)) is None


def test_a_champion_for_another_job_gives_way_and_comes_back(champion):
    loop = loop_with(champion)
    assert "horizon" in offer(loop, trained(**{"window.horizon": 6}), STEADY, FITTED_DAYS).reason
    assert loop.consider(1, seen(STEADY, FITTED_DAYS)).champion == 1


def test_a_retrained_model_is_judged_on_held_back_rows(champion):
    loop = loop_with(champion)
    assert offer(loop, trained(DRIFTING, 120, **WEAK), DRIFTING, 120).action == "refused"
    decision = offer(loop, trained(DRIFTING, 120), DRIFTING, 120)
    assert (decision.action, decision.figures["days"]) == ("promoted", 7)


def test_with_too_few_new_rows_a_challenger_shadows_until_a_week_is_scored():
    loop = loop_with(trained(**WEAK))
    assert offer(loop, trained(days=72), STEADY, 72).action == "shadowing"
    assert (loop.run(seen(STEADY, 78), due=True).decisions, loop.registry.champion) == ([], 1)
    assert actions(loop.run(seen(STEADY, 79), due=False).decisions) == [("promoted", "trained")]
    assert (loop.registry.champion, loop.registry.shadow) == (2, None)


def test_drift_brings_an_adapter_early_and_a_second_pass_does_nothing(champion):
    loop = loop_with(champion)
    assert loop.run(seen(STEADY, 90), due=False).idle == "there is no drift"
    assert actions(loop.run(seen(DRIFTING, 90), due=False).decisions) == [("promoted", "adapted")]
    assert loop.registry.load(2).deployed.unseen_from == DRIFTING["time"][24 * 90]
    assert loop.run(seen(DRIFTING, 90), due=True).decisions == []


def test_without_drift_no_adapter_is_promoted(champion):
    loop = loop_with(champion)
    for day in range(FITTED_DAYS + 7, DAYS, 7):
        loop.run(seen(STEADY, day), due=True)
    assert {decision.action for decision in loop.registry.decisions[1:]} == {"shadowing", "refused"}


def test_a_champion_that_does_clearly_worse_live_is_rolled_back(champion):
    loop = loop_with(champion)
    refusal = offer(loop, trained(**WEAK), STEADY, FITTED_DAYS)
    loop.registry.apply(refusal.model_copy(update={"action": "promoted", "champion": 2}))
    assert loop.run(seen(STEADY, FITTED_DAYS + 2), due=False).decisions == []
    decision = loop.run(seen(STEADY, FITTED_DAYS + 7), due=False).decisions[0]
    assert (decision.action, decision.version, decision.champion) == ("rolled back", 2, 1)


def test_rollback_goes_back_one_champion_at_a_time_and_is_not_undone_by_a_rerun(champion):
    loop = loop_with(trained(**WEAK))
    offer(loop, champion, STEADY, FITTED_DAYS)
    loop.run(seen(DRIFTING, 90), due=True)
    assert loop.rollback(seen(DRIFTING, 100)).champion == 2
    assert "since the rollback" in loop.run(seen(DRIFTING, 106), due=True).idle
    assert loop.rollback(None).champion == 1
    assert loop.consider(2, seen(STEADY, FITTED_DAYS)) is None
    with pytest.raises(InputError, match="none to go back to"):
        loop.rollback(None)


GARBAGE = {
    "noise in range": lambda random, y: random.uniform(y.min(), y.max(), len(y)),
    "shuffled": lambda random, y: random.permutation(y),
    "stuck": lambda random, y: y[0],
    "zeros": lambda random, y: 0.0,
    "sentinel": lambda random, y: -9999.0,
    "another unit": lambda random, y: 1000 * y,
    "wandering": lambda random, y: 100 + 3 * random.normal(size=len(y)).cumsum(),
    "backwards": lambda random, y: y[::-1],
}


@pytest.mark.parametrize("kind", GARBAGE)
@pytest.mark.parametrize("first_hour", [24 * 84, 24 * 87 + 9])
def test_a_week_of_garbage_never_yields_a_worse_champion(champion, kind, first_hour):
    rows, week = STEADY.copy(), slice(first_hour, first_hour + 167)
    rows.loc[week, "y"] = GARBAGE[kind](np.random.default_rng(0), rows.loc[week, "y"].to_numpy())
    loop = loop_with(champion)
    for day in range(77, 120):
        if day % 7 == 0 or 84 < day < 100:
            loop.run(seen(rows, day), due=day % 7 == 0)
        if day == 96:
            offer(loop, trained(rows, day), rows, day)
    for version in {decision.champion for decision in loop.registry.decisions}:
        assert error_of(loop.registry.load(version), STEADY, 120, DAYS) < 1.02 * error_of(champion, STEADY, 120, DAYS)


def test_many_series_are_judged_together_each_in_its_own_units():
    def sites(rows):
        return pd.concat([rows.assign(site="small"), STEADY[: len(rows)].assign(site="large", y=1e4 * STEADY["y"])])

    forecaster = tiny(series="site", settings=SETTINGS).fit(sites(STEADY[: 24 * FITTED_DAYS]))
    rows = pd.concat([sites(DRIFTING[: 24 * 95]), DRIFTING[24 * 75 : 24 * 95].assign(site="new")])
    live, loop = seen(rows, 10_000), Loop(MemoryRegistry())
    loop.consider(loop.registry.add(forecaster, None), live)
    outcome = loop.run(live, due=False)
    assert actions(outcome.decisions) == [("promoted", "adapted")]
    assert "scaled MAE" in outcome.describe()


def test_a_site_that_closes_on_sundays_still_adapts():
    steady, drifting = (rows.assign(y=rows["y"] * (rows["time"].dt.day_of_week < 6)) for rows in (STEADY, DRIFTING))
    live, loop = seen(drifting, 91), loop_with(trained(steady))
    assert not np.isnan(live.trusted(loop.registry.load(1).deployed).targets).any()
    assert loop.run(live, due=True).decisions[0].figures["days"] == 7


def test_on_weekly_rows_a_shadow_outlasts_monthly_retrains_until_it_is_judged():
    weeks = np.arange(200)
    y = 100 + 20 * np.sin(weeks * np.pi / 2) + np.random.default_rng(0).normal(size=200)
    rows = pd.DataFrame({"time": pd.date_range("2020-01-06", periods=200, freq="7D"), "y": y})
    settings = {"window.horizon": 13, "window.lookback": 26}
    loop, first = Loop(MemoryRegistry()), tiny(settings=settings | WEAK).fit(rows[:110])
    loop.consider(loop.registry.add(first, None), seen(rows[:110], 99))
    offers = [offer(loop, tiny(settings=settings).fit(rows[:end]), rows[:end], 99) for end in (114, 118, 122)]
    assert [(decision.action, decision.shadow) for decision in offers] == [("shadowing", 2), *[("refused", 2)] * 2]
    decision = loop.run(seen(rows[:140], 99), due=False).decisions[0]
    assert (decision.version, decision.figures["days"]) == (2, 26)
