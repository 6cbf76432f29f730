"""The address of a database or of files, as params.yaml may hold it: with the names of variables for its secrets."""

import re
from urllib.parse import unquote, unquote_plus

# A user and a password, which may have a slash in it where a port could not stand; or a name or a token alone.
USER_INFO = re.compile(r"(?<=://)(?:[^\s/:]*:(?!\d+/)\S*|[^\s/]*)@")
SECRET_QUERY = re.compile(
    r"(?i)([?&])([\w-]*(?:password|passwd|pwd|token|secret|signature|credential|key|sig|odbc_connect))=([^\s&'\"]+)"
)
VARIABLE = re.compile(r"\$(?:([A-Z_][A-Z0-9_]*)|\{([A-Z_][A-Z0-9_]*)\})")
# Unlike a message, an address may have a space in its password.
LOGIN = re.compile(r"://(?:(?P<user>[^/:]*):(?!\d+/)(?P<password>.*)|(?P<alone>[^/]*))@")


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

    def in_login(found: re.Match[str]) -> str:
        if found["alone"] is None:
            return f"://{found['user']}:{named('password', found['password'], unquote(found['password']))}@"
        # Elsewhere than on the web, a word alone is the name of a user or a container.
        is_token = address.lower().startswith("http")
        return f"://{named('token', found['alone'], unquote(found['alone']))}@" if is_token else found[0]

    address = SECRET_QUERY.sub(lambda own: f"{own[1]}{own[2]}={named(own[2], own[3], unquote_plus(own[3]))}", address)
    return LOGIN.sub(in_login, address), secrets
