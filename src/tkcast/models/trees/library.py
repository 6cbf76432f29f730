"""Importing LightGBM, which is put off until a model has trees."""

import sys
from typing import Any

from tkcast import processes
from tkcast.config.params import Params


def import_lightgbm(params: Params) -> Any:
    """Import it without its wrappers for scikit-learn, which take half a second, if no user's code could want them."""
    has_own_code = any(":" in name for name in params.ensemble.contenders or [])
    if is_hidden := processes.is_a_command and not has_own_code and "sklearn" not in sys.modules:
        sys.modules["sklearn"] = None  # type: ignore[assignment]
    try:
        import lightgbm
    finally:
        if is_hidden:
            del sys.modules["sklearn"]
    return lightgbm
