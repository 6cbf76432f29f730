"""Files as their publishers wrote them, read with nothing but a target."""

import pytest

from tests.support import SHARED_DATA, inspected, needs_shared_data
from tkcast.data.reading.files import read_file

FILES = {
    "vic_electricity.csv": ("demand", 4382.825174, {"rows": 52_608, "freq": "30min", "missing": 0}),
    "AEP_hourly.csv.gz": ("AEP_MW", 12_379, {"rows": 121_273, "duplicates": 4, "missing": 27}),
    "ercot_2021.xlsx": ("ERCOT", 43_719.85, {"rows": 6551, "freq": "h", "missing": 1, "hour_ending": True}),
    "smard_15min.csv": ("Netzlast [MWh] Originalauflösungen", 12_103, {"rows": 14_492, "missing": 1854 + 4}),
    "isone_date_and_hour.csv.gz": ("demand", 12_863, {"grid_rows": 103_776, "freq": "h", "duplicates": 0}),
    "tetouan_10min.csv.gz": ("Zone 2 Power Consumption", 16_128.875, {"grid_rows": 52_416, "freq": "10min"}),
    "uk_daily_flights.csv": ("Number of flights", 5147, {"grid_rows": 1118, "start": "2019-01-02T00:00:00"}),
    "h2o.csv": ("x", 0.429795, {"grid_rows": 204, "freq": "MS"}),
    "m4_hourly.parquet": ("value", 605, {"grid_rows": 373_372, "series": 414}),
    "bike_sharing_dataset_clean.csv": ("users", 16, {"grid_rows": 17_544, "freq": "h"}),
    "intermittent_demand.csv": ("users", 0, {"grid_rows": 17_544, "outliers": 0}),
}


@needs_shared_data
@pytest.mark.parametrize("name", FILES)
def test_a_public_file_is_read_as_its_publisher_meant(name):
    target, first_value, facts = FILES[name]
    found = inspected(read_file(SHARED_DATA / "as_saved" / name), {"data.target": target})
    assert {key: found.facts[key] for key in facts} == facts
    assert found.panel.targets[0, 0] == pytest.approx(first_value)
