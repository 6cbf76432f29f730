"""Taking an address's secrets from the environment, and keeping them there."""

import os
import re
from urllib.parse import quote

from tkcast.config.addresses import LOGIN, VARIABLE, split_secrets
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
        if found.start() == 0:  # a whole address
            for secret in split_secrets(os.environ[name], "")[1].values():
                keep_secret(secret)
            return os.environ[name]
        keep_secret(os.environ[name])
        return quote(os.environ[name], safe="")

    login = LOGIN.search(address)
    if login and login["password"] and any(name not in os.environ for name in variables_of(login["password"])):
        address = address.replace(login[0], f"://{login['user']}@")
    return VARIABLE.sub(value_of, address)


def unset_note(address: str) -> str:
    return "".join(f" {name} is not set." for name in variables_of(address) if name not in os.environ)
