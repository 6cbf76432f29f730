"""The record of one decision about the champion."""

from typing import Literal

from tkcast.stored import Stored

Action = Literal["promoted", "refused", "shadowing", "rolled back"]
Kind = Literal["trained", "adapted"]


class Decision(Stored):
    format: int = 1
    action: Action
    kind: Kind
    version: int | None
    """The one decided on. An adapter that is refused at once is not registered, and has none."""
    previous: int | None
    """The champion before."""
    champion: int
    shadow: int | None
    """The challenger that shadows the champion from now on."""
    rows_until: str
    """The time of the latest row."""
    reason: str
    figures: dict[str, float] = {}
    drift: str = ""
    """What had drifted, if this was decided in answer to drift."""

    def describe(self) -> str:
        subject = f"{self.kind} version {self.version}" if self.version else "an adapter"
        outcome = {
            "promoted": f"Promoted {subject}",
            "refused": f"Refused {subject}",
            "shadowing": f"Set {subject} to shadow version {self.champion}",
            "rolled back": f"Rolled back from version {self.version} to {self.champion}",
        }
        return f"{outcome[self.action]}: {self.reason}."
