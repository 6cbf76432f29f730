"""Progress and notices go through the `tkcast` logger."""

import logging
import sys


def show_progress() -> None:
    """Print progress to stderr, beside the notices that are printed anyway."""
    for logger in map(logging.getLogger, ("tkcast", "tkcast_pipelines")):
        logger.handlers = [logging.StreamHandler(sys.stderr)]
        logger.setLevel(logging.INFO)
        logger.propagate = False
