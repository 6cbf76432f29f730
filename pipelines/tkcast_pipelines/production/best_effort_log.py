"""The forecast log, as a forecast uses it: a forecast matters more than the record of it."""

import contextlib
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from tkcast.forecasting.log import ForecastLog

log = logging.getLogger(__name__)
LOCK_TIMEOUT_SECONDS = 3  # for another writer; after that the forecast goes out unlogged, rather than late
# In a server the file stays open from request to request, which saves several writes each time.
_kept_open: dict[tuple[str, int], ForecastLog] = {}


class BestEffortLog(ForecastLog):
    """The log for one forecast. Where the file fails, an empty log in memory answers instead."""

    def __init__(self, model: str, path: Path) -> None:
        self.model, self._path, self.logged = model, path, False
        self.troubles: list[str] = []

    def close(self) -> None:
        _close()

    def append(self, *arguments: Any, **options: Any) -> None:
        with self._tolerating_errors("it is not logged"):
            self._file().append(*arguments, **options)
            self.logged = True

    def scored(self, *arguments: Any, **options: Any) -> pd.DataFrame:
        with self._tolerating_errors("its bands are not tracked"):
            return self._file().scored(*arguments, **options)
        return ForecastLog(self.model).scored(*arguments, **options)

    def last_submitted_series(self) -> set[str]:
        with self._tolerating_errors("its series are not checked against the last file's"):
            return self._file().last_submitted_series()
        return set()

    def _file(self) -> ForecastLog:
        """Return the open log, opening it again if another file has taken its place."""
        if not self._path.exists() or (self.model, self._path.stat().st_ino) not in _kept_open:
            _close()
            opened = ForecastLog(self.model, self._path, LOCK_TIMEOUT_SECONDS)
            _kept_open[self.model, self._path.stat().st_ino] = opened
        return next(iter(_kept_open.values()))

    @contextlib.contextmanager
    def _tolerating_errors(self, consequence: str) -> Iterator[None]:
        try:
            yield
        except (ValueError, OSError) as error:  # a damaged page may also give text that is no time
            log.warning("The forecast is made, but %s: %s", consequence, error)
            self.troubles.append(f"{consequence}: {error}")
            _close()


def _close() -> None:
    while _kept_open:
        _kept_open.popitem()[1].close()
