"""The registry as a reader sees it. MLflow is imported only for what has changed since the last command."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from tkcast.config.params import Params
from tkcast.errors import InputError
from tkcast.forecaster import Forecaster
from tkcast.upkeep.decision import Decision
from tkcast_pipelines.tracking.model_cache import ModelCache, copy_name
from tkcast_pipelines.tracking.stamp import registry_stamp
from tkcast_pipelines.workspace.layout import Workspace
from tkcast_pipelines.workspace.memos import remember, remembered

if TYPE_CHECKING:
    from tkcast_pipelines.tracking.registry import MlflowRegistry


class RegistrySnapshot:
    def __init__(self, workspace: Workspace, params: Params) -> None:
        self.workspace, self.params, self.name = workspace, params, params.name
        self._key, self._loaded = (params.name, registry_stamp(workspace)), dict[int, Forecaster]()
        self._facts = remembered(workspace, "registry", self._key, self._ask)
        self.champion, self.shadow = (own["version"] if own else None for own in self.lineages)
        self.decisions = [Decision.model_validate(own) for own in self._facts["decisions"]]

    @property
    def lineages(self) -> list[dict[str, Any] | None]:
        """Those of the champion and of its shadow."""
        return self._facts["lineages"]

    def load(self, version: int) -> Forecaster:
        if version not in self._loaded:
            copy = ModelCache(self.workspace, self.name).home / self._facts["copies"].get(str(version), "absent")
            try:
                self._loaded[version] = Forecaster.load(copy)
            except InputError:
                self._loaded[version] = self._registry.load(version)
        return self._loaded[version]

    def unseen_from(self, version: int) -> pd.Timestamp:
        """Return the time of the first row that a version has not learned from."""
        if str(version) not in (known := self._facts["unseen_from"]):
            known[str(version)] = self.load(version).deployed.unseen_from.isoformat()
            remember(self.workspace, "registry", self._key, self._facts)
        return pd.Timestamp(known[str(version)])

    @cached_property
    def _registry(self) -> "MlflowRegistry":
        from tkcast_pipelines.tracking.registry import MlflowRegistry

        return MlflowRegistry(self.workspace, self.params)

    def _ask(self) -> dict[str, Any]:
        from tkcast_pipelines.tracking.store import has_store

        if not has_store(self.workspace) or not (registry := self._registry).champion:
            return {"lineages": [None, None], "decisions": []}
        champion = registry.find(str(registry.champion))
        self._loaded[registry.champion] = registry.load(registry.champion)
        return {
            "lineages": [own and registry.lineage(own) for own in (registry.champion, registry.shadow)],
            "decisions": [decision.model_dump() for decision in registry.decisions],
            "copies": {str(registry.champion): copy_name(champion)} if champion else {},
            "unseen_from": {},
        }
