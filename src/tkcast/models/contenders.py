"""Every kind of model, by the name that `ensemble.contenders` gives it."""

import pkgutil

from tkcast.config.params import Params
from tkcast.errors import InputError
from tkcast.models.contender import Contender
from tkcast.models.linear.contender import Linear
from tkcast.models.pretrained.contender import Chronos
from tkcast.models.pretrained.source import require_extra
from tkcast.models.seasonal_naive import SeasonalNaive
from tkcast.models.statistical.intermittent import Intermittent
from tkcast.models.statistical.regression import Regression
from tkcast.models.statistical.smoothing import ETS, Theta
from tkcast.models.timetk.contender import TimeTK
from tkcast.models.trees.contender import Trees

BY_DEFAULT = (TimeTK, Trees, Regression, ETS, Theta, Intermittent, Linear, SeasonalNaive)
CONTENDERS: dict[str, type[Contender]] = {kind.name: kind for kind in (*BY_DEFAULT, Chronos)}


def contender_class(name: str) -> type[Contender]:
    """Find a built-in kind, or import `package.module:Class`."""
    if name in CONTENDERS:
        return CONTENDERS[name]
    try:
        kind = pkgutil.resolve_name(name)
    except Exception as error:  # the user's module may raise anything
        cause = f"{type(error).__name__}: {error}"
        raise InputError(
            f"the contender {name!r} cannot be imported ({cause}). Install it, or put its file in the workspace."
        ) from None
    if not (isinstance(kind, type) and issubclass(kind, Contender)):
        raise InputError(f"the contender {name!r} is no subclass of tkcast.Contender.")
    return kind


def entered_classes(params: Params) -> dict[str, type[Contender]]:
    """Return the kinds that the settings ask for. Under `auto`, some may turn out not to suit the table."""
    names = list(params.ensemble.contenders or (kind.name for kind in BY_DEFAULT))
    if params.ensemble.pretrained:
        require_extra()
        names.append(Chronos.name)
    return {name: contender_class(name) for name in names}
