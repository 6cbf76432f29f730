"""Times of day: 23:30, 11:30 PM, 24:00, or an hour's number."""

import pandas as pd

HALF_DAY = r"\s*[ap]\.?\s?m\b\.?"
CLOCK = rf"\d\d?(?:[:h]\d\d(?::\d\d(?:[.,]\d+)?)?(?:{HALF_DAY})?|{HALF_DAY})"
"""A time of day, as it can be recognised within a stamp."""
PARTS = (
    r"(?i)^(?:he|h|hour|hr)?\s*(?P<hour>\d\d?)(?:\.0|h|[:h.](?P<minute>\d\d)(?:[:.](?P<second>\d\d(?:[.,]\d+)?))?)?"
    r"\s*(?P<half>[ap])?(?:\.?\s?m\.?)?\s*(?:uhr|dst|\*)?(?:\s*[-–]\s*\d.*)?$"
)
DAY_SECONDS, HOUR_SECONDS = 86_400, 3600


def seconds_of_day(text: pd.Series) -> pd.Series:
    """Parse times of day as seconds, else NaN. A range counts from its start; hour 25 is for when clocks go back."""
    parts = text.str.extract(PARTS)
    hour, minute = parts["hour"].astype("float64"), parts["minute"].astype("float64").fillna(0)
    second = parts["second"].str.replace(",", ".").astype("float64").fillna(0)
    half = parts["half"].str.lower()
    hour = hour.mask(half.notna(), hour.where(hour <= 12) % 12 + 12 * (half == "p"))
    valid = (minute < 60) & (second < 61) & ((hour < 24) | ((hour <= 25) & (minute == 0) & (second == 0)))
    return (HOUR_SECONDS * hour + 60 * minute + second).where(valid)


def marks_ends(seconds: pd.Series) -> bool:
    """Tell whether stamps mark the ends of their intervals: their days run to 24:00 and never start at 0:00."""
    return bool((seconds == DAY_SECONDS).any() and not (seconds == 0).any())


def as_duration(seconds: pd.Series) -> pd.Series:
    return pd.to_timedelta((1e6 * seconds).round(), unit="us").dt.as_unit("us")
