"""Prints each requirement of pyproject.toml at the lowest release that it admits, for `make test-oldest`."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
for requirement in [
    *project["dependencies"],
    *(own for extra in project["optional-dependencies"].values() for own in extra),
]:
    if found := re.match(r"([\w.-]+)(?:\[\w+\])?>=([\d.]+)", requirement):
        print(f"{found[1]}=={found[2]}")
