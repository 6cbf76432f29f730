"""How each contender did. Reading it needs no torch."""

from tkcast.stored import Stored

Metrics = dict[str, dict[str, float]]
"""Part, then metric."""


class Leaderboard(Stored):
    metrics: dict[str, Metrics] = {}
    """By contender, with `blend` for all of them together."""
    failures: dict[str, str] = {}
    """Why each of the others was left out."""
