"""The default search on one Ray worker and on two, and a fit by one gloo process and by two, on the wall clock."""

import os
import tempfile
import time
from pathlib import Path
from typing import Any

from benchmarks.protocol import load_task
from tests.pipelines.ray_nodes import RayNodes
from tests.support import prepared
from tkcast.config.loading import changed, make_params
from tkcast.models.examples import gather_examples
from tkcast.models.recipe import resolve
from tkcast.models.timetk.training.loop import Job
from tkcast.models.timetk.training.workers import run_jobs
from tkcast.processes import keep_freed_memory
from tkcast.search.results import SearchResult
from tkcast.search.staged import RunTrials, search
from tkcast_pipelines.local_services.orchestration import any_prefect
from tkcast_pipelines.workspace.layout import Workspace

TASK = load_task("victoria")
PARAMS = make_params({"data.target": TASK.targets, "data.known": TASK.known})
DATA = prepared(TASK.frame, PARAMS)


def searched(batch: int) -> tuple[SearchResult, float]:
    """Also the trials trained in a minute, once each worker has imported its libraries."""
    from tkcast_pipelines.cluster.trials import search_on_ray

    seconds = []

    def searching(run: RunTrials) -> SearchResult:
        search(*DATA, changed(PARAMS, {"tune.steps": 1, "tune.trials": 2}), run=run)
        started = time.perf_counter()
        result = search(*DATA, changed(PARAMS, {"tune.batch": batch}), run=run)
        seconds.append(time.perf_counter() - started)
        return result

    result = search_on_ray(searching)
    incumbents = len(result.stages) - 1
    return result, 60 * (sum(len(stage.trials) for stage in result.stages) - incumbents) / seconds[0]


def on_ray(batch: int) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as scratch, RayNodes() as cluster:
        outcomes = []
        cluster.add(cores=1)
        os.environ.update(cluster.variables)
        with any_prefect(Workspace(Path(scratch))):
            outcomes.append(searched(batch))
            cluster.add(cores=1)
            outcomes.append(searched(batch))
    return {"one": outcomes[0][1], "two": outcomes[1][1], "same": outcomes[0][0] == outcomes[1][0]}


def by_gloo(batch_size: int) -> dict[str, Any]:
    """Steps in a second."""
    panel, preparation, split = DATA
    recipe = resolve(changed(PARAMS, {"train.batch_size": batch_size}), split.training_rows(panel))
    examples, found = gather_examples(panel, preparation, recipe, split.validation_part).for_networks(recipe.model), {}
    for name, processes in (("one", 1), ("two", 2)):
        for steps in (1, 400):  # the first starts the processes
            job, started = (
                Job(changed(recipe, {"train.processes": processes, "train.steps": steps}), 0),
                time.perf_counter(),
            )
            history = next(run_jobs(examples, [job]))[2]
        found |= {name: steps / (time.perf_counter() - started), f"error of {name}": history.error}
    return found


def measure(batch: int | None = None, batch_size: int | None = None) -> dict[str, Any]:
    keep_freed_memory()
    return on_ray(batch) if batch else by_gloo(batch_size or 0)
