"""What became of a run's model."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Registration:
    run_id: str
    name: str
    version: int
    is_new: bool
    champion: int
    reason: str
