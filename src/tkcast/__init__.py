"""tkcast: a table goes in, a tuned forecaster comes out."""

from typing import TYPE_CHECKING, Any

from tkcast.errors import InputError

if TYPE_CHECKING:
    from tkcast.forecaster import Forecaster

__version__ = "0.2.0"
__all__ = ["Forecaster", "InputError", "__version__"]


def __getattr__(name: str) -> Any:
    # Importing torch takes seconds, which commands that only read data should not pay.
    if name == "Forecaster":
        from tkcast.forecaster import Forecaster

        return Forecaster
    raise AttributeError(f"module 'tkcast' has no attribute {name!r}")
