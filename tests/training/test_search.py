import pytest

from tests.support import hourly_load, prepared, tiny_params
from tkcast.config.loading import changed
from tkcast.training import search as search_module
from tkcast.training.search import search
from tkcast.training.workers import run_jobs

PARAMS = tiny_params(
    {"data.known": "temperature", "tune.enabled": True, "tune.trials": 4, "tune.steps": 40, "train.checks": 5}
)


class Killed(Exception):
    pass


def searched(monkeypatch, journal, killed_after=None):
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
        return search(*prepared(hourly_load(), PARAMS), PARAMS, journal), trained
    except Killed:
        return None, trained


@pytest.fixture(scope="module")
def whole():
    with pytest.MonkeyPatch.context() as monkeypatch:
        return searched(monkeypatch, None)


def test_stages_run_in_order_and_each_starts_from_the_last_winner(whole):
    rate, offsets, kan = whole[0].stages
    assert [list(stage.winner.settings) for stage in (rate, offsets, kan)] == [
        ["train.learning_rate", "train.warmup"],
        ["model.offsets"],
        ["model.kan_grid", "train.kan_smoothness", "train.kan_rate"],
    ]
    assert rate.trials[0].settings["train.learning_rate"] == PARAMS.train.learning_rate
    assert (offsets.trials[0].error, kan.trials[0].error) == (rate.winner.error, offsets.winner.error)
    assert kan.winner.error <= offsets.winner.error <= rate.winner.error <= rate.trials[0].error


def test_later_stages_hold_earlier_winners_fixed_and_repeat_nothing(whole):
    result, trained = whole
    assert len(trained) == len({params.model_dump_json() for params in trained}) == 12
    assert {p.train.learning_rate for p in trained[4:]} == {result.winners["train.learning_rate"]}
    assert all(p.model.offsets == result.winners["model.offsets"] for p in trained[8:])


def test_poor_trials_are_pruned_and_never_win(whole):
    pruned = [(stage, trial) for stage in whole[0].stages for trial in stage.trials if trial.history.pruned]
    assert pruned
    assert all(trial.history.checks[-1].step < 40 and trial.error > stage.winner.error for stage, trial in pruned)


def test_a_killed_search_resumes_without_repeating_a_trial(whole, monkeypatch, tmp_path):
    journal = tmp_path / "search.journal"
    _, before = searched(monkeypatch, journal, killed_after=5)
    with journal.open("a") as file:
        file.write('{"op_code":4,"worker')
    result, after = searched(monkeypatch, journal)
    assert (result, before + after) == whole
    assert searched(monkeypatch, journal) == (result, [])


def test_too_few_validation_windows_skip_the_search():
    result = search(*prepared(hourly_load(300), PARAMS), PARAMS)
    assert "validation windows" in result.skipped
    assert result.winners == {}


def test_more_trials_on_an_old_journal_give_what_a_fresh_search_gives(tmp_path):
    few = changed(PARAMS, {"seed": 1, "tune.steps": 12, "tune.trials": 2, "train.checks": 2})
    more, data = changed(few, {"tune.trials": 4}), prepared(hourly_load(), few)
    before, after = (search(*data, params, tmp_path / "journal") for params in (few, more))
    assert before.stages[0].winner != after.stages[0].winner
    assert after == search(*data, more)
