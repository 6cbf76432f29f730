import pandas as pd

from tkcast.data.writing import write_table


def test_text_stays_text_in_a_spreadsheet_and_unchanged_in_parquet(tmp_path):
    table = pd.DataFrame({"series": ["=1+1", "@cmd", "-5", "north"], "+y": [-1.0, 2, 3, 4]})
    write_table(table, tmp_path / "out.csv")
    write_table(table, tmp_path / "out.parquet")
    lines = (tmp_path / "out.csv").read_text().splitlines()
    assert lines == ["series,'+y", "'=1+1,-1.0", "'@cmd,2.0", "-5,3.0", "north,4.0"]
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "out.parquet"), table)
