"""Times that are labels and not dates: week codes, fiscal years and periods, and numbered steps.

Each becomes the date on which it begins. A fiscal year is taken to begin on 1 January of the first year in its name.
"""

import re

import numpy as np
import pandas as pd

from tkcast.config.params import TimeLabels
from tkcast.data.reading.formats.header import plain_name
from tkcast.data.reading.numbers import located
from tkcast.data.reading.times.counted import SPREADSHEET_DAYS, with_trailing_zeros
from tkcast.data.time_grid.grid import STEP_ZERO
from tkcast.errors import InputError

YEAR = r"(?:19|20|21)\d\d"
WEEK_CODE = rf"^(?P<year>{YEAR})[ /._-]?(?P<mark>w|wk|kw|cw|week)?[ ]?(?P<week>\d\d?)$"
RESPELLINGS = {
    rf"^(?:w|wk|kw|cw|week) ?(\d\d?)[ ,/._-]+({YEAR})$": r"\2-w\1",
    rf"^(\d\d?)[/._-]({YEAR})$": r"\2-\1",
    r"^(?:fy ?)?(\d\d)[ -]?w(\d\d?)$": r"20\1-w\2",
    rf"^fy ?({YEAR})[ -]?w(\d\d?)$": r"\1-w\2",
    r"^([1-4])q ?((?:fy)?\d+)$": r"\2 q\1",
    r"^([qph]\d\d?)(?:[ /_-]+|(?=fy))(.+)$": r"\2 \1",
}
QUARTER_CODE, QUARTER_NAME, STEP_NAME = rf"^({YEAR})[ /._-]?([1-4])$", r"quarter|qtr", r"step|idx|index|^t$"
WEEK_NAME = r"week|\bwk\b|\bkw\b|ww|woche|semaine|semana"
TWO_YEARS = r"^(?:fy ?)?(?P<year>\d{4})[/–-](?P<next>\d\d|\d{4})$"
FISCAL = r"^(?P<fy>fy ?'?)?(?P<year>\d{4}|\d\d)(?:[/–-](?:\d\d|\d{4}))?(?:[ /_-]*(?P<part>[qph])(?P<n>\d\d?))?$"
MONTHS_IN_A_PART = {"q": 3, "h": 6, "p": 1}
# Thirteen periods of four weeks follow no one calendar. They are counted on from this Monday.
FOUR_WEEKS_FROM = pd.Timestamp("2024-01-01")
STEP = r"^(?P<prefix>[a-z]*)[ _]?(?P<n>\d{1,7})$"
# A year outside these is taken for a mistake.
FIRST_YEAR, LAST_YEAR = 1700, 2250
# This keeps a step's stand-in date before the year 9999.
LAST_STEP = 2_000_000
# For speed, this many rows show whether a column may hold labels at all.
SAMPLE = 5000
# The share of the labels that must be numbered steps; the rest may be notes.
STEP_SHARE = 0.9
# A two-digit fiscal year from this one on is in the 1900s.
CENTURY_PIVOT = 60


