"""The error that a user can mend, and help in wording it."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

# How alike a misspelt name must be to the one that is suggested for it.
LEAST_LIKENESS = 0.6


class InputError(ValueError):
    """Bad data or settings. The message names the cause and the remedy."""

    blamed = False


@contextmanager
def blaming(source: object) -> Iterator[None]:
    """Put the name of the file at fault in front of an InputError raised inside, if it has none yet."""
    try:
        yield
    except InputError as error:
        if source and not error.blamed:
            error.args, error.blamed = (f"{source}: {error}",), True
        raise


@contextmanager
def errors_naming(address: str, copy: object) -> Iterator[None]:
    """Make errors name the address of what was fetched, and not the scratch path of its copy."""
    try:
        yield
    except InputError as error:
        error.args = (str(error).replace(str(copy), address),)
        raise


def nearest(word: str, choices: Iterable[str]) -> str | None:
    by_lower = {choice.lower(): choice for choice in choices}
    matches = difflib.get_close_matches(word.lower(), by_lower, n=1, cutoff=LEAST_LIKENESS)
    return by_lower[matches[0]] if matches else None


def listing(names: Iterable[object], most: int = 8) -> str:
    quoted = [repr(str(name)) for name in names]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest
