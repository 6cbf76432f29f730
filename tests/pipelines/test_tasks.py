"""Tasks and notices on a real Prefect server, in one process of their own: Prefect reads its address on import."""

import json
import sys

import pytest

from tkcast_pipelines.local_services.processes import free_port

pytestmark = pytest.mark.xdist_group("tasks")
SCRIPT = """
import json, sys, time
from pathlib import Path
from tkcast_pipelines.local_services.orchestration import any_prefect
from tkcast_pipelines.workspace.layout import Workspace

site, found = Workspace(Path.cwd()), {}
with any_prefect(site):
    from prefect import flow, get_client
    from prefect.blocks.notifications import SlackWebhook
    from prefect.states import Pending
    from tkcast.errors import InputError
    from tkcast_pipelines import flows
    from tkcast_pipelines.local_services import deployments
    from tkcast_pipelines.production import notices, tasks

    tasks.log_to_prefect()
    tasks.RETRY_SECONDS = [0.01] * 3

    def tried(*errors, seconds=0, minutes=1):
        calls = []

        def work():
            calls.append(time.sleep(seconds))
            if len(calls) <= len(errors):
                raise errors[len(calls) - 1]

        state = flow(lambda: tasks.as_task("work {x}", work, minutes)(), name="trial")(return_state=True)
        return len(calls), state.name, state.message

    found["transient"] = tried(ConnectionResetError("reset"), ConnectionResetError("reset"))
    found["bad input"] = tried(InputError("cannot read https://ann:s3cret@host/a.csv"))
    found["slow"] = tried(seconds=30, minutes=0.005)

    SlackWebhook(url=sys.argv[1]).save("ops")
    site.params.write_text(site.params.read_text().replace("  notify:", "  notify: slack-webhook/ops"))
    notices.notify(site, "drift", "text")

    # A deployment of the first release, whose worker is killed in a run.
    (site.root / "prefect.yaml").write_text("deployments: [{name: ingest, entrypoint: tkcast_pipelines.flows.ingest}]")
    with get_client(sync_client=True) as client:
        own = {"entrypoint": "tkcast_pipelines.flows.ingest", "parameters": {"workspace": str(site.root)}}
        deployment = client.create_deployment(client.create_flow(flows.ingest), "ingest", **own)
        deployments.follow_workspace(site)

        def begin():
            run = client.create_flow_run_from_deployment(deployment)
            client.set_flow_run_state(run.id, Pending())
            return run.id

        runs = [begin(), begin()]
        deployments.free_slots(site, only_worker=True)
        found["slots"] = [client.read_flow_run(run).state.name for run in [*runs, begin()]]
print(json.dumps(found))
"""


@pytest.fixture(scope="module")
def done(trained):
    # Nothing listens at the webhook's port.
    done = trained.copied("tasks").types(sys.executable, "-c", SCRIPT, f"json://127.0.0.1:{free_port()}/hook")
    return json.loads(done.stdout) | {"stderr": done.stderr}


def test_only_what_may_pass_is_tried_again_and_a_failure_gives_its_cause(done):
    assert done["transient"][:2] == [3, "Completed"]
    assert done["bad input"][:2] == [1, "Failed"]
    assert done["bad input"][2].endswith("cannot read https://***@host/a.csv")


def test_a_task_that_hangs_is_stopped(done):
    calls, state, message = done["slow"]
    assert (calls, state != "Completed", "timed out" in message) == (0, True, True)


def test_a_notice_that_slack_does_not_take_is_reported(done):
    assert "The notice of drift was not sent (NotificationError)" in done["stderr"]


def test_an_old_deployment_gets_a_limit_and_a_killed_run_does_not_keep_its_slot(done):
    assert done["slots"] == ["Crashed", "Cancelled", "Pending"]
