"""Edits to a workspace's own YAML files. Each keeps what the user has written there, comments included."""

import io
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from tkcast.files import write_text
from tkcast_pipelines.workspace.layout import Workspace

log = logging.getLogger(__name__)
# Neither DVC nor Prefect allows a key of ours. A file without the line is of format 1.
FORMAT_LINE = "# format: 2\n"
COLLISIONS = {
    f"tkcast_pipelines.flows.{flow}": "ENQUEUE" if flow == "forecast" else "CANCEL_NEW"
    for flow in ("ingest", "forecast", "adapt", "retrain")
}


def is_outdated(path: Path) -> bool:
    return "# format: " not in path.read_text(encoding="utf-8")


def migrate_dvc_yaml(workspace: Workspace) -> None:
    """Declare the file of overrides, which `dvc params diff` then reads."""
    overrides = workspace.overrides.relative_to(workspace.root).as_posix()

    def edit(document: Any) -> None:
        if overrides not in document.setdefault("params", []):
            document["params"].append(overrides)
            document["stages"]["configure"]["outs"].insert(0, {overrides: {"cache": False}})

    _migrate(workspace.root / "dvc.yaml", edit)


def migrate_prefect_yaml(workspace: Workspace) -> None:
    """Limit each of tkcast's deployments to one run at a time."""

    def edit(document: Any) -> None:
        for deployment in document["deployments"]:
            if (strategy := COLLISIONS.get(deployment.get("entrypoint"))) and "concurrency_limit" not in deployment:
                deployment.insert(1, "concurrency_limit", {"limit": 1, "collision_strategy": strategy})

    _migrate(workspace.root / "prefect.yaml", edit)


def quote_dates(path: Path) -> None:
    """Put quotes around each date in a params file. DVC stops at a bare one, whatever it was asked to do."""
    text = path.read_text(encoding="utf-8-sig")
    try:
        spans = _date_spans(YAML(typ="safe", pure=True).compose(text))
    except YAMLError:  # reading the params says what is wrong
        return
    for start, end in sorted(spans, reverse=True):
        # An anchor may stand before the date.
        start += text[start:end].index(" ") + 1 if text[start] == "&" else 0
        text = f'{text[:start]}"{text[start:end]}"{text[end:]}'
    if spans:
        write_text(path, text)
        log.info("The dates in %s are now in quotes, which DVC needs.", path.name)


def _date_spans(node: Node | None) -> set[tuple[int, int]]:
    if isinstance(node, MappingNode | SequenceNode):
        inner = [own for pair in node.value for own in pair] if isinstance(node, MappingNode) else node.value
        return set().union(*map(_date_spans, inner))
    return {(node.start_mark.index, node.end_mark.index)} if node and str(node.tag).endswith(":timestamp") else set()


def _migrate(path: Path, edit: Callable[[Any], None]) -> None:
    if not is_outdated(path):
        return
    yaml, text = YAML(), io.StringIO()
    yaml.width, yaml.preserve_quotes = 1000, True
    yaml.indent(mapping=2, sequence=4, offset=2)
    edit(document := yaml.load(path))
    yaml.dump(document, text)
    write_text(path, FORMAT_LINE + text.getvalue())
    log.info("%s is brought up to date. Commit it with your next change.", path.name)
