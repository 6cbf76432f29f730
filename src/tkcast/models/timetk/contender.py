"""Time-TK as a contender: networks of one design, whose forecasts are averaged."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import nn

from tkcast.config.params import Params
from tkcast.data.features.inputs import InputSizes
from tkcast.data.features.pairs import every_target
from tkcast.data.features.windows import Windows
from tkcast.models.contender import Contender, ExportOptions, Internals, Prediction, State, tensors_under
from tkcast.models.examples import Examples
from tkcast.models.history import History
from tkcast.models.timetk import internals
from tkcast.models.timetk.adapter import Adapter, merged
from tkcast.models.timetk.export.portable import MeanOfNetworks, portable
from tkcast.models.timetk.network.network import Network, forecasts_of
from tkcast.models.timetk.training.lora import train_adapter
from tkcast.models.timetk.training.members import Member, repeat_members, train_members

# Enough to show where the networks look. Targets that attend to each other each make a window.
INSPECTED_WINDOWS, INSPECTED_JOINT_ORIGINS = 32, 4


@dataclass(frozen=True)
class TimeTK(Contender):
    name = "timetk"
    adapts = True

    networks: list[Network]
    trainings: list[History]
    adapter: Adapter | None = None

    @classmethod
    def fit(cls, examples: Examples, params: Params) -> Self:
        return cls._of(train_members(examples, params))

    def refit(self, examples: Examples, params: Params) -> Self:
        return self._of(repeat_members(examples, params, self.trainings))

    def predict(self, windows: Windows, origins: np.ndarray, targets: np.ndarray) -> Prediction:
        each = forecasts_of(self.merged_networks, windows, origins, targets)
        return Prediction(windows.in_original_units(each.mean(0), origins, targets), each.std(0, correction=0).numpy())

    def state(self) -> State:
        weights = {str(member): network.state_dict() for member, network in enumerate(self.networks)}
        weights |= {f"adapter.{n}": factors for n, factors in enumerate(self.adapter.factors if self.adapter else [])}
        facts = {
            "members": self.members,
            "sizes": asdict(self.networks[0].sizes),
            "adapted_until": self.adapted_until,
            "histories": [history.model_dump(mode="json") for history in self.trainings],
        }
        return State(facts, {f"{part}.{name}": own[name] for part, own in weights.items() for name in own})

    @classmethod
    def from_state(cls, state: State, params: Params) -> Self:
        facts, networks, adapter = state.facts, [], None
        for member in range(facts["members"]):
            with torch.random.fork_rng([]):
                network = Network(InputSizes(**facts["sizes"]), params.model)
            network.load_state_dict(tensors_under(f"{member}.", state.tensors))
            networks.append(network.frozen())
        if (until := facts["adapted_until"]) is not None:
            adapter = Adapter([tensors_under(f"adapter.{n}.", state.tensors) for n in range(len(networks))], until)
        # A model of format 1 has no histories.
        return cls(networks, [History.model_validate(history) for history in facts.get("histories", [])], adapter)

    @cached_property
    def merged_networks(self) -> list[Network]:
        """The networks with the adapter added to their weights."""
        return list(map(merged, self.networks, self.adapter.factors)) if self.adapter else self.networks

    @property
    def histories(self) -> Sequence[History]:
        return self.trainings

    @property
    def members(self) -> int:
        return len(self.networks)

    def first_members(self, count: int) -> Self:
        return replace(self, networks=self.merged_networks[:count], trainings=self.trainings[:count], adapter=None)

    @property
    def adapted_until(self) -> int | None:
        return self.adapter.fitted_until if self.adapter else None

    def adapt(self, windows: Windows, until: int, params: Params, *, refit: bool) -> Self:
        return replace(
            self, adapter=Adapter(train_adapter(self.networks, self.adapter, windows, params, refit=refit), until)
        )

    def internals(self, windows: Windows, origins: np.ndarray, target: int) -> Internals:
        networks, few = self.merged_networks, origins[:: max(len(origins) // INSPECTED_WINDOWS, 1)]
        if networks[0].params.channel_attention:
            batch = windows.batch(*every_target(few[:INSPECTED_JOINT_ORIGINS], windows.sizes.targets))
        else:
            batch = windows.batch(few, np.full(len(few), target))
        covariates = windows.preparation.encoding.known_features(
            windows.panel.before(windows.panel.start.min() + 1)
        ).names
        return Internals(
            curves=internals.kan_curves(networks[0], covariates),
            offsets=internals.offset_weights(networks),
            averages=internals.ema_weights(networks),
            attention=internals.attention_by_lag(networks, batch),
            influence=internals.influence_by_lag(networks, batch),
        )

    def graph(self, options: ExportOptions | None) -> tuple[nn.Module, ExportOptions]:
        if options is None:
            return MeanOfNetworks(self.merged_networks), ExportOptions()
        networks, applied = zip(*(portable(network, options) for network in self.merged_networks), strict=True)
        return MeanOfNetworks(networks), applied[0]

    @classmethod
    def _of(cls, members: Sequence[Member]) -> Self:
        return cls([network for network, _ in members], [history for _, history in members])
