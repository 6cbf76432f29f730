"""tkcast: a table goes in, a tuned forecaster comes out."""

import importlib
from typing import TYPE_CHECKING, Any

from tkcast.errors import InputError

if TYPE_CHECKING:
    from tkcast.forecaster import Forecaster
    from tkcast.models.contender import Contender, Prediction, State

__version__ = "0.2.0"
__all__ = ["Contender", "Forecaster", "InputError", "Prediction", "State", "__version__"]


def __getattr__(name: str) -> Any:
    # Importing torch takes seconds, which commands that only read data should not pay.
    if name in __all__:
        return getattr(
            importlib.import_module(".forecaster" if name == "Forecaster" else ".models.contender", __name__), name
        )
    raise AttributeError(f"module 'tkcast' has no attribute {name!r}")
