"""A backtest gives, at each origin, what the one forecast function gives from the rows up to then."""

import numpy as np
import pandas as pd
import pytest

from tests.support import drifting_load, tiny
from tkcast.forecasting.correction import SAMPLED_PAIRS

FITTED_DAYS, DAYS = 60, 90
ROWS = drifting_load(DAYS, changed_from=FITTED_DAYS)
FAULTY = ROWS.assign(y=ROWS["y"].mask(ROWS.index % 211 == 0, -9999).mask(ROWS.index // 30 == 60, 101.0))
MANY = pd.concat(ROWS.assign(site=str(n), y=ROWS["y"] + n) for n in range(SAMPLED_PAIRS + 1))
PLAIN = {"window.horizon": 24, "intervals.track": False, "ensemble.contenders": "linear"}


@pytest.mark.parametrize(("rows", "stride"), [(ROWS, 7), (FAULTY, 24), (MANY, 48)], ids=["shifted", "faulty", "many"])
def test_each_origin_of_a_backtest_is_corrected_as_a_live_forecast_is(rows, stride):
    series = "site" if "site" in rows else None
    forecaster = tiny(series=series, settings=PLAIN).fit(rows[rows.index < 24 * FITTED_DAYS])
    table, live = forecaster.backtest(rows, stride), forecaster.deploying(forecaster.evaluated)
    origins = table["origin"].unique()
    for origin in origins[np.linspace(0, len(origins) - 1, 6).astype(int)]:
        issued = live.predict(rows[rows["time"] <= origin])
        replayed = table[table["origin"] == origin].drop(columns="actual").reset_index(drop=True)
        pd.testing.assert_frame_equal(replayed, issued, rtol=1e-5)

    errors = [
        (own["forecast"] - own["actual"])[own["origin"] > origins[-8]].abs().mean()
        for own in (table, forecaster.backtest(rows, stride, correct=False))
    ]
    assert errors[0] < 0.7 * errors[1]


def test_a_later_revision_does_not_reach_back_into_the_correction():
    forecaster = tiny(settings=PLAIN | {"data.issued": "issued"}).fit(ROWS[: 24 * FITTED_DAYS])
    first = ROWS[-24 * 12 : -24 * 6].assign(issued=lambda rows: rows["time"])
    revised = first.assign(y=first["y"] + 15, issued=ROWS["time"].max())
    before, after = (
        forecaster.backtest(pd.concat([ROWS.drop(first.index), *parts]), 24) for parts in ([first], [first, revised])
    )
    pd.testing.assert_series_equal(before["forecast"], after["forecast"])
    assert not before["actual"].equals(after["actual"])


def is_corrected(forecaster, rows, **options):
    plain, corrected = (forecaster.predict(rows, correct=correct, **options) for correct in (False, True))
    return (corrected["forecast"] != plain["forecast"]).groupby(corrected["series"]).all()


def test_series_that_have_ended_or_are_new_do_not_keep_the_others_from_being_corrected():
    forecaster = tiny(series="site", settings=PLAIN).fit(MANY[MANY.index < 24 * FITTED_DAYS])
    ended = MANY[MANY.index < 24 * FITTED_DAYS]
    corrected = is_corrected(forecaster, pd.concat([ended, MANY.assign(site="new " + MANY["site"])]))
    assert corrected.filter(like="new").tolist() == [True] * (SAMPLED_PAIRS + 1)


def test_rolled_steps_are_corrected_too_and_closed_hours_stay_at_zero():
    rows = ROWS.assign(y=ROWS["y"].where(ROWS["time"].dt.hour >= 6, 0))
    forecaster = tiny(settings=PLAIN).fit(rows[: 24 * FITTED_DAYS])
    plain, corrected = (forecaster.predict(rows[:-48], horizon=48, correct=own)["forecast"] for own in (False, True))
    errors = [(own - rows["y"][-48:].to_numpy())[24:].abs().mean() for own in (plain, corrected)]
    assert errors[1] < 0.7 * errors[0]
    assert set(corrected[plain == 0]) == {0}
