"""Every kind of model, by the name that `ensemble.contenders` gives it."""

from tkcast.config.params import Params
from tkcast.models.contender import Contender
from tkcast.models.linear.contender import Linear
from tkcast.models.seasonal_naive import SeasonalNaive
from tkcast.models.timetk.contender import TimeTK

CONTENDERS: dict[str, type[Contender]] = {kind.name: kind for kind in (TimeTK, Linear, SeasonalNaive)}


def chosen_contender(params: Params) -> type[Contender]:
    return CONTENDERS[params.ensemble.contender]
