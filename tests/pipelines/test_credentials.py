import string
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tkcast_pipelines.credentials import redacted
from tkcast_pipelines.local_services.processes import free_port

FAILING = """
import logging, os
from tkcast_pipelines.credentials import redact_output
redact_output()
print(os.environ["PREFECT_API_URL"], os.environ["PREFECT_API_AUTH_STRING"])
try:
    raise ValueError(os.environ["ADDRESS"])
except ValueError as error:
    logging.getLogger("a library").exception("cannot reach %s", error)
    raise
"""


@given(password=st.text(string.ascii_letters + string.digits + "%!$&*+=:@~-_.", min_size=1).map("pw{}".format))
def test_a_password_is_hidden_wherever_it_stands_in_a_uri(password):
    text = f"cannot reach 'postgresql+psycopg://ann:{password}@db:5432/runs'."
    assert redacted(text) == "cannot reach 'postgresql+psycopg://***@db:5432/runs'."
    assert "pw" not in redacted(f"postgresql://db/runs?user=ann&password={password.replace('&', '')} failed")
    assert "pw" not in redacted(f"https://ann:{password.replace('@', '')}/x@db/runs https://{password}@db/")


@pytest.mark.parametrize("password", ["123/ss", "p w", "p@s/s"])
def test_the_users_own_password_is_hidden_however_odd(password, monkeypatch):
    monkeypatch.setenv("TKCAST_OPTUNA_STORAGE", uri := f"postgresql://ann:{password}@db/trials")
    assert redacted(f"cannot reach {uri}") == "cannot reach postgresql://***@db/trials"


def test_other_addresses_stay_as_they_are():
    text = "models:/load@champion, http://db:5000/models/load@champion and ann@example.org"
    assert redacted(text) == text


@pytest.fixture
def user(untrained):
    return untrained


def test_libraries_logs_and_tracebacks_are_redacted_and_logins_leave_web_addresses(user):
    variables = {"ADDRESS": "s3://key:s3cret@store", "PREFECT_API_URL": "http://ann:p%40ss@host:4200/api"}
    done = user.tries(sys.executable, "-c", FAILING, **variables)
    assert (done.stderr.count("s3://***@store"), "s3cret" in done.stderr) == (3, False)
    assert done.stdout == "http://host:4200/api ann:p@ss\n"


@pytest.mark.parametrize(
    ("command", "variable", "scheme"),
    [
        ("status", "MLFLOW_TRACKING_URI", "http"),
        ("status", "MLFLOW_TRACKING_URI", "nosuch"),
        ("run", "PREFECT_API_URL", "http"),
    ],
)
def test_a_server_that_is_down_is_named_in_one_line_without_its_password(user, command, variable, scheme):
    variables = {variable: f"{scheme}://ann:s3cret@127.0.0.1:{free_port()}/api", "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0"}
    done = user.tries("tkcast", command, **variables)
    assert (done.returncode, f"Check {variable}" in done.stderr.splitlines()[-1]) == (1, True), done.stderr
    assert not any(word in done.stderr for word in ("s3cret", "Traceback"))


def test_a_run_refuses_a_remotes_password_in_the_file_that_git_keeps(user):
    user.types("dvc", "remote", "add", "store", "https://ann:s3cret@127.0.0.1:1/data")
    refusal = user.types("tkcast", "run", status=2).stderr
    assert ("dvc remote modify --local" in refusal, "s3cret" in refusal) == (True, False)
