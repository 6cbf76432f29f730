"""Reading params.yaml and KEY=VALUE settings, and saying what is wrong with them."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from ruamel.yaml import YAML, YAMLError

from tkcast.config.params import FORMAT, Params
from tkcast.config.presets import PRESETS
from tkcast.errors import InputError, blaming, nearest

Settings = Mapping[str, Any]
"""Values under dotted keys, such as {"window.horizon": 48}."""

KEYS = list(Params().flat())
SECTIONS = {key.partition(".")[0] for key in KEYS if "." in key}
QUICK_CEILINGS = {"train.steps": 400, "train.members": 2, "tune.trials": 2, "tune.steps": 150}
MAX_BYTES = 1_000_000  # far more than any settings, and the YAML parser is slow on large files


def load_params(path: Path, settings: Settings | None = None) -> Params:
    with blaming(path):
        values = _flatten(read_mapping(path))
        params = make_params(values)
    # From the file's own values, so that another preset fills the keys that it leaves on `auto`.
    return make_params(values | _flatten(settings)) if settings else params


def make_params(values: Mapping[str, Any]) -> Params:
    """Build from nested or dotted keys. `auto` or an empty value gives the preset's."""
    flat = _flatten(values)
    if isinstance(version := flat.get("format"), int) and version > FORMAT:
        raise InputError(f"format {version} is newer than this tkcast reads ({FORMAT}). Upgrade tkcast.")
    for key in flat:
        _check_key(key)
    given = {key: value for key, value in flat.items() if not _is_auto(value)}
    nested: dict[str, Any] = {}
    for key, value in (PRESETS.get(str(given.get("model.preset")).strip().lower(), {}) | given).items():
        section, _, name = key.rpartition(".")
        (nested.setdefault(section, {}) if section else nested)[name] = value
    try:
        return Params.model_validate(nested)
    except ValidationError as error:
        raise InputError(" ".join(map(_describe, error.errors()))) from None


def changed(params: Params, settings: Settings) -> Params:
    """Return `params` with `settings` applied. Every other value stays as it is, so this cannot switch presets."""
    return make_params(params.flat() | _flatten(settings))


def quickened(params: Params) -> Params:
    """Lower each budget to that of a first look; a smaller one stays as it is."""
    values = params.flat()
    return changed(params, {key: min(values[key], most) for key, most in QUICK_CEILINGS.items()})


def parse_settings(assignments: Iterable[str]) -> dict[str, Any]:
    """Turn KEY=VALUE texts into settings, each value read as YAML."""
    settings = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals:
            raise InputError(f"--set {assignment!r} has no value. Write KEY=VALUE, such as window.horizon=48.")
        with blaming(f"--set {assignment}"):
            settings[key.strip()] = text if text == "," else _parse_yaml(text.encode())
    return _flatten(settings)


def read_mapping(path: Path) -> Mapping[str, Any]:
    if not path.is_file():
        raise InputError("no such file.")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"larger than the limit of {MAX_BYTES:,} bytes for a settings file.")
    values = _parse_yaml(path.read_bytes())
    if not isinstance(values, dict):
        raise InputError("expected lines of `key: value`. Restore it with `git checkout params.yaml`.")
    return values


def _parse_yaml(content: bytes) -> Any:
    try:
        return YAML(typ="safe", pure=True).load(content)
    except (YAMLError, ValueError, RecursionError) as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", None)
        where = f" at line {mark.line + 1}" if mark else ""
        raise InputError(
            f"not valid YAML{where}: {problem or str(error).splitlines()[0]}. "
            "Save it as UTF-8, indent with spaces and write `key: value`."
        ) from None


def _is_auto(value: Any) -> bool:
    return value is None or (isinstance(value, str) and value.strip().lower() in ("auto", ""))


def _flatten(values: Mapping[str, Any]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in values.items():
        if isinstance(value, Mapping):
            flat |= {f"{name}.{key}": inner for key, inner in value.items()}
        elif value is not None or name not in SECTIONS:
            flat[str(name)] = value
    return flat


def _check_key(key: str) -> None:
    if key in KEYS:
        return
    if key in SECTIONS:
        example = next(known for known in KEYS if known.startswith(f"{key}."))
        raise InputError(f"{key!r} is a section, not a key. Set one of its keys, such as {example!r}.")
    same_name = [known for known in KEYS if known.rpartition(".")[2] == key.rpartition(".")[2].lower()]
    guess = nearest(key, same_name) or next(iter(same_name), None) or nearest(key, KEYS)
    remedy = f"Did you mean {guess!r}?" if guess else "tkcast's docs/configuration.md lists every key."
    raise InputError(f"unknown key {key!r}. {remedy}")


def _describe(problem: Mapping[str, Any]) -> str:
    key = ".".join(str(part) for part in problem["loc"][:2])
    reason = problem["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    if key in SECTIONS or not key:
        return f"{reason}."
    shown = "a nested value" if isinstance(problem["input"], list | dict) else repr(problem["input"])
    return f"{key} cannot be {shown}: {reason}."
