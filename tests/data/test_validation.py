"""The gate, with the real Great Expectations."""

import numpy as np
import pandas as pd
import pytest

from tests.support import hourly_load, tiny, tiny_params, until
from tkcast import InputError
from tkcast.data.batches.checks import checked_batch
from tkcast.data.quality.validation.rules import TABLE_RULES, findings
from tkcast.data.quality.validation.suite import run_suite
from tkcast.data.reading.table import parse_every_column

ROWS = hourly_load().assign(humidity="50")
HUMIDITY = {"type": "expect_column_values_to_be_between", "column": "Humidity", "min_value": 0, "max_value": 100}


def outcome(rows, *rules, known="temperature"):
    table = parse_every_column(rows, tiny_params({"data.known": known}).data)
    return run_suite(list(findings(TABLE_RULES, table)), rules, table)


def ingested(batch, *rules, plausible=True):
    return checked_batch(
        ROWS[:1000], batch, tiny_params({"data.known": "temperature"}).data, plausible=plausible, rules=rules
    )


def test_the_built_in_rules_name_their_columns_and_only_a_critical_one_stops(caplog):
    rows = ROWS.assign(flat=1, sparse=ROWS["wind"].where(ROWS.index < 9), y=ROWS["y"].mask(ROWS.index % 3 == 1, -9999))
    found = outcome(rows, known="flat,sparse")
    assert [result["columns_at_fault"] for result in found.broken] == [["sparse"], ["flat"], ["y"]]
    found.enforce()
    assert "400 of 'y'" in caplog.text
    with pytest.raises(InputError, match="row 1, holds 'inf'"):
        outcome(rows.assign(temperature=np.inf)).enforce()
    assert outcome(ROWS).report()["success"]


def test_a_broken_rule_of_the_users_is_named_with_its_first_rows():
    wet = ROWS.assign(humidity=ROWS["humidity"].mask(ROWS.index >= 1100, "250"))
    message = r"rule 1 of validate.rules, expect_column_values_to_be.* 100 rows, first row 1101 \(2024-02-15.*: 250"
    for gate in (
        lambda: outcome(wet, HUMIDITY).enforce(),
        lambda: tiny(settings={"validate.rules": [HUMIDITY]}).fit(wet),
    ):
        with pytest.raises(InputError, match=message):
            gate()
    for plausible in (True, False):
        with pytest.raises(InputError, match="100 rows, first row 101 "):
            ingested(wet[1000:], HUMIDITY, plausible=plausible)
    for lenient in ({"mostly": 0.9}, {"severity": "warning"}):
        outcome(wet, HUMIDITY | lenient).enforce()


def test_a_batch_answers_only_for_its_own_columns_and_rows_ahead_need_no_target():
    rules = [HUMIDITY, {"type": "expect_column_values_to_not_be_null", "column": "y"}]
    rules.append({"type": "expect_table_row_count_to_be_between", "min_value": 1000})
    assert ingested(ROWS[1000:][["time", "temperature"]], *rules).changes.new_rows == 200
    assert ingested(until(ROWS, 1100)[1000:], *rules).changes.new_rows == 200
    with pytest.raises(InputError, match=r"rule 2 .* 1 row, first row 6 "):
        ingested(ROWS[1000:].assign(y=ROWS["y"].drop(1005)), *rules)


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (HUMIDITY | {"type": "expect_column_values_between"}, "Did you mean 'expect_column_values_to_be_between'"),
        (HUMIDITY | {"column": "humid"}, "no column 'humid'"),
        (HUMIDITY | {"maximum": 3}, "has a mistake.*maximum"),
        (HUMIDITY | {"column": "sky"}, "cannot be checked"),
        ({"type": "expect_column_mean_to_be_between", "column": "y", "max_value": 5}, "is broken: it found 1"),
        ({"type": "expect_column_values_to_be_in_set", "column": "sky", "value_set": ["clear"]}, "1,200 rows.*hail"),
        (
            {"type": "expect_column_pair_values_a_to_be_greater_than_b", "column_A": "wind", "column_B": "y"},
            "1,200 rows",
        ),
    ],
)
def test_other_rules_and_mistakes_in_them_get_a_clear_message(rule, message):
    with pytest.raises(InputError, match=f"rule 1 of validate.rules.*{message}"):
        outcome(ROWS.assign(sky="hail"), rule).enforce()


def test_a_batch_with_faults_is_taken_and_they_are_named():
    batch = ROWS[1000:].assign(
        y=ROWS["y"].mask(ROWS.index >= 1150, -9999), temperature=ROWS["temperature"].mask(ROWS.index == 1001, -999)
    )
    found = ingested(batch)
    assert "50 of 'y' from 2024-02-17 22:00:00 to 2024-02-19 23:00:00 (placeholder: -9999)" in found.untrusted
    assert "1 of 'temperature'" in found.untrusted
    assert (found.rows["y"] == -9999).sum() == 50
    assert "stuck" in ingested(ROWS[1000:].assign(y=111.0)).untrusted
    assert not ingested(ROWS[1000:]).untrusted


def test_text_among_a_rules_numbers_is_the_batchs_fault_and_a_misspelt_column_is_the_rules():
    batch = ROWS[1000:1024].assign(humidity=ROWS["humidity"].mask(ROWS.index == 1002, "err"))
    with pytest.raises(InputError, match=r"text among numbers, in row 3 .*: err") as caught:
        ingested(batch, HUMIDITY)
    assert not caught.value.blamed
    with pytest.raises(InputError, match=r"^rule 1 of validate.rules: no column 'humidty'"):
        ingested(ROWS[1000:1024], HUMIDITY | {"column": "humidty"})


def test_a_feed_that_lacks_a_rules_column_passes_in_ingest_and_then_in_a_run():
    filled = {"type": "expect_column_values_to_not_be_null", "column": "humidity"}
    if_damp = HUMIDITY | {"column": "y", "max_value": 1, "row_condition": "humidity > 90", "condition_parser": "pandas"}
    weather = ROWS[1000:1024][["time", "temperature"]]
    assert len(ingested(weather, filled).rows) == len(ingested(ROWS[1000:1024][["time", "y"]], if_damp).rows) == 24
    assert outcome(pd.concat([ROWS[:1000], weather]), filled).report()["success"]


@pytest.mark.parametrize(
    ("times", "bound"),
    [
        (pd.date_range("2024", periods=60), "2024-01-11"),
        (range(60), 10),
        (pd.date_range("2024", periods=60, freq="7D").strftime("%G-W%V"), "2024-W11"),
    ],
)
def test_a_bound_on_the_time_is_written_as_the_times_are(times, bound):
    rule = {"type": HUMIDITY["type"], "column": "time", "min_value": bound}
    with pytest.raises(InputError, match="is broken: 10 rows"):
        outcome(pd.DataFrame({"time": times, "y": 1.0}), rule, known=[]).enforce()
