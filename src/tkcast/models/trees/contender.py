"""LightGBM as a contender: one model over every series, origin and step, of what a linear forecast leaves."""

import zlib
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import joblib
import numpy as np
import torch

from tkcast.config.params import Params
from tkcast.data.features.windows import Windows
from tkcast.models.contender import Contender, Prediction, State
from tkcast.models.examples import Examples
from tkcast.models.trees.features import describe_samples
from tkcast.models.trees.library import import_lightgbm
from tkcast.models.trees.rows import draw_rows
from tkcast.models.trees.start import start_of, step_groups

if TYPE_CHECKING:
    from lightgbm import Booster

# The budget follows train.steps, so that one key makes a run quick or thorough.
ROWS_A_STEP, ROUNDS_A_STEP, FEWEST_ROWS, FEWEST_ROUNDS, MOST_ROWS = 200, 0.35, 5000, 30, 2_000_000
VALIDATION_SHARE, PATIENCE = 0.2, 50
# Validation is one season, and may be a short one, so it cannot end the training before this share of the rounds.
EARLIEST_SHARE = 0.1
# Huber's loss turns linear at this share of the mean error, so it nearly finds the median.
HUBER_SHARE = 0.3
ROWS_FOR_THREADS = 20_000
# Random splits suit few distinct times, and chosen ones suit many. The two forecasts are averaged.
MEMBERS = ({"extra_trees": False}, {"extra_trees": True})
SETTINGS = {
    **{"objective": "huber", "metric": "l1", "learning_rate": 0.14, "num_leaves": 63, "min_data_in_leaf": 50},
    **{"feature_fraction": 0.5, "max_bin": 63, "verbose": -1},
    # With these, the trees are the same for any number of threads.
    **{"deterministic": True, "force_col_wise": True},
}


@dataclass(frozen=True)
class Trees(Contender):
    name = "lightgbm"

    start: np.ndarray
    boosters: list["Booster"]

    @classmethod
    def fit(cls, examples: Examples, params: Params) -> Self:
        most = max(round(ROUNDS_A_STEP * params.train.steps), FEWEST_ROUNDS)
        return cls._trained(examples, params, [most] * len(MEMBERS))

    def refit(self, examples: Examples, params: Params) -> Self:
        return self._trained(examples, params, [booster.num_trees() for booster in self.boosters])

    def predict(self, windows: Windows, origins: np.ndarray, targets: np.ndarray) -> Prediction:
        samples = describe_samples(windows, origins, targets, windows.steps[None])
        start = start_of(samples.anchors, step_groups(windows.steps - windows.gap), self.start)
        table = samples.table(start)
        threads = joblib.cpu_count() if len(table) > ROWS_FOR_THREADS else 1
        rest = np.mean([booster.predict(table, num_threads=threads) for booster in self.boosters], axis=0)
        forecast = samples.level + samples.spread * (start + rest.reshape(start.shape))
        return Prediction(windows.bounded(forecast, origins, targets))

    def state(self) -> State:
        texts = (zlib.compress(_text(booster).encode()) for booster in self.boosters)
        tensors = {str(n): torch.frombuffer(bytearray(text), dtype=torch.uint8) for n, text in enumerate(texts)}
        return State({"boosters": len(tensors)}, tensors | {"start": torch.tensor(self.start)})

    @classmethod
    def from_state(cls, state: State, params: Params) -> Self:
        texts = (zlib.decompress(state.tensors[str(n)].numpy().tobytes()) for n in range(state.facts["boosters"]))
        return cls(
            state.tensors["start"].numpy(), [import_lightgbm(params).Booster(model_str=text.decode()) for text in texts]
        )

    @classmethod
    def _trained(cls, examples: Examples, params: Params, rounds: list[int]) -> Self:
        lightgbm = import_lightgbm(params)
        windows, random = examples.windows, np.random.default_rng(params.seed)
        most = int(np.clip(ROWS_A_STEP * params.train.steps, FEWEST_ROWS, MOST_ROWS))
        rows = draw_rows(windows, windows.training_origins(to_the_end=True), most, random, training=True)
        start = rows.fit_start(windows)
        features, labels = rows.beyond(start)
        typical = max(float(np.abs(labels).mean()), 1e-6)
        settings: dict[str, Any] = SETTINGS | {"alpha": HUBER_SHARE * typical, "num_threads": joblib.cpu_count()}
        settings["seed"] = int(random.integers(2**31))
        training, checks = lightgbm.Dataset(features, labels, params=settings), []
        if len(origins := examples.validation_origins):
            held = draw_rows(windows, origins, int(VALIDATION_SHARE * most), random, training=False).beyond(start)
            checks = [training.create_valid(*held, params=settings)] if len(held[1]) else []
        boosters = []
        for member, count in zip(MEMBERS, rounds, strict=True):
            booster = lightgbm.Booster(settings | member, training)
            for check in checks:
                booster.add_valid(check, "validation")
            kept = _boost(booster, count)
            boosters.append(lightgbm.Booster(model_str=booster.model_to_string(kept)))
        return cls(start, boosters)


def _boost(booster: "Booster", most: int) -> int:
    """Add up to `most` trees, and return how many of them did best on validation, if there is any."""
    best = np.inf, most
    for count in range(1, most + 1):
        if booster.update() or count > best[1] + PATIENCE:
            break
        if count >= EARLIEST_SHARE * most and (results := booster.eval_valid()):
            best = min(best, (results[0][2], count))
    return best[1]


def _text(booster: "Booster") -> str:
    """Write the trees without the settings after them, which name the number of threads."""
    return booster.model_to_string().partition("\nfeature_importances:")[0]