def parse_labels(text: pd.Series, given: TimeLabels | None) -> tuple[pd.Series, TimeLabels | None] | None:
    """Read a column of labels, and say which kind needs remembering for later rows. None if they are no labels."""
    sample = _plain(pd.Series(text.iloc[:: max(len(text) // SAMPLE, 1)].dropna().unique(), dtype="str"))
    if not sample.str.fullmatch(r"[\w '/.,–-]{1,16}").any() or _mostly(sample, r"\d+[./-]\d+[./-]\d+.*"):
        return None
    codes, distinct = pd.factorize(text)
    labels, name = _plain(pd.Series(distinct, dtype="str")), plain_name(text.name)
    for pattern, replacement in RESPELLINGS.items():
        labels = labels.str.replace(pattern, replacement, regex=True)
    if re.search(QUARTER_NAME, name) and labels.str.fullmatch(QUARTER_CODE).all():
        labels = labels.str.replace(QUARTER_CODE, r"\1 q\2", regex=True)

    def by_row(values: pd.Series | pd.DataFrame) -> pd.Series:
        return values.reindex(codes).set_axis(text.index)

    if given == "steps" or (given is None and _are_steps(labels, name)):
        number = labels.str.extract(STEP)["n"].astype("float64")
        if (too_large := by_row(number) > LAST_STEP).any():
            raise InputError(f"{located(text, too_large)}. Number the steps from 0 to {LAST_STEP:,}, or give dates.")
        return by_row(STEP_ZERO + _days(number)), "steps"
    if given in ("fiscal_years", "four_weeks") or (given is None and _are_fiscal(labels)):
        dates, kind = _fiscal_dates(labels, given)
        return by_row(dates), kind
    weeks = labels.str.extract(WEEK_CODE)
    numbers = weeks[["year", "week"]].astype("float64")
    # 2020-12 is a month, unless the column's name or its other values say otherwise.
    shown = weeks["mark"].notna().any() or re.search(WEEK_NAME, name)
    shown = shown or numbers["week"][numbers["week"].between(13, 53)].nunique() > 1
    if numbers["week"].count() > len(labels) / 2 and (given == "weeks" or shown):
        return _week_starts(by_row(numbers), text), "weeks"
    return None


def _plain(labels: pd.Series) -> pd.Series:
    return with_trailing_zeros(labels.str.lower().str.replace(r"^(\d+)\.0$", r"\1", regex=True))


def _mostly(labels: pd.Series, pattern: str) -> bool:
    return bool(labels.str.fullmatch(pattern).mean() > 0.5)


def _days(count: pd.Series) -> pd.Series:
    return pd.Series(count.to_numpy().astype("m8[D]").astype("m8[us]"), count.index)


def _are_steps(labels: pd.Series, name: str) -> bool:
    """Tell whether labels number steps: they are no years or dates, and count up without the leap of a typo."""
    found = labels.str.extract(STEP).dropna()
    if len(found) < STEP_SHARE * len(labels) or found["prefix"].nunique() != 1 or found["prefix"].iloc[0] == "fy":
        return False
    numbers = np.unique(found["n"].astype(int))
    is_no_date = numbers[0] < FIRST_YEAR or LAST_YEAR < numbers[0] < SPREADSHEET_DAYS[0] or re.search(STEP_NAME, name)
    return bool(len(numbers) > 2 and is_no_date and np.diff(numbers).max() <= np.ptp(numbers) / 2)


def _are_fiscal(labels: pd.Series) -> bool:
    years = labels.str.extract(TWO_YEARS).dropna().astype(int)
    if len(years) > len(labels) / 2:
        # One label alone, such as 2011-12, may well be a month.
        is_next = (years["next"] - years["year"]) % 100 == 1
        return bool(is_next.all() and (len(years) > 1 or years["next"].iloc[0] > 12))
    found = labels.str.extract(FISCAL)
    return bool((found["fy"].notna() | found["part"].notna()).mean() > 0.5)


def _fiscal_dates(labels: pd.Series, given: TimeLabels | None) -> tuple[pd.Series, TimeLabels | None]:
    found = labels.str.extract(FISCAL)
    year, number, has_parts = found["year"].astype("float64"), found["n"].astype("float64"), found["part"].notna().any()
    year = year.mask(year < 100, year + np.where(year < CENTURY_PIVOT, 2000, 1900))
    if not has_parts:
        return _first_days(year, 1), "fiscal_years"
    # A year among its quarters is their total, and gets no date.
    if given == "four_weeks" or (number[found["part"] == "p"] == 13).any():
        periods = 13 * (year - FOUR_WEEKS_FROM.year) + number.where(number.between(1, 13)) - 1
        return FOUR_WEEKS_FROM + _days(28 * periods), "four_weeks"
    commonest = found["part"] == found["part"].mode()[0]
    return _first_days(year, 1 + (number.where(commonest) - 1) * found["part"].map(MONTHS_IN_A_PART)), given


def _first_days(year: pd.Series, month: pd.Series | int) -> pd.Series:
    return pd.to_datetime(pd.DataFrame({"year": year, "month": month, "day": 1}), errors="coerce").dt.as_unit("us")


def _week_starts(numbers: pd.DataFrame, text: pd.Series) -> pd.Series:
    """Return the Monday of each row's ISO week."""
    rows = numbers.dropna()
    begins = (rows != rows.shift()).any(axis=1)
    weeks = rows[begins]
    newest_first = (weeks["week"].diff() == -1).sum() > (weeks["week"].diff() == 1).sum()
    weeks = weeks.assign(year=weeks["year"] + _year_corrections(weeks[:: -1 if newest_first else 1]))
    _check_no_two_share_a_label(weeks.iloc[begins.cumsum() - 1], text)
    distinct = weeks.astype(int).astype("str")
    mondays = pd.to_datetime(distinct["year"] + "-" + distinct["week"] + "-1", format="%G-%V-%u", errors="coerce")
    if (absent := mondays.isna() & weeks["week"].isin((0, 53))).any():
        year, week = weeks[absent].iloc[0].astype(int)
        raise InputError(
            f"{located(text, absent)}, but {year} has no ISO week {week}. These weeks are counted in another way, "
            f"and week {week} may be a short one. Give the date on which each week begins."
        )
    return mondays.dt.as_unit("us").iloc[begins.cumsum() - 1].set_axis(rows.index).reindex(numbers.index)


def _check_no_two_share_a_label(rows: pd.DataFrame, text: pd.Series) -> None:
    """Refuse two weeks with one label. In unordered rows, December's week 1 cannot be told from January's."""
    counts = rows.value_counts(["year", "week"])
    for (year, week), count in counts[counts >= 2 * counts.median()].items():
        other = (year + 1, 1) if week == 1 else (year - 1, week)
        if (
            week in (1, 52)
            and counts.get((year, 26), 0) < count
            and other not in counts.index
            and (other[0], 26) in counts.index
        ):
            raise InputError(
                f"column {text.name!r} has week {week:.0f} of {year:.0f} twice, and lacks that of {other[0]:.0f}, "
                "as if the years were calendar years. Put the rows in order of time, or give each week's ISO year."
            )


def _year_corrections(weeks: pd.DataFrame) -> pd.Series:
    """Return what turns calendar years into ISO years: +1 in December's week 1, -1 in January's week 52 or 53."""
    year, week = weeks["year"], weeks["week"]

    def is_beside(distance: int, *numbers: int) -> pd.Series:
        return (year.shift(-distance) == year) & week.shift(-distance).isin(numbers)

    in_december = (week == 1) & is_beside(-1, 52, 53) & ~is_beside(1, 2) & is_beside(-2, 51, 52)
    in_january = (week >= 52) & is_beside(1, 1) & ~is_beside(-1, 51, 52)
    return in_december.astype(int) - in_january.astype(int)
