"""What became of a run's model."""

from dataclasses import dataclass

from tkcast.upkeep.decision import Decision


@dataclass(frozen=True)
class Registration:
    run_id: str
    name: str
    version: int
    is_new: bool
    champion: int | None
    decision: Decision | None
    """None if the model had been judged before, or is an experiment."""
    experiment: list[str]
    """The keys in which its job differs from that of params.yaml. Such a model is not put to the gate."""
