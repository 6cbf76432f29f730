"""Models on disk: model.json, and a safetensors file that it names. Nothing is pickled."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path

import safetensors.torch
import torch

from tkcast import __version__
from tkcast.config.params import Params
from tkcast.data.features.preparation import Preparation
from tkcast.data.series.split import Split
from tkcast.errors import InputError, blaming
from tkcast.files import replacing, write_text
from tkcast.models.blend import restored
from tkcast.models.contender import State, tensors_under
from tkcast.models.fitted import FittedModel
from tkcast.models.intervals import Calibration, Intervals, WidthNetwork
from tkcast.models.leaderboard import Leaderboard

FORMAT = 2
MANIFEST = "model.json"


def save_models(folder: Path, models: Mapping[str, FittedModel]) -> None:
    tensors: dict[str, torch.Tensor] = {}
    described = {}
    for role, model in models.items():
        assert model.intervals is not None
        state = model.contender.state()
        own = state.tensors | {f"intervals.{name}": t for name, t in model.intervals.network.state_dict().items()}
        tensors |= {f"{role}.{name}": tensor.contiguous().clone() for name, tensor in own.items()}
        described[role] = {
            "facts": state.facts,
            "contender": model.contender.name,
            "params": model.params.model_dump(mode="json"),
            "split": model.split.model_dump(),
            "preparation": model.preparation.model_dump(mode="json"),
            "calibration": model.calibration.model_dump(mode="json"),
            "leaderboard": model.leaderboard.model_dump(mode="json"),
        }
    content = safetensors.torch.save(tensors)
    # Named by content and written first, so that an interrupted save leaves the earlier model whole.
    weights = folder / _weights_name(content)
    with replacing(weights) as scratch:
        scratch.write_bytes(content)
    manifest = {"format": FORMAT, "tkcast": __version__, "weights": weights.name, "models": described}
    write_text(folder / MANIFEST, json.dumps(manifest, allow_nan=False) + "\n")
    for earlier in folder.glob(f"weights-{'[0-9a-f]' * 16}.safetensors"):
        if earlier != weights:
            earlier.unlink()


def load_models(folder: Path) -> dict[str, FittedModel]:
    with blaming(folder):
        try:
            manifest = json.loads((folder / MANIFEST).read_bytes())
            if manifest["format"] > FORMAT:
                raise InputError(
                    f"model format {manifest['format']} is newer than this tkcast reads ({FORMAT}). Upgrade tkcast."
                )
            content = (folder / Path(manifest["weights"]).name).read_bytes()
            if _weights_name(content) != manifest["weights"]:
                raise InputError(f"{manifest['weights']} is damaged. Restore the folder, or fit the model again.")
            tensors = safetensors.torch.load(content)
            return {role: _restored(role, described, tensors) for role, described in manifest["models"].items()}
        except InputError:
            raise
        except (OSError, ValueError, KeyError, TypeError, RuntimeError) as error:
            cause = str(error).splitlines()[0]
            raise InputError(f"holds no whole tkcast model ({cause}). Give a folder that has {MANIFEST}.") from None


def model_hash(folder: Path) -> str:
    """Hash a saved model. That covers the weights, since the manifest names them by their content."""
    return hashlib.sha256((folder / MANIFEST).read_bytes()).hexdigest()[:16]


def _weights_name(content: bytes) -> str:
    return f"weights-{hashlib.sha256(content).hexdigest()[:16]}.safetensors"


def _restored(role: str, described: dict, tensors: dict[str, torch.Tensor]) -> FittedModel:
    params, own = Params.model_validate(described["params"]), tensors_under(f"{role}.", tensors)
    # Format 1 knew only Time-TK, and kept its facts among the rest.
    contender = restored(described.get("contender", "timetk"), State(described.get("facts", described), own), params)
    widths = WidthNetwork.from_weights(tensors_under("intervals.", own))
    return FittedModel(
        params=params,
        preparation=Preparation.model_validate(described["preparation"]),
        split=Split.model_validate(described["split"]),
        contender=contender,
        intervals=Intervals(widths, Calibration.model_validate(described["calibration"])),
        leaderboard=Leaderboard.model_validate(described.get("leaderboard", {})),
    )
