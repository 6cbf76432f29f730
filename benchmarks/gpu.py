"""Time-TK's training on a GPU, beside one core of the same machine, on the generated load."""

import time
from typing import Any

import torch

from tkcast import Forecaster
from tkcast.data.sample import sample_load

SETTINGS = {"ensemble.contenders": ["timetk"], "train.members": 1, "tune.enabled": False, "adapt.correct": False}
SIZES = {
    "default": {"train.steps": 600},
    "large": {"train.steps": 40, "train.batch_size": 256, "model.width": 256, "model.layers": 3},
}
DEVICES = {
    "cpu": {"train.device": "cpu"},
    "cuda": {"train.device": "cuda", "train.mixed_precision": False},
    "cuda, bfloat16": {"train.device": "cuda", "train.mixed_precision": True},
}


def measure() -> dict[str, Any]:
    if not torch.cuda.is_available():
        return {}
    rows, found = sample_load(), {"gpu": torch.cuda.get_device_name()}

    def fitted(settings: dict[str, Any]) -> Forecaster:
        return Forecaster("load", known=["temperature", "holiday"], horizon=24, settings=SETTINGS | settings).fit(rows)

    for device in DEVICES.values():  # the first fit starts the workers or loads the kernels
        fitted(device | {"train.steps": 10})
    for size, settings in SIZES.items():
        for name, device in DEVICES.items():
            started, model = time.monotonic(), fitted(settings | device)
            found[f"{size} {name} seconds"] = time.monotonic() - started
            found[f"{size} {name} mae"] = model.leaderboard()["test_mae"][0]
    first, again = (fitted(DEVICES["cuda, bfloat16"] | {"train.steps": 200}) for _ in range(2))
    found["apart"] = (first.predict(rows)["forecast"] - again.predict(rows)["forecast"]).abs().max()
    found["adapted"] = (first.adapt(rows).predict(rows)["forecast"] - first.predict(rows)["forecast"]).abs().max()
    return found
