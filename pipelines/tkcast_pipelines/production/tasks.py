"""What every flow and task has: a telling name and log, a time limit, retries, and a failure that gives its cause."""

import functools
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import pandas as pd
from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect.context import FlowRunContext, TaskRunContext
from prefect.logging.handlers import APILogHandler
from prefect.runtime import flow_run
from prefect.states import State
from prefect.task_engine import TaskRunTimeoutError

from tkcast.config.loading import load_params
from tkcast.errors import InputError
from tkcast.progress import LOGGERS, show_progress
from tkcast_pipelines.credentials import redacted
from tkcast_pipelines.failures import PipelineError, TransientError, explained
from tkcast_pipelines.workspace.layout import Workspace

P = ParamSpec("P")
T = TypeVar("T")
RETRY_SECONDS = [5.0, 20.0, 60.0]


def as_task(name: str, work: Callable[P, T], minutes: float | None = None) -> Callable[P, T]:
    """Make a task of `work`, which must be safe to repeat. It fails after `minutes`."""

    def call(*arguments: P.args, **options: P.kwargs) -> T:
        # The arguments stay out of Prefect's sight: it would search each for futures, and might store them.
        def run() -> T:
            return explaining(work)(*arguments, **options)

        # DVC is the only cache: Prefect's would hash a path rather than its content.
        made = task(
            name=work.__name__.strip("_").replace("_", " "),
            task_run_name=name.replace("{", "{{").replace("}", "}}"),
            cache_policy=NO_CACHE,
            persist_result=False,
            timeout_seconds=minutes and 60 * minutes,
            retries=len(RETRY_SECONDS),
            retry_delay_seconds=RETRY_SECONDS,
            retry_condition_fn=_may_pass,
        )(run)
        try:
            return made()
        except TaskRunTimeoutError:
            raise PipelineError(
                f"the task {name!r} timed out after {minutes:g} minutes. Raise the flow's parameter `minutes`."
            ) from None

    return call


def explaining(work: Callable[P, T]) -> Callable[P, T]:
    """Word the errors of `work` as the command line does, since Prefect makes a state's message of them."""

    @functools.wraps(work)
    def run(*arguments: P.args, **options: P.kwargs) -> T:
        try:
            return work(*arguments, **options)
        except Exception as error:
            if (cause := explained(error)) is not error:
                raise cause from error
            if isinstance(error, InputError):
                error.args = (redacted(str(error)),)
            raise

    return run


def run_name() -> str:
    """Name a flow's run by its job, its model and when it was due, such as `ingest site 2024-03-09 10:15`."""
    job, folder = str(flow_run.flow_name).removeprefix("tkcast-"), Path(flow_run.parameters.get("workspace", "."))
    try:
        params = load_params(Workspace.around(folder).params)
    except InputError:  # the flow itself will say why
        return job
    due = pd.Timestamp(flow_run.scheduled_start_time).tz_convert(params.data.timezone or "UTC")
    return f"{job} {params.name} {due:%Y-%m-%d %H:%M}"


def log_to_prefect() -> None:
    """Send tkcast's progress to the log of the run, and leave out Prefect's line for each task that went well."""
    show_progress()
    handler = APILogHandler()
    handler.addFilter(lambda record: bool(TaskRunContext.get() or FlowRunContext.get()))
    for name in LOGGERS:
        logging.getLogger(name).addHandler(handler)
    logging.getLogger("prefect.task_runs").addFilter(_says_something)


def _says_something(record: logging.LogRecord) -> bool:
    return not str(record.msg).startswith("Finished in state Completed()")


def _may_pass(task: Any, run: Any, state: State) -> bool:
    return isinstance(state.data, TransientError)
