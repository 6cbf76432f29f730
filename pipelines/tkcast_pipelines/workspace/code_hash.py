"""Hashes the code that a module runs: its own, and that of every tkcast module that it imports."""

import ast
import functools
import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

import tkcast

PACKAGES = {"tkcast": Path(tkcast.__file__).parent, "tkcast_pipelines": Path(__file__).parents[1]}
# A new version of one of these may change a number.
NUMERIC_LIBRARIES = {"holidays", "lightgbm", "numpy", "optuna", "pandas", "scipy", "torch"}
# The report's templates lie beside its code.
TEMPLATE_SUFFIXES = (".html", ".css", ".js")


@dataclass(frozen=True)
class Module:
    digest: bytes
    imports: set[str]


def code_hash(*modules: str) -> str:
    """Hash the named modules and all that they import. Comments, docstrings and layout do not count."""
    if absent := [name for name in modules if _path_of(name) is None]:
        raise ModuleNotFoundError(absent[0])
    found: dict[str, Module] = {}
    waiting, libraries = set(modules), set[str]()
    while waiting:
        name = waiting.pop()
        libraries |= NUMERIC_LIBRARIES & {name.partition(".")[0]}
        if name not in found and (path := _path_of(name)):
            found[name] = _read_module(path)
            waiting |= found[name].imports
    digest = hashlib.sha256(" ".join(map(library_version, sorted(libraries))).encode())
    for name in sorted(found):
        digest.update(found[name].digest)
    return digest.hexdigest()[:12]


@functools.cache
def library_version(name: str) -> str:
    """Return the version without a suffix such as +cpu, so that machines with and without a GPU agree."""
    return metadata.version(name).partition("+")[0]


def _path_of(name: str) -> Path | None:
    """Find a tkcast module's file. The packages' own top files are left out: `tkcast` leads to every module."""
    package, *parts = name.split(".")
    if package not in PACKAGES or not parts:
        return None
    stem = PACKAGES[package].joinpath(*parts)
    return next((path for path in (stem.with_suffix(".py"), stem / "__init__.py") if path.is_file()), None)


@functools.cache
def _read_module(path: Path) -> Module:
    tree, imports = ast.parse(path.read_bytes()), set[str]()
    for statement in _prune(tree):
        if isinstance(statement, ast.Import):
            imports |= {alias.name for alias in statement.names}
        elif isinstance(statement, ast.ImportFrom):
            imports |= {str(statement.module), *(f"{statement.module}.{alias.name}" for alias in statement.names)}
    templates = (own.read_bytes() for suffix in TEMPLATE_SUFFIXES if (own := path.with_suffix(suffix)).is_file())
    return Module(hashlib.sha256(b"".join([ast.dump(tree).encode(), *templates])).digest(), imports)


def _prune(node: ast.AST) -> Iterator[ast.AST]:
    """Remove docstrings and TYPE_CHECKING blocks, which never run. Yield each statement that is left."""
    for block in ("body", "orelse", "handlers", "finalbody", "cases"):
        if hasattr(node, block):
            setattr(node, block, [statement for statement in getattr(node, block) if _runs(statement)])
            for statement in getattr(node, block):
                yield statement
                yield from _prune(statement)


def _runs(statement: ast.AST) -> bool:
    match statement:
        case ast.Expr(value=ast.Constant()) | ast.If(test=ast.Name(id="TYPE_CHECKING")):
            return False
    return True
