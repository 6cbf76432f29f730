import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import SHARED_DATA, hourly_load, inspected, needs_shared_data, repairs_of
from tkcast import InputError
from tkcast.config.params import DataParams
from tkcast.data.batches.checks import checked_batch, with_batches
from tkcast.data.reading.files import read_file

COLUMNS = DataParams(target=["y"], known=["temperature"])
ROWS = hourly_load()
OLD, NEW = ROWS[:1000], ROWS[1000:]


def checked(batch, history=OLD, columns=COLUMNS, plausible=True):
    return checked_batch(history, batch, columns, plausible=plausible)


cells = st.dictionaries(st.integers(0, 15), st.sampled_from([1.0, 2.0, 3.0, np.nan]), min_size=1)


@given(st.lists(cells, min_size=2, max_size=5))
def test_the_latest_value_wins_and_a_blank_erases_nothing(layers):
    frames = [pd.DataFrame({"time": ROWS["time"][list(layer)], "y": list(layer.values())}) for layer in layers]
    expected = pd.concat(frames).groupby("time")["y"].last()
    merged = with_batches(frames[0], frames[1:], DataParams(target=["y"], time=["time"]))
    pd.testing.assert_series_equal(merged.set_index("time")["y"].sort_index(), expected)


def test_new_and_revised_values_are_counted_and_unchanged_rows_are_not_kept():
    batch = ROWS[990:1010].assign(y=ROWS["y"] + ROWS.index.isin([991, 995]))
    found = checked(batch)
    assert (found.changes.new_rows, found.changes.revised_values, len(found.rows)) == (10, 2, 12)
    merged = with_batches(OLD, [found.rows], COLUMNS)
    assert inspected(merged).facts["duplicates"] == 0
    assert merged.set_index("time")["y"][batch["time"]].tolist() == batch["y"].tolist()
    assert merged["wind"].notna().all()


def test_a_batch_saved_another_way_gives_the_same_rows(tmp_path):
    OLD.to_csv(tmp_path / "old.csv", index=False)
    saved = NEW.iloc[::-1, ::-1].rename(columns=str.upper)
    saved.to_csv(tmp_path / "new.csv", index=False, sep=";", decimal=",", date_format="%d.%m.%Y %H:%M")
    history, columns = read_file(tmp_path / "old.csv"), COLUMNS.model_copy(update={"decimal": "."})
    merged = with_batches(history, [checked(read_file(tmp_path / "new.csv"), history, columns).rows], columns)
    assert merged.sort_values("time")[["y", "temperature"]].to_numpy().tolist() == ROWS.iloc[:, 1:3].to_numpy().tolist()


def test_a_date_and_an_hour_column_and_zones_survive_a_merge():
    parts = ROWS.assign(date=ROWS["time"].dt.date.astype(str), hour=ROWS["time"].dt.hour).drop(columns="time")
    columns = COLUMNS.model_copy(update={"time": ["date", "hour"]})
    merged = with_batches(parts[:1000], [checked(parts[1000:], parts[:1000], columns).rows], columns)
    assert inspected(merged, {"data.time": "date,hour"}).cleaned_table()["time"].equals(ROWS["time"])
    zoned = NEW.assign(time=NEW["time"].dt.tz_localize("Asia/Tokyo").dt.tz_convert("UTC"))
    found = checked(zoned, columns=COLUMNS.model_copy(update={"timezone": "Asia/Tokyo"}))
    assert found.rows["time"].dt.tz_localize(None).tolist() == NEW["time"].tolist()


