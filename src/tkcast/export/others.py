"""The contenders of a blend other than Time-TK. An exported file carries them, and takes their forecast as an input."""

import base64
import json
from dataclasses import dataclass
from typing import Self

import safetensors.torch

from tkcast.config.params import Params
from tkcast.errors import InputError
from tkcast.models.blend import Blend, as_blend
from tkcast.models.contender import Contender, State

OTHERS, NOTE, EXPORTED = "others", "tkcast.others", "timetk"


@dataclass(frozen=True)
class Parts:
    network: Contender
    share: float
    """The network's weight."""
    others: Blend | None

    @classmethod
    def of(cls, contender: Contender) -> Self:
        blend = as_blend(contender)
        if EXPORTED not in blend.contenders:
            raise InputError(f"a model without {EXPORTED} cannot be exported. Add it to ensemble.contenders.")
        others = {name: own for name, own in blend.contenders.items() if name != EXPORTED and blend.weights[name]}
        return cls(
            blend.contenders[EXPORTED], blend.weights[EXPORTED], Blend.of(others, blend.weights) if others else None
        )


def as_notes(others: Blend | None) -> dict[str, str]:
    if others is None:
        return {}
    state = others.state()
    tensors = safetensors.torch.save({name: tensor.contiguous() for name, tensor in state.tensors.items()})
    return {NOTE: json.dumps({"facts": state.facts, "tensors": base64.b64encode(tensors).decode()})}


def from_notes(notes: dict[str, str], params: Params) -> Blend | None:
    if NOTE not in notes:
        return None
    note = json.loads(notes[NOTE])
    return Blend.from_state(State(note["facts"], safetensors.torch.load(base64.b64decode(note["tensors"]))), params)
