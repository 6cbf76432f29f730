"""The forecast log, as a server uses it: a forecast matters more than the record of it."""

import contextlib
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from tkcast.adaptation.log import ForecastLog
from tkcast.errors import InputError

log = logging.getLogger(__name__)
PATIENCE_SECONDS = 3
# A file stays open from request to request, which saves several writes to the disk each time.
_kept_open: dict[tuple[str, int], ForecastLog] = {}


class ForgivingLog(ForecastLog):
    """For one request. Where the file fails, an empty log in memory answers instead."""

    def __init__(self, model: str, path: Path) -> None:
        self.model, self._path, self.logged = model, path, False

    def append(self, *arguments: Any, **options: Any) -> None:
        with _forgiving("This forecast is not logged"):
            self._file().append(*arguments, **options)
            self.logged = True

    def scored(self, *arguments: Any, **options: Any) -> pd.DataFrame:
        with _forgiving("The bands are not tracked"):
            return self._file().scored(*arguments, **options)
        return ForecastLog(self.model).scored(*arguments, **options)

    def _file(self) -> ForecastLog:
        """Opened again if another file has taken its place."""
        if not self._path.exists() or (self.model, self._path.stat().st_ino) not in _kept_open:
            _close()
            opened = ForecastLog(self.model, self._path, PATIENCE_SECONDS)
            _kept_open[self.model, self._path.stat().st_ino] = opened
        return next(iter(_kept_open.values()))


@contextlib.contextmanager
def _forgiving(consequence: str) -> Iterator[None]:
    try:
        yield
    except (InputError, OSError) as error:
        log.warning("%s: %s", consequence, error)
        _close()


def _close() -> None:
    while _kept_open:
        _kept_open.popitem()[1].close()
