"""Stamps written as one number: since 1970, as a spreadsheet's days, or as digits run together."""

import pandas as pd

from tkcast.data.reading.numbers import SNIFFED_ROWS

NUMBER = r"\d+(?:[.,]\d+)?"
RUN_TOGETHER = {10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
DIGITS_OF_A_DAY = r"(?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d[0-2]\d+"
# Some epoch times spell a date by chance, so nearly all stamps must.
RUN_TOGETHER_SHARE = 0.9
# From 1979 to 2096, in seconds and each finer unit.
EPOCH = (3e8, 4e9)
MICROSECONDS_IN = (1e6, 1e3, 1, 1e-3)
# From 1954 to 2119.
SPREADSHEET_DAYS, SPREADSHEET_ORIGIN = (20_000, 80_000), pd.Timestamp("1899-12-30")


def parse_counted(stamps: pd.Series) -> pd.Series | None:
    """Parse stamps written as one number, or return None. Years and dates such as 20240131 are left to `dates.py`."""
    if stamps.iloc[:: max(len(stamps) // SNIFFED_ROWS, 1)].str.fullmatch(NUMBER).mean() <= 0.5:
        return None
    stamps = stamps.where(stamps.str.fullmatch(NUMBER)).str.removesuffix(".0")
    layout = RUN_TOGETHER.get(int(stamps.str.len().median()))
    if layout and stamps.str.fullmatch(DIGITS_OF_A_DAY).mean() > RUN_TOGETHER_SHARE:
        return pd.to_datetime(stamps, format=layout, errors="coerce").dt.as_unit("us")
    counts = stamps.str.replace(",", ".").astype("float64")
    if (inside := counts.between(*SPREADSHEET_DAYS)).mean() > 0.5:
        return (SPREADSHEET_ORIGIN + pd.to_timedelta((86_400 * counts.where(inside)).round(), "s")).dt.as_unit("us")
    for unit in MICROSECONDS_IN:
        if (inside := (counts * unit / 1e6).between(*EPOCH)).mean() > 0.5:
            return pd.to_datetime((counts.where(inside) * unit).round(), unit="us", utc=True).dt.as_unit("us")
    return None


def with_trailing_zeros(labels: pd.Series) -> pd.Series:
    """Restore the 0 that a number has lost: beside 2019.01, 2019.1 is the tenth week or month."""
    is_padded = labels.str.fullmatch(r"\d{4}\.0\d").any()
    return labels.str.replace(r"^(\d{4}\.\d)$", r"\g<1>0", regex=True) if is_padded else labels
