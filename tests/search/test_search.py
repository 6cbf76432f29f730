import numpy as np
import optuna
import pytest
from optuna.trial import TrialState

from tests.support import hourly_load, prepared, tiny, tiny_params
from tkcast.config.loading import changed
from tkcast.data.series.split import training_rows
from tkcast.models.recipe import resolve
from tkcast.models.timetk.training.workers import run_jobs
from tkcast.search import staged as search_module
from tkcast.search.folds import gather_folds
from tkcast.search.staged import search
from tkcast.search.studies import Studies

PARAMS = tiny_params(
    {"data.known": "temperature", "tune.enabled": True, "tune.trials": 4, "tune.steps": 40, "train.checks": 5}
    | {"tune.patience": 4}
)


class Killed(Exception):
    pass


def stored(folder):
    return Studies(f"sqlite:///{folder}/optuna.db", "key")


def trials_in(studies):
    names = optuna.get_all_study_names(studies.url)
    return [trial for name in names for trial in optuna.load_study(study_name=name, storage=studies.url).trials]


def searched(monkeypatch, studies, killed_after=None):
    """The result, and the settings of each network that was trained for it."""
    trained = []

    def watched(examples, jobs):
        for outcome in run_jobs(examples, jobs):
            if len(trained) == killed_after:
                raise Killed
            trained.append(jobs[outcome[0]].params)
            yield outcome

    monkeypatch.setattr(search_module, "run_jobs", watched)
    try:
        return search(*prepared(hourly_load(), PARAMS), PARAMS, studies=studies), trained
    except Killed:
        return None, trained


@pytest.fixture(scope="module")
def whole():
    with pytest.MonkeyPatch.context() as monkeypatch:
        return searched(monkeypatch, None)


def test_stages_run_in_order_and_each_starts_from_the_last_winner(whole):
    rate, offsets, kan, last = whole[0].stages
    assert [list(stage.winner.settings) for stage in (rate, offsets, kan, last)] == [
        ["train.learning_rate", "train.warmup"],
        ["model.offsets"],
        ["model.kan_grid", "train.kan_smoothness", "train.kan_rate"],
        ["decompose.profile", "train.frequency_loss"],
    ]
    assert rate.trials[0].settings["train.learning_rate"] == PARAMS.train.learning_rate
    assert (offsets.trials[0].error, kan.trials[0].error) == (rate.winner.error, offsets.winner.error)
    assert last.winner.error <= kan.winner.error <= offsets.winner.error <= rate.winner.error <= rate.trials[0].error


def test_later_stages_hold_earlier_winners_fixed_and_repeat_nothing(whole):
    result, trained = whole
    assert len(trained) == len({params.model_dump_json() for params in trained}) == 15
    assert {p.train.learning_rate for p in trained[4:]} == {result.winners["train.learning_rate"]}
    assert all(p.model.offsets == result.winners["model.offsets"] for p in trained[8:])


def test_poor_trials_are_pruned_and_never_win(whole):
    pruned = [(stage, trial) for stage in whole[0].stages for trial in stage.trials if trial.history.pruned]
    assert pruned
    assert all(trial.history.checks[-1].step < 40 and trial.error > stage.winner.error for stage, trial in pruned)


def test_a_stage_that_gains_nothing_beyond_noise_ends_after_one_batch_and_changes_nothing():
    rows, params = hourly_load(), changed(PARAMS, {"tune.patience": 1, "tune.steps": 10})
    result = search(*prepared(rows.assign(y=rows["wind"]), params), params)
    assert [(len(stage.trials), stage.winner.number) for stage in result.stages] == [(2, 0), (3, 0), (3, 0), (3, 0)]
    assert any(trial.error < stage.winner.error for stage in result.stages for trial in stage.trials)


