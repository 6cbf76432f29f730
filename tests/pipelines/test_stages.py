import shutil

from ruamel.yaml import YAML

import tkcast
from tests.support import tiny_params
from tkcast.data.table import parse_table
from tkcast_pipelines.workspace import stamps
from tkcast_pipelines.workspace.create import template
from tkcast_pipelines.workspace.layout import Workspace
from tkcast_pipelines.workspace.raw import read_raw


def code_versions():
    stamps.code_version.cache_clear()
    versions = {stage: stamps.code_version(stage) for stage in stamps.STAGES}
    stamps.code_version.cache_clear()
    return versions


def test_dvc_yaml_has_every_stage_and_each_depends_on_its_stamp():
    stages = YAML(typ="safe").load(template("dvc.yaml"))["stages"]
    assert list(stages) == ["configure", *stamps.STAGES]
    for name, needs in stamps.STAGES.items():
        assert f"stages/configure/{name}.json" in stages[name]["deps"]
        assert set(stages[name].get("params", [])) <= set(needs.sections)


def test_new_code_changes_only_the_stages_that_use_it(tmp_path, monkeypatch):
    before = code_versions()
    monkeypatch.setattr(stamps, "LIBRARY", shutil.copytree(stamps.LIBRARY, tmp_path / "tkcast"))
    with (tmp_path / "tkcast/model/kan.py").open("a") as source:
        source.write("# changed\n")
    assert [s for s, code in code_versions().items() if code != before[s]] == ["tune", "train", "refit", "evaluate"]
    monkeypatch.setattr(tkcast, "__version__", "99.0")
    assert not set(code_versions().values()) & set(before.values())


def test_raw_files_of_different_kinds_are_read_as_one_table(load, tmp_path):
    workspace, columns = Workspace(tmp_path), tiny_params({"data.time": "time"}).data
    workspace.raw.mkdir(parents=True)
    load[:500].to_csv(workspace.raw / "january.csv", index=False)
    load[500:].rename(columns=str.upper).to_parquet(workspace.raw / "later.parquet")
    (workspace.raw / "~$january.csv").write_bytes(b"\0\1")
    assert parse_table(read_raw(workspace, columns), columns).rows["y"].tolist() == load["y"].tolist()
