"""The kinds of value in params.yaml, read as people type them."""

import re
from datetime import date, datetime, timedelta
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field


def _as_list(value: Any) -> list[Any]:
    if isinstance(value, str):
        return [part.strip() for part in value.split(",") if part.strip()]
    return list(value) if isinstance(value, list | tuple) else [value]


def _as_boundary(value: Any) -> float | str:
    if isinstance(value, date):
        return value.isoformat()
    try:
        fraction = float(value)
    except (TypeError, ValueError):
        fraction = None
    if fraction is not None and 0 < fraction < 1:
        return fraction
    try:
        return datetime.fromisoformat(str(value).strip()).isoformat()
    except ValueError:
        raise ValueError("give a fraction between 0 and 1, or a time such as 2024-06-01 00:00") from None


def duration(text: str) -> timedelta:
    """Return the length of a Span, or the time since midnight of a TimeOfDay."""
    if found := re.fullmatch(r"(\d+):([0-5]\d)", text):
        return timedelta(hours=int(found[1]), minutes=int(found[2]))
    found = re.fullmatch(r"(\d{1,5}(?:\.\d+)?) ?(m|mins?|minutes?|h|hrs?|hours?|d|days?|w|weeks?)", text)
    if not found:
        raise ValueError("give a length of time such as 90min, 10h or 2d")
    return float(found[1]) * timedelta(**{{"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}[found[2][0]]: 1})


def _as_span(value: Any) -> str:
    text = "0h" if value in (0, "0") else str(value).strip().lower()
    duration(text)
    return text


def _as_time_of_day(value: Any) -> str:
    found = re.fullmatch(r"(\d\d?)(?:[:.h]([0-5]\d)(?::00)?)? ?([ap]m)?", str(value).strip().lower())
    if not found or int(found[1]) > (12 if found[3] else 23):
        raise ValueError('give a time of day such as "10:00"')
    hour = int(found[1]) % 12 + 12 * (found[3] == "pm") if found[3] else int(found[1])
    return f"{hour:02}:{found[2] or '00'}"


def _as_lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


Names = Annotated[list[str], BeforeValidator(_as_list)]
Boundary = Annotated[float | str, BeforeValidator(_as_boundary)]
Span = Annotated[str, BeforeValidator(_as_span)]
TimeOfDay = Annotated[str, BeforeValidator(_as_time_of_day)]
Count = Annotated[int, Field(ge=1, le=100_000)]
Share = Annotated[float, Field(ge=0, lt=1)]
Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Offsets = Annotated[list[Count], BeforeValidator(_as_list), AfterValidator(lambda given: sorted({1, *given}))]
Quantiles = Annotated[
    list[Annotated[float, Field(ge=0.001, le=0.999)]],
    BeforeValidator(_as_list),
    AfterValidator(lambda given: sorted({round(level, 5) for level in given})),
]
Size = Annotated[int, Field(ge=1, le=4096)]
Fraction = Annotated[float, Field(gt=0, le=1)]
AsList = BeforeValidator(_as_list)
AnyCase = BeforeValidator(_as_lower)


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)