def test_a_profile_that_no_longer_holds_is_searched_away_in_both_models():
    rows = hourly_load()
    flat = rows["y"] - 20 * np.sin(2 * np.pi * rows.index / 24) * (rows.index >= 800)
    forecaster = tiny(settings={"tune.enabled": True, "tune.trials": 2, "tune.steps": 20}).fit(rows.assign(y=flat))
    assert forecaster.tuned["decompose.profile"] is False
    assert not any(m.preparation.decomposition.profile.any() for m in (forecaster.evaluated, forecaster.deployed))


def test_a_killed_search_resumes_without_repeating_a_trial(whole, monkeypatch, tmp_path):
    studies = stored(tmp_path)
    _, before = searched(monkeypatch, studies, killed_after=5)
    assert [trial.state for trial in trials_in(studies)].count(TrialState.RUNNING) == 1
    result, after = searched(monkeypatch, studies)
    assert (result, before + after) == whole
    assert searched(monkeypatch, studies) == (result, [])
    expected = [trial for stage in result.stages for trial in stage.trials]
    assert sorted((own.value, own.state.name, len(own.intermediate_values)) for own in trials_in(studies)) == sorted(
        (own.error, "PRUNED" if own.history.pruned else "COMPLETE", len(own.history.checks)) for own in expected
    )


def test_a_short_validation_part_is_searched_on_folds_that_each_train_on_earlier_rows():
    data = prepared(hourly_load(300), PARAMS)
    folds = [fold.examples for fold in gather_folds(*data, resolve(PARAMS, training_rows(data[0], 210)))]
    validated = [fold.windows.panel.positions[fold.validation[0]].min() + 1 for fold in folds]
    assert validated == [210, 180, 150]
    assert [fold.windows.panel.positions[fold.training].max() + 13 for fold in folds] == validated
    assert len({fold.windows.scaler.centre.item() for fold in folds}) == 3
    assert len(search(*data, changed(PARAMS, {"tune.trials": 2, "tune.steps": 4})).stages) == 4


@pytest.mark.parametrize(
    ("preset", "second", "third"),
    [
        ("timetk-head", ["model.offsets"], "KAN"),
        ("timetk-ffn", ["model.shifts", "model.shift_step"], "KAN"),
        ("emaformer", ["model.ema_alphas"], "regularisation"),
    ],
)
def test_each_preset_searches_the_parts_that_it_has(preset, second, third):
    params = tiny_params({"model.preset": preset, "tune.enabled": True, "tune.trials": 1, "tune.steps": 2})
    stages = search(*prepared(hourly_load(), params), params).stages
    assert (list(stages[1].winner.settings), stages[2].name) == (second, third)
    assert stages[1].trials[0].settings != stages[1].trials[1].settings


def test_the_look_back_that_reaches_a_cycle_is_chosen():
    rows = hourly_load().assign(y=np.resize(np.random.default_rng(0).normal(size=70), 1200))
    params = tiny_params({"tune.enabled": True, "tune.trials": 1, "tune.steps": 2, "tune.lookbacks": [24, 96, 5000]})
    result = search(*prepared(rows, params), params)
    assert [trial.settings["window.lookback"] for trial in result.stages[0].trials] == [48, 24, 96]
    fitted = tiny(settings=params.flat()).fit(rows).evaluated.params
    assert (fitted.window.lookback, fitted.model.patch) == (96, 24)


def test_too_few_validation_windows_skip_the_search():
    result = search(*prepared(hourly_load(130), PARAMS), PARAMS)
    assert "validation windows" in result.skipped
    assert result.winners == {}


def test_more_trials_on_old_studies_give_what_a_fresh_search_gives(tmp_path):
    # From so low a rate, any higher one wins, and more trials find one.
    few = changed(
        PARAMS, {"seed": 1, "tune.steps": 6, "tune.trials": 2, "train.checks": 1, "train.learning_rate": 4e-3}
    )
    more, data = changed(few, {"tune.trials": 6}), prepared(hourly_load(), few)
    before, after = (search(*data, params, studies=stored(tmp_path)) for params in (few, more))
    assert before.stages[0].winner != after.stages[0].winner
    assert after == search(*data, more)
