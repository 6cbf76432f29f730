"""Writing a params.yaml from the template, which holds every key with its default and its description."""

import io
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from tkcast.config.params import Params

# The keys that people change. Each section that dvc.yaml watches has one at least, since DVC refuses a section that
# is absent. `dvc exp run -S` also refuses a key that is absent, unless it is written as +KEY.
USUAL_KEYS = [
    *("format", "name", "seed"),
    *("data.target", "data.time", "data.series", "data.known", "data.observed", "data.static"),
    *("data.timezone", "data.holidays", "data.freq", "data.aggregate"),
    *("validate.rules", "split.validation_start", "split.test_start"),
    *("clean.max_gap", "clean.outliers", "clean.faults", "decompose.box_cox", "scale.method"),
    *("window.lookback", "window.horizon", "window.gap", "window.issue_time", "window.delay"),
    *("ensemble.contenders", "ensemble.pretrained", "model.preset", "model.width", "model.layers"),
    *("train.steps", "train.members", "train.learning_rate", "train.loss", "train.device"),
    *("tune.enabled", "tune.trials", "intervals.quantiles", "intervals.point", "submit.file", "submit.notify"),
]
KEY_LINE = re.compile(r"(?P<indent> *)(?P<name>\w+):(?P<value>.*?)(?: +# (?P<comment>.*))?")


def params_yaml(template: str, params: Params, keys: Iterable[str], existing: str | None = None) -> str:
    """Return the text of a params.yaml that holds the usual keys, and `keys` as they are set in `params`.

    An `existing` file keeps what it has, and gains the keys that it lacks.
    """
    keys = list(keys)
    wanted, yaml = {*USUAL_KEYS, *keys}, YAML()
    yaml.width = 1000  # a long list of columns stays on one line
    document = yaml.load(_shortened(template, wanted) if existing is None else existing)
    described = described_keys(template)
    for key, (value, comment) in described.items():
        if key in wanted:
            parent, name = _place_of(document, key)
            if name not in parent:
                # At the top of a section, since the blank line after it belongs to its last key.
                parent.insert(len(parent) if parent is document else 0, name, yaml.load(value))
                parent.yaml_add_eol_comment(comment, name, column=0)
    values = params.flat()
    for key in keys:
        value, (parent, name) = values[key], _place_of(document, key)
        if isinstance(value, list):
            value = yaml.seq(map(_quoted, value))
            value.fa.set_flow_style()
        # An empty value is written as the template has it: blank, or `auto`.
        parent[name] = yaml.load(described[key][0]) if value is None else _quoted(value)
    text = io.StringIO()
    yaml.dump(document, text)
    return text.getvalue()


def described_keys(template: str) -> dict[str, tuple[str, str]]:
    """Map each key of the template to its value as written, and its comment."""
    lines = ((key, KEY_LINE.fullmatch(line)) for key, line in _keyed_lines(template))
    return {key: (line["value"].strip(), line["comment"]) for key, line in lines if line and line["comment"]}


def _keyed_lines(template: str) -> Iterator[tuple[str, str]]:
    """Yield each line with its dotted key or its section's name. A blank line or a comment has an empty key."""
    section = ""
    for line in template.splitlines():
        if not (found := KEY_LINE.fullmatch(line)):
            yield "", line
        elif found["indent"]:
            yield f"{section}.{found['name']}", line
        else:
            yield (section := found["name"]), line


def _shortened(template: str, keys: set[str]) -> str:
    """Drop the lines of all other keys, and the sections that this leaves empty."""
    kept = {"", *keys, *(key.partition(".")[0] for key in keys)}
    text = "\n".join(line for key, line in _keyed_lines(template) if key in kept)
    text = re.sub(r"\n+(?= )", "\n", text)  # blank lines within a section
    return re.sub(r"\n{3,}", "\n\n", text).rstrip() + "\n"


def _place_of(document: CommentedMap, key: str) -> tuple[CommentedMap, str]:
    """Return the mapping that holds `key`, and the key's name there. A section that is absent or empty is made."""
    section, _, name = key.rpartition(".")
    if not section or key in document:
        return document, key
    if not isinstance(document.get(section), Mapping):
        document[section] = CommentedMap()
    return document[section], name


def _quoted(value: Any) -> Any:
    """Quote any text that is not a plain word. Unquoted, some texts such as `?a` in a list do not read back."""
    return DoubleQuotedScalarString(value) if isinstance(value, str) and not value.isidentifier() else value
