import numpy as np
import pandas as pd
import pytest

from tests.forecasting.world import ARCHIVE, ROWS, SETTINGS, WITH_ARCHIVE, local, weather
from tests.support import inspected
from tkcast import InputError
from tkcast.config.loading import make_params
from tkcast.config.params import DataParams
from tkcast.data.batches.checks import checked_batch, with_batches
from tkcast.data.series.merge import Arrival
from tkcast.upkeep.replay import replay

COLUMNS = DataParams(target="y", known="temperature", timezone="Europe/Berlin")
DEADLINE = local("2024-10-26 10:00")
BANDS = ["forecast", "q0.1", "q0.9"]


def merged(history, *feeds, columns=COLUMNS):
    batches = []
    for arrived, rows in feeds:
        batches.append(checked_batch(history, rows, columns, plausible=True, arrived=arrived).rows)
    return with_batches(history, batches, columns, [Arrival(arrived, on_schedule=True) for arrived, _ in feeds])


def test_feeds_merge_by_time_and_column_whatever_their_time_column_or_rate():
    history, later = ROWS[:1000], ROWS[1000:1048]
    coarse = later[::3].rename(columns={"time": "Valid"})[["Valid", "temperature"]]
    feeds = [
        (later["time"].iloc[0], coarse),
        (later["time"].iloc[-1], later[:24][["time", "y"]].assign(temperature=np.nan)),
    ]
    panel = inspected(merged(history, *feeds), {"data.known": "temperature"}).panel
    assert panel.values["y"].dropna().tolist() == ROWS["y"][:1024].tolist()
    assert panel.values["temperature"][1000::3].tolist() == coarse["temperature"].tolist()


def test_weather_without_a_series_column_is_for_every_series():
    history = pd.concat([ROWS[:1000].assign(site=name) for name in "ab"])
    rows = merged(
        history,
        (ROWS["time"][999], ROWS[1000:1024].drop(columns="y")),
        columns=COLUMNS.model_copy(update={"series": "site"}),
    )
    assert inspected(rows, {"data.known": "temperature", "data.series": "site"}).facts["future_rows"] == 48


def test_the_latest_issue_wins_whenever_it_was_ingested_and_an_observation_beats_them_all():
    old, new = weather(local("2024-10-20 06:00")), weather(local("2024-10-20 18:00"))
    history, now = ROWS[ROWS["time"] < "2024-10-21"], pd.Timestamp.now("UTC")
    rows = merged(history, (now, new), (now, old), columns=COLUMNS.model_copy(update={"issued": "issued"}))
    table = inspected(rows, {"data.known": "temperature"}).cleaned_table()
    assert table["temperature"].tolist() == [*history["temperature"], *new["temperature"][6:]]


def test_an_archive_that_is_not_named_as_one_is_refused():
    with pytest.raises(InputError, match="add --issued issued"):
        inspected(ARCHIVE.rename(columns={"temperature": "y"}))


def test_a_backtest_is_of_whole_days_from_the_version_at_each_deadline(daily):
    table, observed = daily.backtest(WITH_ARCHIVE), daily.backtest(ROWS)
    assert table["time"].tolist() == ROWS["time"][ROWS["time"] >= "2024-10-12"].tolist()
    assert set(table["origin"].dt.strftime("%H:%M")) == {"09:00"}
    assert (set(table["covariates"]), set(observed["covariates"])) == ({"as issued"}, {"observed"})
    morning = weather(local("2024-10-26 06:00")).set_index("time")["temperature"]
    known = ARCHIVE[ARCHIVE["issued"] <= DEADLINE].groupby("time")["temperature"].last()
    known = known[known.index > DEADLINE]
    assert known[morning.index[5:]].equals(morning[5:])
    then = daily.backtest(ROWS.assign(temperature=ROWS["time"].map(known).fillna(ROWS["temperature"])))
    day = table["time"].dt.date == pd.Timestamp("2024-10-27").date()
    assert day.sum() == 25
    np.testing.assert_allclose(table["forecast"][day], then["forecast"][day], rtol=1e-5)
    assert not np.allclose(table["forecast"][day], observed["forecast"][day], rtol=1e-3)
    scores = daily.score(WITH_ARCHIVE)
    assert (scores.as_issued, scores.metrics["test"]["model"]["observed_covariates"]) == ({"temperature": 1}, 0)


