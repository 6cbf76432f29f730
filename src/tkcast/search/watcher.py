"""Hearing of a search while it runs."""

from typing import Any

from tkcast.search.results import StageResult, Trial


class Watcher:
    """This one ignores all that it is told."""

    def trial_started(self, stage: str, number: int, settings: dict[str, Any]) -> None:
        pass

    def trial_finished(self, stage: str, trial: Trial) -> None:
        pass

    def stage_finished(self, result: StageResult) -> None:
        pass
