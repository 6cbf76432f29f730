"""What fits and searches leave behind. Reading it needs neither torch nor Optuna."""

from typing import Any

from tkcast.models.history import History
from tkcast.stored import Stored


class Trial(Stored):
    number: int
    settings: dict[str, Any]
    history: History

    @property
    def error(self) -> float:
        assert self.history.error is not None
        return self.history.error


class StageResult(Stored):
    name: str
    trials: list[Trial]
    """The first is the incumbent: the settings that the stage started from."""
    least_gain: float = 0.0
    """The share by which a trial must beat the incumbent, or chance would often choose."""

    @property
    def winner(self) -> Trial:
        best = min((trial for trial in self.trials if not trial.history.pruned), key=lambda trial: trial.error)
        return best if best.error < (1 - self.least_gain) * self.trials[0].error else self.trials[0]


class SearchResult(Stored):
    stages: tuple[StageResult, ...] = ()
    skipped: str | None = None
    """The reason, if there was no search."""

    @property
    def winners(self) -> dict[str, Any]:
        return {key: value for stage in self.stages for key, value in stage.winner.settings.items()}


def describe_settings(settings: dict[str, Any]) -> str:
    shown = {key.partition(".")[2]: value for key, value in settings.items()}
    return " ".join(f"{k}={v:.2g}" if isinstance(v, float) else f"{k}={as_choice(v)}" for k, v in shown.items())


def as_choice(value: Any) -> Any:
    """Turn a list into text, since Optuna's choices must be plain values."""
    return ",".join(map(str, value)) if isinstance(value, list) else value
