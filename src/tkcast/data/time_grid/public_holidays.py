"""The calendars of the holidays package."""

import functools
import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import date

import pandas as pd

from tkcast.errors import InputError, listing

log = logging.getLogger(__name__)

# A regional holiday counts for the whole country if this share of its regions keep it.
MOST_REGIONS = 2 / 3


def holidays_of(place: str, years: Iterable[int]) -> pd.DatetimeIndex:
    """Return the holidays of `place`, which is COUNTRY, COUNTRY-REGION or a market, such as NYSE."""
    return pd.DatetimeIndex(sorted(_calendar(place, years))).as_unit("us")


def named_holidays(place: str, year: int) -> dict[str, pd.Timestamp]:
    """Return the first day of each of a year's holidays, by name."""
    return {name: pd.Timestamp(day) for day, name in sorted(_calendar(place, [year]).items(), reverse=True)}


def _calendar(place: str, years: Iterable[int]) -> dict[date, str]:
    import holidays

    country, _, region = place.strip().upper().replace("_", "-").partition("-")
    regions = holidays.list_supported_countries().get(country, []) if region else []
    subdivision = next((name for name in regions if name.upper() == region), region or None)
    try:
        return holidays.country_holidays(country, subdiv=subdivision, years=years)
    except (NotImplementedError, TypeError):
        raise InputError(
            f"data.holidays cannot be {place!r}. Give an ISO country code and perhaps a region, such as AU-VIC."
        ) from None


@functools.cache
def observed_in(place: str, year: int) -> tuple[pd.Timestamp, ...]:
    """Return a year's holidays. A country named without a region also gets those that most of its regions keep."""
    regional = Counter(day for region in regions_of(place) for day in holidays_of(f"{place}-{region}", [year]))
    common = {day for day, count in regional.items() if count >= MOST_REGIONS * len(regions_of(place))}
    return tuple(sorted(common.union(holidays_of(place, [year]))))


def regions_of(place: str) -> list[str]:
    """List a country's regions; none if `place` names a region already."""
    import holidays

    return holidays.list_supported_countries().get(place.strip().upper(), [])


def note_empty_years(place: str, years: range) -> None:
    """Warn of the years for which the calendar has no holidays."""
    if empty := [year for year in years if not observed_in(place, year)]:
        log.warning(
            "The holiday calendar %r is empty for %s, so no day counts as a holiday then. "
            "Mark them in a column of your own, and name it with --known.",
            place,
            listing(empty),
        )


def note_regions(place: str, year: int) -> None:
    """Warn if a country is named without the region that its holidays depend on."""
    if len(observed_in(place, year)) > len(holidays_of(place, [year])):
        log.warning(
            "The holidays of %r depend on the region, and those that most regions keep are used. Name yours: %s.",
            place,
            listing(f"{place.upper()}-{region}" for region in regions_of(place)),
        )


def every_place() -> Iterator[str]:
    """Yield the code of every market's and country's calendar."""
    import holidays

    yield from ("NYSE", *holidays.list_supported_financial(include_aliases=False))
    yield from ("US", *holidays.list_supported_countries(include_aliases=False))
