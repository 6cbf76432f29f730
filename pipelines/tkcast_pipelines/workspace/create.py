"""Making a workspace, or adopting a repository as one."""

import shutil
import subprocess
from collections.abc import Iterable, Sequence
from importlib import resources
from pathlib import Path

import pandas as pd

from tkcast.config.addresses import is_address
from tkcast.config.params import Params
from tkcast.config.writing import params_yaml
from tkcast.data.batches.checks import CheckedBatch
from tkcast.data.series.merge import Arrival
from tkcast.errors import InputError
from tkcast.files import replacing, write_text
from tkcast_pipelines.workspace.batches import digest_of, store_batch
from tkcast_pipelines.workspace.file_system import check_file_system
from tkcast_pipelines.workspace.layout import RAW, Workspace
from tkcast_pipelines.workspace.repository import quiet_dvc, version_raw_data
from tkcast_pipelines.workspace.schedules import followed

SHIPPED = ("dvc.yaml", "prefect.yaml", "prefect.toml", "mlflow.env")


def template(name: str) -> str:
    return (resources.files(__package__) / "templates" / name).read_text(encoding="utf-8")


def check_vacant(workspace: Workspace, data: str | None) -> None:
    """Refuse a folder in which making a workspace would overwrite something."""
    root = workspace.root
    if root.exists() and not root.is_dir():
        raise InputError(f"{root} is a file. Give a folder for the workspace.")
    others = [
        path
        for path in workspace.raw.glob("*")
        if not (data and not is_address(data) and Path(data).exists() and path.samefile(data))
    ]
    if workspace.raw_pointer.exists() or others:
        raise InputError(f"{root} already has data in {RAW}. Use it with `tkcast run`, or give a new folder.")
    for name in SHIPPED:
        if (root / name).exists() and (root / name).read_text(encoding="utf-8", errors="replace") != template(name):
            raise InputError(f"{root / name} exists and is not tkcast's. Move it away, or give a new folder.")
    if not shutil.which("git"):
        raise InputError("git is not installed. A workspace is a git repository: install git and try again.")
    # DVC deletes a stage's outputs before it runs the stage.
    for path in (workspace.model, root / "stages", workspace.reports):
        if path.exists():
            raise InputError(f"{path} exists, and the pipeline would overwrite it. Move it, or give a new folder.")


def create_workspace(
    workspace: Workspace,
    data: Sequence[Path],
    params: Params,
    keys: Iterable[str],
    batch: tuple[CheckedBatch, Path] | None = None,
    static: Sequence[Path] = (),
) -> None:
    """Copy in the tables, and write `keys` of `params` to params.yaml. Only a new repository gets a commit."""
    root = workspace.root
    new = [
        path for path in (root, root / ".git", root / ".dvc", workspace.raw, workspace.raw_pointer) if not path.exists()
    ]
    try:
        _fill(workspace, data, params, keys, batch, static)
    except BaseException:
        # What is half made, as on a full disk, would stand in the way of the next attempt.
        for path in new:
            shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
        raise


def _fill(
    workspace: Workspace,
    data: Sequence[Path],
    params: Params,
    keys: Iterable[str],
    batch: tuple[CheckedBatch, Path] | None,
    static: Sequence[Path],
) -> None:
    root = workspace.root
    root.mkdir(parents=True, exist_ok=True)
    check_file_system(root)
    ours = not (root / ".git").exists()
    if ours:
        git(root, "init", "--quiet", "--initial-branch=main")
        # `dvc exp` commits, which git refuses without an identity.
        for key, value in (("user.name", "tkcast"), ("user.email", "tkcast@localhost")):
            if not git(root, "config", key, check=False):
                git(root, "config", key, value)
    existing = workspace.params.read_text(encoding="utf-8") if workspace.params.exists() else None
    write_text(workspace.params, params_yaml(template("params.yaml"), params, keys, existing))
    for name in SHIPPED:
        schedule = followed(template(name), params)
        write_text(root / name, schedule.text if schedule else template(name))
    _ignore(root / ".gitignore", template("gitignore").splitlines())
    for folder, path in [*((workspace.raw, path) for path in data), *((workspace.static, path) for path in static)]:
        with replacing(folder / path.name) as scratch:
            shutil.copyfile(path, scratch)
    if batch:
        store_batch(workspace, batch[0], batch[1].name, digest_of(batch[1]), Arrival(pd.Timestamp.now("UTC"), False))
    _start_dvc(root)
    version_raw_data(workspace)
    workspace.inbox.mkdir(exist_ok=True)
    if ours:
        made = [
            ".dvc",
            ".dvcignore",
            ".gitignore",
            "params.yaml",
            *SHIPPED,
            "data/.gitignore",
            "data/raw.dvc",
        ]
        git(root, "add", "--", *made, check=False)
        git(root, "-c", "commit.gpgsign=false", "commit", "--quiet", "--no-verify", "-m", "Make the workspace")


def _start_dvc(root: Path) -> None:
    from dvc.repo import Repo

    with (
        quiet_dvc(root),
        Repo(str(root)) if (root / ".dvc").is_dir() else Repo.init(str(root)) as repo,
        repo.config.edit() as config,
    ):
        config["core"].update(analytics=False, check_update=False)


def _ignore(path: Path, patterns: list[str]) -> None:
    lines = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
    write_text(path, "\n".join([*lines, *(pattern for pattern in patterns if pattern not in lines)]) + "\n")


def git(root: Path, *arguments: str, check: bool = True) -> str:
    return subprocess.run(["git", *arguments], cwd=root, check=check, stdout=subprocess.PIPE, text=True).stdout.strip()
