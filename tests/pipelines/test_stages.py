import shutil

import pandas as pd
import pytest
from ruamel.yaml import YAML

import tkcast
from tests.forecasting.world import SETTINGS, WITH_ARCHIVE
from tests.support import tiny_params
from tkcast.config.loading import make_params
from tkcast.data.reading.table import parse_table
from tkcast_pipelines.workspace import code_hash, fingerprints, parsed
from tkcast_pipelines.workspace.create import template
from tkcast_pipelines.workspace.layout import Workspace
from tkcast_pipelines.workspace.raw import read_raw


@pytest.fixture
def stages_changed_by(tmp_path, monkeypatch):
    """Edit a copy of the source, and return the stages whose code version changes."""

    def versions():
        code_hash._read_module.cache_clear()
        return {stage: fingerprints.code_version(stage) for stage in fingerprints.STAGES}

    def edit(file, old, new):
        before, path = versions(), tmp_path / file
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new, 1))
        return [stage for stage, version in versions().items() if version != before[stage]]

    copies = {name: shutil.copytree(folder, tmp_path / name) for name, folder in code_hash.PACKAGES.items()}
    monkeypatch.setattr(code_hash, "PACKAGES", copies)
    return edit


def test_dvc_yaml_has_every_stage_and_each_depends_on_its_stamp():
    stages = YAML(typ="safe").load(template("dvc.yaml"))["stages"]
    assert list(stages) == ["configure", *fingerprints.STAGES]
    for name, needs in fingerprints.STAGES.items():
        assert f"stages/configure/{name}.json" in stages[name]["deps"]
        assert set(stages[name].get("params", [])) <= set(needs.sections)


def test_new_code_changes_only_the_stages_that_run_it(stages_changed_by):
    change = "\nclass ", "\nCHANGED = 1\nclass "
    assert stages_changed_by("tkcast/models/timetk/network/kan.py", *change) == ["tune", "train", "refit", "evaluate"]
    assert stages_changed_by("tkcast/report/page.css", "{", "{ color: red;") == ["evaluate"]
    assert "validate" in stages_changed_by("tkcast_pipelines/workspace/data_files.py", '".~"', '"."')


def test_comments_and_docstrings_change_no_stage(stages_changed_by):
    assert stages_changed_by("tkcast/errors.py", '"""', '# A comment.\n"""Reworded. ') == []
    assert stages_changed_by("tkcast/errors.py", 'ValueError):\n    """', 'ValueError):\n    """Reworded. ') == []


def test_a_new_version_changes_every_stage_and_a_misnamed_module_is_an_error(monkeypatch):
    before = set(map(fingerprints.code_version, fingerprints.STAGES))
    monkeypatch.setattr(tkcast, "__version__", "99.0")
    assert not before & set(map(fingerprints.code_version, fingerprints.STAGES))
    with pytest.raises(ModuleNotFoundError):
        code_hash.code_hash("tkcast.data.misnamed")


def test_raw_files_of_different_kinds_are_read_as_one_table(load, tmp_path):
    workspace, columns = Workspace(tmp_path), tiny_params({"data.time": "time"}).data
    workspace.raw.mkdir(parents=True)
    load[:500].to_csv(workspace.raw / "january.csv", index=False)
    load[500:].rename(columns=str.upper).to_parquet(workspace.raw / "later.parquet")
    (workspace.raw / "~$january.csv").write_bytes(b"\0\1")
    assert parse_table(read_raw(workspace, columns), columns).rows["y"].tolist() == load["y"].tolist()


def test_the_raw_data_is_parsed_once_until_it_changes_and_keeps_its_versions(tmp_path, monkeypatch):
    workspace, params, reads = Workspace(tmp_path), make_params(SETTINGS), []
    monkeypatch.setattr(parsed, "read_raw", lambda *given: reads.append(given) or read_raw(*given))
    workspace.raw.mkdir(parents=True)
    WITH_ARCHIVE.to_csv(workspace.raw / "load.csv", index=False)
    first, again = (parsed.parsed_raw(workspace, params) for _ in range(2))
    assert (len(reads), again.columns) == (1, first.columns)
    pd.testing.assert_frame_equal(again.rows, first.rows)
    assert again.versions["temperature"].tolist() == first.versions["temperature"].tolist()

    WITH_ARCHIVE.assign(y=WITH_ARCHIVE["y"] + 1).to_csv(workspace.raw / "load.csv", index=False)
    assert parsed.parsed_raw(workspace, params).rows["y"].tolist() == pytest.approx((first.rows["y"] + 1).tolist())
    whole, kept = parsed.parsed_raw(workspace, params), workspace.private / "parsed.parquet"
    for place in range(1000, 20_000, 4000):
        content = bytearray(kept.read_bytes())
        content[place] ^= 1
        kept.write_bytes(content)
        pd.testing.assert_frame_equal(parsed.parsed_raw(workspace, params).rows, whole.rows)
