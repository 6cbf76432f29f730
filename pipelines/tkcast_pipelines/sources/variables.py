"""Completing an address: its secrets from the environment, where they stay, and its path from a folder."""

import os
import re
from pathlib import Path
from urllib.parse import quote, unquote

from tkcast.config.addresses import SECRET_QUERY, VARIABLE, split_secrets, with_logins
from tkcast.errors import InputError
from tkcast_pipelines.credentials import keep_secret

SOURCE_PREFIX, SUBMIT_PREFIX = "TKCAST_SOURCE_", "TKCAST_SUBMIT_"


def without_secrets(address: str, prefix: str) -> str:
    """Move the secrets of an address that was typed to this process's environment, and name their variables instead."""
    address, secrets = split_secrets(address, prefix)
    os.environ.update(secrets)
    return address


def variables_of(address: str) -> list[str]:
    return [bare or braced for bare, braced in VARIABLE.findall(address)]


def expanded(address: str) -> str:
    """Fill in the variables. A password's may be unset, since a driver has its own, such as PGPASSWORD."""

    def value_of(found: re.Match[str]) -> str:
        if (name := found[1] or found[2]) not in os.environ:
            raise InputError(f"its address needs the variable {name}, which is not set.")
        return os.environ[name]

    def escaped(text: str) -> str:
        return VARIABLE.sub(lambda found: quote(value_of(found), safe=""), text)

    def login(scheme: str, text: str) -> str:
        user, _, password = text.partition(":")
        return escaped(user if any(name not in os.environ for name in variables_of(password)) else text)

    address = SECRET_QUERY.sub(lambda found: escaped(found[0]), with_logins(address, login))
    address = VARIABLE.sub(value_of, address)
    for secret in split_secrets(address, "")[1].values():
        keep_secret(secret)
    return address


def anchored(address: str, folder: Path) -> str:
    """Make the relative path of a SQLite file or a file:// address absolute, from that folder."""
    if found := re.fullmatch(r"(sqlite[\w+]*:///)([^/$?:][^?]*)(.*)", address):
        return f"{found[1]}{quote(str((folder / unquote(found[2])).resolve()), safe='/ ')}{found[3]}"
    return re.sub(r"^file://(?=[^/$~])", lambda _: f"file://{folder.resolve()}/", address)


def unset_note(address: str) -> str:
    return "".join(f" {name} is not set." for name in variables_of(address) if name not in os.environ)
