"""The stages in their order, with the settings that each reads. It imports none of them, so it is quick to load."""

import importlib
from dataclasses import dataclass

from tkcast.config.params import Params


@dataclass(frozen=True)
class Stage:
    name: str
    module: str
    """It has a function of the stage's name, which takes a FitState and the settings."""
    sections: tuple[str, ...]
    """Of params.yaml."""

    def run(self, state: object, params: Params) -> None:
        getattr(importlib.import_module(self.module), self.name)(state, params)


PREPARING, TRAINING = "tkcast.stages.prepare", "tkcast.stages.train"
RECIPE = ("seed", "split", "clean", "decompose", "scale", "window", "ensemble", "model", "train")
FIT_STAGES = (
    Stage("validate", PREPARING, ("data", "validate")),
    Stage("clean", PREPARING, ("split", "clean")),
    Stage("decompose", PREPARING, ("decompose",)),
    Stage("scale", PREPARING, ("scale",)),
    Stage("tune", TRAINING, ("tune", *RECIPE)),
    Stage("train", TRAINING, ("data", *RECIPE)),
    Stage("refit", TRAINING, ("intervals",)),
)
