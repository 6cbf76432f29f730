"""The calendars of the holidays package."""

from collections.abc import Iterable, Iterator

import pandas as pd

from tkcast.errors import InputError


def holidays_of(place: str, years: Iterable[int]) -> pd.DatetimeIndex:
    """`place` is COUNTRY, COUNTRY-REGION or a market, such as NYSE."""
    import holidays

    country, _, region = place.strip().upper().replace("_", "-").partition("-")
    regions = holidays.list_supported_countries().get(country, []) if region else []
    subdivision = next((name for name in regions if name.upper() == region), region or None)
    try:
        days = holidays.country_holidays(country, subdiv=subdivision, years=years)
    except (NotImplementedError, TypeError):
        raise InputError(
            f"data.holidays cannot be {place!r}. Give an ISO country code and perhaps a region, such as AU-VIC."
        ) from None
    return pd.DatetimeIndex(sorted(days)).as_unit("us")


def every_place() -> Iterator[str]:
    import holidays

    yield from ("NYSE", *holidays.list_supported_financial(include_aliases=False))
    yield from ("US", *holidays.list_supported_countries(include_aliases=False))
