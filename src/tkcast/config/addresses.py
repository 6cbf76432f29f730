"""The address of a database or of files, as params.yaml may hold it: with the names of variables for its secrets."""

import re
from collections.abc import Callable
from urllib.parse import unquote, unquote_plus

SECRET_NAMES = (
    r"[\w-]*(?:password|passwd|pwd|token|secret|signature|credential|key|sig|odbc_connect)|auth|code|appid|pass|jwt"
)
SECRET_QUERY = re.compile(rf"(?i)([?&;])({SECRET_NAMES})=([^\s&;'\"]+)")
VARIABLE = re.compile(r"\$(?:([A-Z_][A-Z0-9_]*)|\{([A-Z_][A-Z0-9_]*)\})")
# fsspec chains addresses, as in zip://*.csv::https://host/a.zip.
CHAIN = re.compile(r"(::)(?=[\w+]+://)")


def is_address(text: str) -> bool:
    return bool(re.match(r"[\w+.:-]+://", text) or VARIABLE.fullmatch(text))


def split_secrets(address: str, prefix: str) -> tuple[str, dict[str, str]]:
    """Put a variable's name, beginning with `prefix`, in the place of each secret. Also return the secrets by name."""
    secrets: dict[str, str] = {}

    def named(name: str, text: str, value: str) -> str:
        if not text or VARIABLE.fullmatch(text):
            return text
        secrets[name := prefix + re.sub(r"\W", "_", name.upper())] = value
        return f"${name}"

    def without_login(scheme: str, login: str) -> str:
        user, colon, password = login.partition(":")
        # On the web, a token often stands in the place of the user.
        if scheme.lower().endswith(("http", "https")) and not VARIABLE.fullmatch(password):
            user = named("user" if password else "token", user, unquote(user))
        return user + colon + named("password", password, unquote(password))

    address = with_logins(address, without_login)
    return SECRET_QUERY.sub(
        lambda own: f"{own[1]}{own[2]}={named(own[2], own[3], unquote_plus(own[3]))}", address
    ), secrets


def with_logins(address: str, change: Callable[[str, str], str]) -> str:
    """Replace what stands before each `@host` by what `change` makes of the scheme and of it."""
    parts = []
    for part in CHAIN.split(address):
        scheme, mark, rest = part.partition("://")
        end = _end_of_login(scheme, rest)
        parts.append(f"{scheme}{mark}{change(scheme, rest[:end])}{rest[end:]}" if end > 0 else part)
    return "".join(parts)


def _end_of_login(scheme: str, rest: str) -> int:
    """Find the @ before the host, or -1. People leave a / or a ? in a password unescaped, and an @ in a path."""
    authority = re.split("[/?]", rest)[0]
    user, colon, after = authority.partition(":")
    if not colon or "@" in user or VARIABLE.fullmatch(after.partition("@")[0]) or authority.startswith("["):
        return authority.rfind("@")
    if scheme.lower().endswith(("http", "https")):
        return authority.rfind("@") if "@" in authority or after.isdigit() else rest.find("@")
    first = rest.find("@")
    if after.isdigit() and "?" in rest[:first]:
        return -1
    return first + rest[first:].partition("?")[0].rfind("@") if first >= 0 else -1
