"""A model fitted on the first days of generated load, and a loop around it."""

from tests.support import drifting_load, tiny
from tkcast.config.params import AdaptParams
from tkcast.upkeep.daily_errors import daily_errors
from tkcast.upkeep.live_data import LiveData
from tkcast.upkeep.loop import Loop
from tkcast.upkeep.registry import MemoryRegistry

FITTED_DAYS, DAYS = 70, 140
STEADY, DRIFTING = drifting_load(DAYS), drifting_load(DAYS, changed_from=FITTED_DAYS)
SETTINGS = {"window.horizon": 24, "train.steps": 100}


def trained(rows=STEADY, days=FITTED_DAYS, **settings):
    return tiny(settings=SETTINGS | settings).fit(rows[: 24 * days])


def seen(rows, days):
    return LiveData(lambda: rows[: 24 * days], AdaptParams())


def loop_with(forecaster):
    loop = Loop(MemoryRegistry())
    offer(loop, forecaster, STEADY, FITTED_DAYS)
    return loop


def offer(loop, forecaster, rows, days):
    return loop.consider(loop.registry.add(forecaster, None), seen(rows, days))


def error_of(forecaster, rows, first_day, last_day):
    return daily_errors(seen(rows, last_day), forecaster.deployed, range(24 * first_day, 24 * last_day))["error"].mean()
