"""Keeping a method's last result. A blend's contenders, and then its bands, each ask about the same windows."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

F = TypeVar("F", bound=Callable[..., Any])


def keeps_last_answer(function: F) -> F:
    """Wrap a function of an object and of arrays. Neither the object nor a result may be changed afterwards."""
    name = f"_last_{function.__name__}"

    @functools.wraps(function)
    def answer(owner: object, *arrays: np.ndarray) -> Any:
        asked, result = vars(owner).get(name, (None, None))
        if asked is None or not all(map(np.array_equal, asked, arrays)):
            result = function(owner, *arrays)
            vars(owner)[name] = [own.copy() for own in arrays], result
        return result

    return cast(F, answer)