@pytest.mark.parametrize(
    ("batch", "message"),
    [
        (NEW.assign(y=NEW["y"] * 1000), "'y' is .* times its usual size"),
        (NEW[:1].assign(y=NEW["y"] / 1000), "unit had changed"),
        (NEW.assign(y=NEW["y"] * np.where(NEW.index > 1100, 10, 1)), "unit had changed"),
        (OLD[-48:].assign(y=OLD["y"] * 100), "unit had changed"),
        (NEW.assign(temperature=NEW["temperature"] * 1.8 + 32), "Fahrenheit"),
        (NEW[["time", "wind"]], "has none of the columns"),
        (NEW.assign(y="n/a?"), "not a number"),
        (NEW.assign(y=np.inf), "finite"),
        (NEW.assign(y=np.nan, temperature=np.nan), "no values"),
        (NEW[:24].assign(time=NEW["time"] + pd.DateOffset(years=1)), "long after"),
        (NEW[::4], "04:00:00 apart"),
        (NEW.assign(time=NEW["time"].mask(NEW.index == 1050, pd.Timestamp("2025-02-13"))), "2025-02-13"),
        (NEW.assign(time=NEW["time"].dt.tz_localize("UTC")), "time zone"),
    ],
)
def test_a_bad_batch_is_refused_with_its_reason(batch, message):
    with pytest.raises(InputError, match=message):
        checked(batch)


@pytest.mark.parametrize(
    "factor", [0.4, 0.75, 1.2, 2.5, np.where(NEW.index == 1050, 1e4, 1), np.geomspace(1, 0.05, len(NEW))]
)
def test_a_real_shift_a_slide_or_a_spike_is_taken(factor):
    assert checked(NEW.assign(y=NEW["y"] * factor)).changes.new_rows == 200


def test_an_unlikely_batch_can_be_accepted_and_future_covariates_need_no_target():
    assert checked(NEW.assign(y=NEW["y"] * 1000), plausible=False).end == NEW["time"].iloc[-1]
    assert checked(NEW.assign(y=np.nan)).end == OLD["time"].iloc[-1]


@needs_shared_data
@pytest.mark.parametrize("name", ["day_ahead/victoria", "day_ahead/bike", "drift/luxembourg_2020"])
def test_real_rows_are_taken_and_trusted(name):
    rows = pd.read_csv(SHARED_DATA / f"{name}.csv", parse_dates=["time"])[:8760]
    columns = DataParams(target=["y"], known=list(rows.columns[2:]))
    for start in range(1400, len(rows) - 400, 400):
        for length in (1, 400):
            assert checked(rows[start : start + length], rows[:start], columns).changes.new_rows == length
    assert not inspected(rows).facts["untrusted"]


def test_a_fault_that_lasts_becomes_the_way_of_the_series():
    for days, suspect in ((7, True), (16, False)):
        rows = hourly_load(24 * 100)
        rows.loc[len(rows) - 24 * days :, "y"] *= 20
        assert repairs_of(inspected(rows)).faults.untrusted[-1, 0] == suspect


@pytest.mark.parametrize("change", [lambda r: r.drop(columns="wind"), lambda r: r.assign(note="x").iloc[:, ::-1]])
def test_columns_without_a_role_may_come_and_go(change):
    found = checked(change(ROWS[990:]))
    assert (found.changes.new_rows, found.changes.revised_values) == (200, 0)
    assert with_batches(OLD, [found.rows], COLUMNS)["wind"].count() >= len(OLD)


def test_both_halves_of_a_repeated_hour_survive_arriving_in_separate_files():
    times = pd.date_range(end="2024-10-27 04:00", periods=200, freq="h", tz="Europe/Berlin")
    rows, batches = ROWS[:200].assign(time=times.tz_localize(None)), []
    columns = COLUMNS.model_copy(update={"timezone": "Europe/Berlin"})
    for row in range(195, 200):
        batches.append(checked(rows[row : row + 1], with_batches(rows[:195], batches, columns), columns).rows)
    merged = with_batches(rows[:195], batches, columns)
    assert (merged["time"].tolist(), merged["y"].tolist()) == (times.tolist(), rows["y"].tolist())


def test_days_written_with_offsets_go_on_in_one_offset():
    days = pd.date_range("2024-01-01", periods=200, tz="Europe/Berlin")
    rows = ROWS[:200].assign(time=[day.isoformat() for day in days])
    assert checked(rows[190:], rows[:190]).end == days[-1]


def test_an_archive_of_old_forecasts_revises_nothing_that_was_observed():
    archive = ROWS[990:1010][["time", "temperature"]]
    archive = archive.assign(temperature=archive["temperature"] + 1, issued=archive["time"] - pd.Timedelta(days=1))
    found = checked_batch(OLD, archive, COLUMNS, plausible=True, issued="issued").changes
    assert (found.new_values, found.revised_values) == (10, 0)
