"""The entry point: exit status 0 for success, 2 for bad input, 1 otherwise."""

import os
import sys
from collections.abc import Sequence

from tkcast.errors import InputError
from tkcast.processes import collect_less_often
from tkcast.progress import show_progress
from tkcast_pipelines.cli.arguments import build_parser
from tkcast_pipelines.workspace.repository import PipelineError


def main(argv: Sequence[str] | None = None) -> int:
    arguments = build_parser().parse_args(argv)
    show_progress()
    collect_less_often()
    try:
        return arguments.command(arguments) or 0
    except InputError as error:
        return _fail(error, 2)
    except PipelineError as error:
        return _fail(error, error.status)
    except BrokenPipeError:
        # The reader has gone, as with `| head`; Python would complain again when it flushes.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except OSError as error:
        return _fail(error, 1)
    except KeyboardInterrupt:
        return _fail("interrupted. The same command carries on from here.", 130)


def _fail(reason: object, status: int) -> int:
    print(f"tkcast: {reason}", file=sys.stderr)
    return status
