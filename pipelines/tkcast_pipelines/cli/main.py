"""The entry point: exit status 0 for success, 2 for bad input, 1 otherwise."""

import os
import sys
from collections.abc import Sequence

from tkcast import processes
from tkcast.errors import InputError
from tkcast.progress import show_progress
from tkcast_pipelines.cli.arguments import build_parser
from tkcast_pipelines.credentials import redact_output, redacted
from tkcast_pipelines.failures import PipelineError, explained, full_disk


def main(argv: Sequence[str] | None = None) -> int:
    arguments = build_parser().parse_args(argv)
    if sys.platform == "win32" and arguments.name_of_command != "inspect":
        return _fail("a workspace needs process groups and file locks that Windows lacks. Use WSL.", 1)
    show_progress()
    redact_output()
    processes.collect_less_often()
    processes.is_a_command = argv is None
    try:
        status = arguments.command(arguments) or 0
        sys.stdout.flush()
        return status
    except BrokenPipeError:
        _abandon_output()  # the reader has gone, as with `| head`
        return 0
    except KeyboardInterrupt:
        return _fail("interrupted. The same command carries on from here.", 130)
    except Exception as error:
        if not isinstance(cause := explained(error), InputError | PipelineError):
            raise
        if not isinstance(cause, InputError) and full_disk(error):
            _abandon_output()
        return _fail(cause, 2 if isinstance(cause, InputError) else 1)


def _abandon_output() -> None:
    """Point stdout at the null device, or Python would fail again when it flushes at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _fail(reason: object, status: int) -> int:
    print(redacted(f"tkcast: {reason}"), file=sys.stderr)
    return status
