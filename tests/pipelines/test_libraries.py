"""Where tkcast relies on how a library or the system really behaves."""

import contextlib
import errno
import html
import os
import sqlite3
import sys

import pytest
from alembic import command
from hypothesis import given
from hypothesis import strategies as st
from mlflow import MlflowClient
from mlflow.store.db.utils import _get_alembic_config
from ruamel.yaml import YAML

from tkcast.config.loading import load_params
from tkcast.errors import InputError
from tkcast.upkeep.drift import Drift, Shift
from tkcast_pipelines.cli.main import main
from tkcast_pipelines.failures import PipelineError
from tkcast_pipelines.markdown import escaped
from tkcast_pipelines.production import upkeep
from tkcast_pipelines.production.forecasting import open_model
from tkcast_pipelines.production.ingestion import ingest_file
from tkcast_pipelines.tracking.registry import MlflowRegistry
from tkcast_pipelines.tracking.store import connect, find_runs
from tkcast_pipelines.workspace.file_system import check_file_system
from tkcast_pipelines.workspace.layout import Workspace
from tkcast_pipelines.workspace.migrations import quote_dates
from tkcast_pipelines.workspace.repository import version_raw_data

pytestmark = pytest.mark.usefixtures("own_mlflow")


@pytest.fixture
def site(trained):
    return Workspace(trained.copied("libraries").root)


def registry_of(site):
    return MlflowRegistry(site, load_params(site.params))


def refusal(registry, **more):
    return registry.decisions[-1].model_copy(update={"action": "refused"} | more)


def test_a_bare_date_in_params_yaml_does_not_stop_dvc(untrained):
    site = Workspace(untrained.root)
    site.params.write_text(
        text := site.params.read_text().replace("validation_start: 0.7", "validation_start: 2024-02-20")
    )
    version_raw_data(site)
    assert site.params.read_text() == text.replace("2024-02-20", '"2024-02-20"')


def test_dates_are_quoted_wherever_they_stand(tmp_path):
    text = "é: &first 2024-03-20  # 2024-01-01\nb: [{min_value: 2024-03-20 10:00:00}, *first, '2024-03-21']\n"
    (path := tmp_path / "params.yaml").write_text(text, encoding="utf-8-sig")
    quote_dates(path)
    assert YAML(typ="safe").load(path) == {
        "é": "2024-03-20",
        "b": [{"min_value": "2024-03-20 10:00:00"}, "2024-03-20", "2024-03-21"],
    }


def test_a_long_decision_fits_mlflows_tags_and_a_long_drift_names_its_largest_shifts(site):
    shifts = [Shift(column=f"sensor {number}", what="level", effect=4 + number) for number in range(100)]
    said = Drift(error=None, expected_error=None, error_drifted=False, shifts=shifts).describe()
    assert ("'sensor 99'" in said, said.endswith("95 more shifts"), len(said) < 500) == (True, True, True)
    registry = registry_of(site)
    registry.apply(refusal(registry, reason='"é" ' * 5000, drift='"é" ' * 5000))
    assert [decision.action for decision in registry_of(site).decisions] == ["promoted", "refused"]


def test_runs_beyond_the_first_page_are_found(site):
    client = connect(site)
    experiment = client.create_experiment("many")
    with contextlib.closing(sqlite3.connect(site.root / "mlflow.db")) as database, database:
        rows = [(f"{number:032x}", experiment) for number in range(1005)]
        insert = "insert into runs (run_uuid, experiment_id, name, status, lifecycle_stage, start_time, user_id)"
        database.executemany(f"{insert} values (?, ?, 'r', 'FINISHED', 'active', 1, 'u')", rows)
    assert len({run.info.run_id for run in find_runs(client, [experiment], "")}) == 1005


def test_a_store_of_an_earlier_mlflow_is_backed_up_and_migrated(site):
    database = site.root / "mlflow.db"
    command.downgrade(_get_alembic_config(f"sqlite:///{database}"), "-1")
    assert registry_of(site).champion == 1
    (backup,) = site.root.glob("mlflow.db.before-*")
    versions = [
        sqlite3.connect(path).execute("select * from alembic_version").fetchall() for path in (backup, database)
    ]
    assert versions[0] != versions[1]


