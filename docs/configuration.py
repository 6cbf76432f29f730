"""Writes configuration.md and the checkout's params.yaml, from the typed settings and the template: `make docs`."""

import json
from pathlib import Path
from typing import Any

from tkcast.config.params import Params
from tkcast.config.presets import PRESETS
from tkcast.config.writing import USUAL_KEYS, described_keys, params_yaml
from tkcast_pipelines.workspace.create import template

PAGE = Path(__file__).with_suffix(".md")
OPENING = """<!-- Written by `make docs`, from config/params.py and the comments in the template params.yaml. -->
# Configuration

Every key of params.yaml. `--set KEY=VALUE` and the `settings` of a Python `Forecaster` take the same ones. A key that
is absent, empty or `auto` takes its default, or its preset's value where [the last table](#presets) gives one. Lengths
are in time steps. This file goes into git, so it holds [no secret](sources.md#secrets).
Shared servers are named by [variables](team.md#variables).

`tkcast init` writes the keys in **bold**, and any other that you set or that it infers from the data. To change
another, add its line under its section. `dvc exp run -S` needs a `+` before a key that is not in the file:

```sh
dvc exp run -S train.steps=2000 -S +model.dropout=0.1
```
"""
KINDS = {"integer": "whole number", "number": "number", "string": "text", "boolean": "true, false", "object": "mapping"}
BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}


def page() -> str:
    schema, defaults, lines = Params.model_json_schema(), Params().flat(), [OPENING]
    meanings = described_keys(template("params.yaml"))
    cells = {key: shown(value) if value is not None or meanings[key][0] else "none" for key, value in defaults.items()}
    sections = {"General": {name: field for name, field in schema["properties"].items() if name in defaults}}
    for name, field in schema["properties"].items():
        if name not in defaults:
            fields = schema["$defs"][field["$ref"].rpartition("/")[2]]["properties"]
            sections[f"`{name}`"] = {f"{name}.{key}": own for key, own in fields.items()}
    for title, fields in sections.items():
        lines += [f"## {title}\n", "| key | default | takes | means |", "|---|---|---|---|"]
        lines += [f"| {named(k)} | {cells[k]} | {takes(field)} | {meanings[k][1]} |" for k, field in fields.items()]
        lines.append("")
    lines += [
        "## Presets\n",
        f"| key | {' | '.join(f'`{name}`' for name in PRESETS)} |",
        "|---" * (len(PRESETS) + 1) + "|",
    ]
    for key in (key for key in defaults if any(key in preset for preset in PRESETS.values())):
        lines.append(f"| `{key}` | {' | '.join(shown(own.get(key, defaults[key])) for own in PRESETS.values())} |")
    return "\n".join(lines) + "\n"


def named(key: str) -> str:
    return f"**`{key}`**" if key in USUAL_KEYS else f"`{key}`"


def shown(value: Any) -> str:
    return "auto" if value is None else f"`{json.dumps(value).replace(chr(34), '')}`"


def takes(field: dict[str, Any]) -> str:
    if "anyOf" in field:
        return " or ".join(takes(choice) for choice in field["anyOf"] if choice.get("type") != "null")
    if "enum" in field:
        return ", ".join(f"`{choice}`" for choice in field["enum"])
    if field.get("type") == "array":
        return f"list: {takes(field['items'])}"
    bounds = [f"{sign} {field[key]:,}" for key, sign in BOUNDS.items() if key in field]
    return " ".join([KINDS[field.get("type", "object")], ", ".join(bounds)]).strip()


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
    (PAGE.parents[1] / "params.yaml").write_text(params_yaml(template("params.yaml"), Params(), []), encoding="utf-8")
