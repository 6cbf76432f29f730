"""The list of a model's runs in the MLflow UI, ranked by error."""

import json

from mlflow import MlflowClient

from tkcast_pipelines.tracking.store import open_experiment
from tkcast_pipelines.workspace.layout import Workspace

RANKED_BY = "test_mae"
VIEW_KEY = "ranked"
VIEW_TAG = f"mlflow.sharedViewState.{VIEW_KEY}"
COLUMNS = [
    *(f"metrics.`{name}`" for name in (RANKED_BY, "test_mase", "validation_mae")),
    *("tags.`verdict`", "tags.`overrides`", "attributes.`Dataset`", "attributes.`Source`", "attributes.`Models`"),
]
VIEW = {
    "searchFilter": "tags.kind = 'run'",
    "orderByKey": COLUMNS[0],
    "orderByAsc": True,
    "selectedColumns": COLUMNS,
    "columnOrder": COLUMNS,
}


def open_ranked_experiment(client: MlflowClient, workspace: Workspace, name: str) -> str:
    """Open the experiment of a model's runs, and give it the view that `ranked_link` opens."""
    experiment = open_experiment(client, workspace, name)
    if VIEW_TAG not in client.get_experiment(experiment).tags:
        client.set_experiment_tag(experiment, VIEW_TAG, json.dumps(VIEW))
    return experiment


def ranked_link(address: str, experiment: str) -> str:
    page = f"{address.rstrip('/')}/#/experiments/{experiment}/runs"
    return f"{page}?viewStateShareKey={VIEW_KEY}&workflowType=machine_learning"
