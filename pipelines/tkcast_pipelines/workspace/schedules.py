"""The forecast's schedule in prefect.yaml, which follows the issue time in params.yaml."""

import re
from dataclasses import dataclass

from tkcast.config.fields import duration
from tkcast.config.params import Params

DAILY_CRON = "20 0 * * *"
FORECAST_LINE = re.compile(
    r'(?m)^(?P<start> *forecast: &forecast \{cron: ")(?P<cron>[^"]*)(?P<end>".*\}) *(?P<note>#.*)?$'
)
ZONE_LINE = re.compile(r"(?m)(?<=&timezone )\S+")
WRITTEN_BY_TKCAST = rf"\d+ (?:\d+,\d+|0) \* \* \*|{re.escape(DAILY_CRON)}"
LAST_RUN_MINUTES = 15  # before the issue time: late enough for the newest data, with time left to forecast
NOTE = "# follows params.yaml:"


@dataclass(frozen=True)
class Schedule:
    text: str
    """The whole of prefect.yaml."""
    cron: str
    zone: str


def followed(text: str, params: Params) -> Schedule | None:
    """Set the forecast's times in the text of prefect.yaml for `params`.

    Return None if they are set already, or are the user's own choice. A note on the line says what they were set for,
    so that the user's own times stand until that changes.
    """
    zone, line = params.data.timezone or "UTC", FORECAST_LINE.search(text)
    note = f"{NOTE} {params.window.issue_time or 'no issue time'}, {zone}"
    if line is None or line["note"] == note:
        return None
    is_noted, cron = (line["note"] or "").startswith(NOTE), _cron(params)
    if not is_noted and not (params.window.issue_time and re.fullmatch(WRITTEN_BY_TKCAST, line["cron"])):
        return None
    if not is_noted or params.window.issue_time or "no issue time" not in line["note"]:
        text = text.replace(line[0], f"{line['start']}{cron}{line['end']}  {note}")
    else:
        cron, text = line["cron"], text.replace(line["note"], note)
    return Schedule(ZONE_LINE.sub(zone, text), cron, zone)


def _cron(params: Params) -> str:
    """Build the forecast's cron line. With an issue time it runs 75 minutes before that, and again 15 before."""
    if not params.window.issue_time:
        return DAILY_CRON
    hour, minute = divmod(max(duration(params.window.issue_time).seconds // 60 - LAST_RUN_MINUTES, 0), 60)
    return f"{minute} {f'{hour - 1},' * (hour > 0)}{hour} * * *"
