"""Feeding a workspace, and submitting from it on a simulated clock."""

import os

from tests.forecasting.world import ROWS, local, weather
from tkcast.config.loading import load_params
from tkcast.forecasting.request import parse_day
from tkcast_pipelines.production.submitting import submit

METERS_END = local("2024-10-25 10:00")


def drop(site, name, rows):
    rows.to_csv(site.inbox / name, index=False)
    os.utime(site.inbox / name, (0, 0))


def usual_feeds(site, *, meters=True, morning=True):
    if meters:
        drop(site, "meters.csv", ROWS[ROWS["time"].between("2024-10-23", METERS_END, "left")][["time", "y"]])
    if morning:
        drop(site, "weather.csv", weather(local("2024-10-26 06:00")))


def submitted(site, time="09:45", **settings):
    params = load_params(site.params, {f"submit.{key}": value for key, value in settings.items()})
    return submit(site, params, parse_day("tomorrow", params, local(f"2024-10-26 {time}")))