def test_a_store_of_a_later_mlflow_is_refused_and_left_alone(site):
    with contextlib.closing(sqlite3.connect(site.root / "mlflow.db")) as database, database:
        database.execute("update alembic_version set version_num = 'later'")
    with pytest.raises(PipelineError, match=r"cannot migrate mlflow\.db, which is left as it was"):
        connect(site)
    assert sqlite3.connect(site.root / "mlflow.db").execute("select * from alembic_version").fetchall() == [("later",)]


def test_only_one_clone_moves_a_shared_champion_until_another_takes_over(site, trained, monkeypatch):
    shared, clone = f"sqlite:///{site.root}/mlflow.db", Workspace(trained.copied("clone").root)
    for module in ("tracking.store", "tracking.keeper", "production.upkeep"):
        monkeypatch.setattr(f"tkcast_pipelines.{module}.SERVER", shared)
    first, second = registry_of(site), registry_of(clone)
    first.apply(refusal(first))
    with pytest.raises(InputError, match="keeps the champion of load-site"):
        second.apply(refusal(second))
    assert upkeep.register(clone, load_params(clone.params)).keeper
    upkeep.take_over(clone)
    with pytest.raises(InputError, match="tkcast take-over"):
        upkeep.roll_back(site)
    second.apply(refusal(second))
    assert len(registry_of(site).decisions) == 3


def test_nothing_is_decided_if_the_champion_was_moved_meanwhile_and_a_foreign_one_is_named(site, tmp_path):
    registry = registry_of(site)
    (tmp_path / "other").mkdir()
    registry.client.create_model_version("load-site", (tmp_path / "other").as_uri())
    registry.client.set_registered_model_alias("load-site", "champion", "2")
    with pytest.raises(PipelineError, match="an alias was moved"):
        registry.apply(refusal(registry))
    with pytest.raises(InputError, match="models:/load-site/2 holds no tkcast forecaster"):
        open_model(site, load_params(site.params), None)


def test_a_file_system_without_hard_links_will_do(untrained, monkeypatch):
    def refuse(*arguments, **options):
        raise OSError(errno.EPERM, "no hard links here")

    monkeypatch.setattr(os, "link", refuse)
    assert ingest_file(Workspace(untrained.root), untrained.root.parent / "new.csv").changed
    assert len(untrained.runs("ingest")) == len(list(untrained.root.glob("mlartifacts/data/files/md5/*/*.dir"))) == 1


def test_a_file_system_without_locks_and_windows_are_refused_clearly(tmp_path, monkeypatch, capsys):
    def refuse(*arguments):
        raise OSError(errno.ENOLCK, "No locks available")

    check_file_system(tmp_path)
    monkeypatch.setattr("fcntl.flock", refuse)
    with pytest.raises(InputError, match="Put the workspace on a local disk"):
        check_file_system(tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        status = main(["run"])
    assert (status, "Use WSL" in capsys.readouterr().err) == (1, True)


@given(st.text("ab<>[]()*_`|#!&:/\n\\"))
def test_markdown_keeps_text_as_text(text):
    assert not set(escaped(text)) & set("<>[]*_`|!\n\\")
    assert html.unescape(escaped(text)) == " ".join(text.split())


def test_an_attempt_that_is_repeated_still_reports_the_new_rows_and_the_promotion(site, monkeypatch):
    def twice(method, work):
        with monkeypatch.context() as patch:
            patch.setattr(MlflowClient, method, lambda *_: 1 / 0)
            with pytest.raises(ZeroDivisionError):
                work()
        return work()

    assert twice("set_terminated", lambda: ingest_file(site, site.root.parent / "new.csv")).changed
    earlier = upkeep.count_decisions(site)
    done = twice("set_model_version_tag", lambda: upkeep.run_loop(site, due=True, since=earlier))
    assert [decision.action for decision in done.decisions] == ["promoted"]
