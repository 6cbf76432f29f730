"""A workspace's rows so far, as each of the models that the loop compares observes them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

from tkcast.config.params import AdaptParams
from tkcast.data.model_reading import read_alike
from tkcast.data.observations import Observations
from tkcast.data.reading.packing import is_large
from tkcast.data.reading.raw import Frame
from tkcast.data.series.panel import Panel
from tkcast.data.series.partitions import sampled
from tkcast.data.series.split import settled
from tkcast.data.time_grid.cadence import Cadence
from tkcast.models.fitted import FittedModel


class LiveData:
    """Rows are parsed once for all models that read them alike, and not at all if the `known` observations will do."""

    def __init__(self, read: Callable[[], Frame], params: AdaptParams, known: Sequence[Observations] = ()) -> None:
        self._read, self.params, self._known = read, params, list(known)
        self._samples: dict[int, Observations] = {}
        self._view: Callable[[FittedModel], Observations] | None = None

    def observed_by(self, model: FittedModel) -> Observations:
        """Return every series. The loop itself judges and adapts by a large table's sample."""
        if own := next((known for known in self._known if known.preparation is model.preparation), None):
            return own
        if alike := next((known for known in self._known if read_alike(known.preparation, model.preparation)), None):
            own = replace(alike, preparation=model.preparation, params=model.params)
        else:
            own = self._view(model) if self._view else model.observe(self._read())
        self._known.append(own)
        return own

    def settled(self, model: FittedModel) -> "LiveData":
        """Leave out the provisional readings, from which nothing may learn and by which no model is judged."""
        return self._settled if model.preparation.columns.settling and not self._view else self

    def recorded(self, model: FittedModel) -> Panel:
        return self.sample(model).recorded

    def trusted(self, model: FittedModel) -> Panel:
        return self.sample(model).trusted

    def sample(self, model: FittedModel) -> Observations:
        whole = self.observed_by(model)
        if id(whole) not in self._samples:
            self._samples[id(whole)] = whole.viewed(sampled) if is_large(len(whole.recorded.values)) else whole
        return self._samples[id(whole)]

    def end(self, model: FittedModel) -> int:
        return self.observed_by(model).end

    def cadence(self, model: FittedModel) -> Cadence:
        return Cadence.of(model.preparation.grid, model.params.window, self.params)

    @cached_property
    def _settled(self) -> "LiveData":
        other = LiveData(self._read, self.params)
        other._view = lambda model: self.observed_by(model).viewed(settled)
        return other