def test_changing_whatever_came_after_a_deadline_leaves_that_replayed_forecast_identical():
    def played(change):
        history, feeds = ROWS[ROWS["time"] < "2024-10-20"], []
        for day in pd.date_range("2024-10-20", "2024-10-30", tz=DEADLINE.tz):
            meters = ROWS[ROWS["time"].dt.date == day.date()]
            versions = [
                (day + pd.Timedelta(hours=h), weather(day + pd.Timedelta(hours=h)).drop(columns="issued"))
                for h in (6, 18)
            ]
            # One day's meters come two days late, and each is revised on the third.
            came = [(day + pd.Timedelta(days=3 if day.day == 24 else 1, hours=8), meters)]
            came += [(day + pd.Timedelta(days=3, hours=12), meters[["time", "y"]].assign(y=meters["y"] + 1))]
            feeds += [(at, change(rows) if at > DEADLINE else rows) for at, rows in versions + came]
        feeds.sort(key=lambda feed: feed[0])
        rows = with_batches(history, [rows for _, rows in feeds], COLUMNS, [Arrival(at, True) for at, _ in feeds])
        params = make_params(SETTINGS | {"train.steps": 20, "adapt.correct": True})
        return replay(rows, params, pd.Timestamp("2024-10-22"), ["default"])[0].table

    first = played(lambda rows: rows)
    second = played(lambda rows: rows.assign(**{name: 1.5 * rows[name] + 3 for name in rows.columns.drop("time")}))
    early = first["time"] < local("2024-10-28")
    assert first["time"].tolist() == ROWS["time"][ROWS["time"].between("2024-10-22", "2024-10-30 23:00")].tolist()
    assert first[early][BANDS].equals(second[early][BANDS])
    assert (first["forecast"] != second["forecast"])[~early].all()
    assert set(first["fallback"][first["time"].dt.day == 26]) == {"late data"}


def test_old_rows_ingested_today_are_history_and_not_late(daily):
    now = pd.Timestamp.now("UTC")
    assert daily.backtest(merged(ROWS[:1500], (now, ROWS[1500:]))).equals(daily.backtest(ROWS))


def test_a_newer_coarser_version_replaces_every_step_and_a_hidden_archive_is_refused():
    history, ahead = ROWS[:1000], ROWS[1000:1025][["time"]]
    at = ROWS["time"][990]
    rows = merged(
        history, (at, ahead.assign(temperature=10.0)), (ROWS["time"][995], ahead[::3].assign(temperature=15.0))
    )
    assert set(inspected(rows, {"data.known": "temperature"}).panel.values["temperature"][1000:]) == {15}
    with pytest.raises(InputError, match="--issued"):
        merged(history, (at, pd.concat([ahead.assign(temperature=t) for t in (10.0, 14.0)])))


def test_weather_leaves_sums_alone_and_a_revised_reading_changes_only_its_part_of_a_step():
    columns = COLUMNS.model_copy(update={"freq": "D", "aggregate": "sum"})
    sales = pd.DataFrame({"time": pd.date_range("2024-01-01", periods=40).repeat(3), "y": [10.0, 20, 30] * 40})
    feed = (local("2024-02-10"), sales[::3][["time"]].assign(temperature=5.0))
    rows = merged(sales.assign(temperature=np.nan).drop(index=[30, 31, 32]), feed, columns=columns)
    assert inspected(rows, {"data": columns.model_dump()}).panel.targets[9:12, 0].tolist() == [60, 0, 60]
    revised = local("2024-09-01")
    rows = merged(ROWS[:240].assign(y=1.0), (revised, ROWS[30:31].assign(y=5.0)), columns=columns)
    panel = inspected(rows, {"data": columns.model_dump()}).panel
    known = [panel.known_at(np.full(10, revised.value // 1000 + shift)).targets[1, 0] for shift in (-1, 0)]
    assert known == [24, 28]


def test_a_revision_wins_even_if_the_datas_clock_is_ahead_of_the_machines():
    history = ROWS[:1000].assign(
        time=pd.date_range(end=pd.Timestamp.now().floor("h") + pd.Timedelta(hours=12), periods=1000, freq="h")
    )
    columns, revised = COLUMNS.model_copy(update={"timezone": None}), history[-30:].assign(y=100.0, temperature=15.0)
    rows = with_batches(history, [revised], columns, [Arrival(pd.Timestamp.now("UTC"), False)])
    assert inspected(rows, {"data.known": "temperature"}).panel.values[-30:].drop_duplicates().to_numpy().tolist() == [
        [100, 15]
    ]


def test_issue_times_follow_the_files_clock_and_a_column_named_utc_is():
    version = weather(local("2024-10-20 06:00"))
    in_utc = {name: version[name].dt.tz_convert("UTC") for name in ("time", "issued")}
    zoned = version.assign(time=in_utc["time"], issued=in_utc["issued"].dt.tz_localize(None))
    named = zoned.assign(time=in_utc["time"].dt.tz_localize(None)).rename(columns={"time": "valid (UTC)"})
    for feed in (zoned, named):
        rows = checked_batch(ROWS[:1400], feed, COLUMNS, plausible=False, issued="issued").rows
        assert (rows["time"].min(), set(rows["<issued>"])) == (version["time"].min(), {local("2024-10-20 06:00")})


def test_a_revision_after_every_deadline_moves_no_band_of_a_backtest(daily):
    revised = merged(ROWS, (local("2024-11-20"), ROWS[1300:1500].assign(y=ROWS["y"] + 30)))
    np.testing.assert_allclose(daily.backtest(revised)[BANDS], daily.backtest(ROWS)[BANDS], rtol=1e-5)
