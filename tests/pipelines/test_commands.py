"""The commands that train nothing, called in this process."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tkcast.config.loading import load_params
from tkcast.config.params import Params
from tkcast.config.writing import USUAL_KEYS, described_keys, params_yaml
from tkcast_pipelines.cli.main import main
from tkcast_pipelines.cli.tables import format_table
from tkcast_pipelines.stages.heading import stage_heading
from tkcast_pipelines.workspace.create import template


@pytest.fixture(autouse=True)
def in_folder_with_data(tmp_path, monkeypatch, load):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "no-identity"))
    load.to_csv("load.csv", index=False)


def git(*arguments):
    return subprocess.run(["git", *arguments], capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize("name", ["params.yaml", "dvc.yaml", "prefect.yaml"])
def test_the_checkouts_workspace_files_are_the_shipped_ones(name):
    shipped = params_yaml(template(name), Params(), []) if name == "params.yaml" else template(name)
    assert (Path(__file__).parents[2] / name).read_text() == shipped


def test_inspect_reports_and_writes_every_grid_row(load, capsys):
    pd.concat([load.drop(index=[5, 6]), load[10:11]]).to_csv("load.csv", index=False, date_format="%d/%m/%Y %H:%M")
    assert main(["inspect", "load.csv", "--target", "y", "--known", "wind", "--json", "--out", "clean.parquet"]) == 0
    facts = json.loads(capsys.readouterr().out)
    expected = {"rows": 1199, "series": 1, "freq": "h", "missing": 2, "duplicates": 1, "outliers": 0}
    assert facts.items() >= (expected | {"start": "2024-01-01T00:00:00", "end": "2024-02-19T23:00:00"}).items()
    cleaned = pd.read_parquet("clean.parquet")
    assert (cleaned.columns.tolist(), len(cleaned)) == (["time", "series", "y", "wind"], 1200)


def test_inspect_reports_too_little_data_without_refusing_it(load, capsys):
    load[:4].to_csv("load.csv", index=False)
    assert main(["inspect", "load.csv", "--target", "y"]) == 0
    assert "too few rows" in capsys.readouterr().out


def test_piped_output_has_names_as_they_are_and_is_not_wrapped_cut_or_coloured(load, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "20")
    monkeypatch.setenv("FORCE_COLOR", "1")
    load.rename(columns={"y": "[red]x[/]", "wind": ":smile:"}).to_csv("load.csv", index=False)
    assert main(["inspect", "load.csv", "--target", "[red]x[/]"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert lines[3:6:2] == ["target    '[red]x[/]'", "not used  'temperature', ':smile:'"]
    assert all(line == line.rstrip() and line.isprintable() for line in lines)


def test_a_table_aligns_figures_and_wide_characters():
    table = format_table(
        [["電力", "1.5", ""], ["a", "10.25", "differs"]], header=["[b]", "MAE", ""], right=[1], indent=2
    )
    assert table.splitlines() == ["  [b]     MAE", "  電力    1.5", "  a     10.25  differs"]


def test_on_a_narrow_terminal_a_table_wraps_and_loses_nothing(monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "30")
    table = format_table([["drift", "x" * 70]])
    assert (table.count("x"), max(map(len, table.splitlines()))) == (70, 30)


def test_a_stages_heading_is_styled_only_on_a_terminal_and_never_moves_the_cursor(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: False)
    assert stage_heading("decompose", 3, 9) == "[3/9] decompose"
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    heading = stage_heading("decompose", 3, 9)
    assert heading.startswith("\x1b[1m[3/9] decompose")
    assert re.sub(r"\x1b\[[\d;]*m", "", heading).isprintable()


def test_neither_the_library_nor_a_stage_nor_the_parser_imports_rich():
    modules = "tkcast.forecaster, tkcast_pipelines.cli.main, tkcast_pipelines.cli.running"
    subprocess.run([sys.executable, "-c", f"import sys, {modules}; assert 'rich' not in sys.modules"], check=True)


def test_out_never_replaces_the_input():
    before = Path("load.csv").read_bytes()
    assert main(["inspect", "load.csv", "--target", "y", "--out", "./load.csv"]) == 2
    assert Path("load.csv").read_bytes() == before


def test_init_makes_a_committed_workspace_without_a_git_identity():
    assert main(["init", "my site", "--data", "load.csv", "--target", "Y", "--horizon", "6", "--set", "seed=4"]) == 0
    params = load_params(Path("my site/params.yaml"))
    assert (params.name, params.seed, params.window.horizon) == ("my-site", 4, 6)
    assert (params.data.target, params.data.time) == (["y"], ["time"])
    assert git("-C", "my site", "status", "--porcelain") == ""
    assert "data/raw.dvc" in git("-C", "my site", "ls-files")
    assert "load.csv" not in git("-C", "my site", "ls-files")
    assert main(["init", "my site", "--sample"]) == 2
    assert [path.name for path in Path("my site/data/raw").iterdir()] == ["load.csv"]


def test_init_writes_the_usual_keys_and_those_that_were_set_or_inferred(load):
    load.to_csv("load.csv", index=False, date_format="%d/%m/%Y %H:%M")
    assert main(["init", "site", "--data", "load.csv", "--target", "y", "--set", "adapt.rank=8"]) == 0
    written = described_keys(Path("site/params.yaml").read_text())
    assert written.keys() - set(USUAL_KEYS) == {"adapt.rank", "data.day_first", "data.decimal"}
    assert written["data.day_first"] == ("true", described_keys(template("params.yaml"))["data.day_first"][1])


def test_init_adopts_a_repository_without_committing_to_it():
    git("init", "--quiet")
    Path(".gitignore").write_text("mine\n")
    assert main(["init", ".", "--sample"]) == 0
    assert git("rev-list", "--all") == ""
    assert Path(".gitignore").read_text().startswith("mine\n")


def test_init_leaves_a_folder_that_the_pipeline_would_overwrite():
    Path("model").mkdir()
    assert main(["init", ".", "--sample"]) == 2
    assert not Path("params.yaml").exists()


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda rows: rows, ["--known", "temperatur"], "load.csv: no column 'temperatur'"),
        (lambda rows: rows.assign(y="high"), [], "load.csv: column 'y', line 2"),
        (lambda rows: rows[:4], [], "load.csv: too few rows"),
        (lambda rows: rows.assign(y=np.nan), [], "load.csv: target column 'y' has no values"),
        (lambda rows: rows.assign(y=rows["y"].mask(rows.index == 9, np.inf)), [], "load.csv: column 'y', line 11"),
        (lambda rows: rows, ["--set", "window.horizn=3"], "Did you mean 'window.horizon'"),
        (lambda rows: rows, ["--holidays", "Narnia"], "data.holidays cannot be 'Narnia'"),
    ],
)
def test_init_refuses_bad_input_and_makes_nothing(load, capsys, change, options, message):
    change(load).to_csv("load.csv", index=False)
    assert main(["init", "site", "--data", "load.csv", "--target", "y", *options]) == 2
    assert message in capsys.readouterr().err
    assert not Path("site").exists()


def test_commands_say_what_they_need_first(monkeypatch, capsys):
    assert main(["run"]) == 2
    assert "not in a workspace" in capsys.readouterr().err
    main(["init", "site", "--sample"])
    monkeypatch.chdir("site")
    for command in (["forecast"], ["backtest", "--out", "b.csv"], ["reproduce", "abc"], ["adapt"], ["rollback"]):
        assert main(command) == 2
        assert "tkcast run" in capsys.readouterr().err
