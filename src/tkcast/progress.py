"""Progress and notices go through the `tkcast` logger."""

import contextlib
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

LOGGERS = ("tkcast", "tkcast_pipelines")


def show_progress() -> None:
    """Print progress to stderr, beside the notices that are printed anyway."""
    for logger in map(logging.getLogger, LOGGERS):
        logger.handlers = [logging.StreamHandler(sys.stderr)]
        logger.setLevel(logging.INFO)
        logger.propagate = False


@contextmanager
def only_from(speaker: logging.Logger) -> Iterator[None]:
    """Silence the rest of the library, for work that repeats its fits and forecasts many times over."""
    library = logging.getLogger("tkcast")
    levels = library.level, speaker.level
    speaker.setLevel(speaker.getEffectiveLevel())
    library.setLevel(logging.ERROR)
    try:
        yield
    finally:
        library.setLevel(levels[0])
        speaker.setLevel(levels[1])


@contextlib.contextmanager
def silenced() -> Iterator[None]:
    """Drop tkcast's progress and notices for a while."""
    logger = logging.getLogger("tkcast")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)
