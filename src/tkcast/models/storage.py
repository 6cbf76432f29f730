"""Models on disk: model.json, and a safetensors file that it names. Nothing is pickled."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path

import safetensors.torch
import torch

from tkcast import __version__
from tkcast.config.params import Params
from tkcast.data.features.inputs import InputSizes
from tkcast.data.features.preparation import Preparation
from tkcast.data.series.split import Split
from tkcast.errors import InputError, blaming
from tkcast.files import replacing, write_text
from tkcast.models.fitted import FittedModel
from tkcast.models.intervals import Calibration, Intervals, WidthNetwork
from tkcast.models.timetk.adapter import Adapter
from tkcast.models.timetk.network.network import Network

FORMAT = 2
MANIFEST = "model.json"


def save_models(folder: Path, models: Mapping[str, FittedModel]) -> None:
    tensors = {
        f"{role}.{member}.{name}": tensor.contiguous().clone()
        for role, model in models.items()
        for member, network in enumerate(model.networks)
        for name, tensor in network.state_dict().items()
    }
    tensors |= {
        f"{role}.adapter.{member}.{name}": factor
        for role, model in models.items()
        for member, factors in enumerate(model.adapter.factors if model.adapter else [])
        for name, factor in factors.items()
    }
    tensors |= {
        f"{role}.intervals.{name}": tensor.clone()
        for role, model in models.items()
        for name, tensor in (model.intervals.network.state_dict() if model.intervals else {}).items()
    }
    content = safetensors.torch.save(tensors)
    # Named by content and written first, so that an interrupted save leaves the earlier model whole.
    weights = folder / _weights_name(content)
    with replacing(weights) as scratch:
        scratch.write_bytes(content)
    described = {
        role: {
            "members": len(model.networks),
            "sizes": asdict(model.networks[0].sizes),
            "params": model.params.model_dump(mode="json"),
            "split": model.split.model_dump(),
            "preparation": model.preparation.model_dump(mode="json"),
            "adapted_until": model.adapter and model.adapter.fitted_until,
            "calibration": model.calibration.model_dump(mode="json"),
        }
        for role, model in models.items()
    }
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
    """Covers the weights too, since the manifest names them by their content."""
    return hashlib.sha256((folder / MANIFEST).read_bytes()).hexdigest()[:16]


def _weights_name(content: bytes) -> str:
    return f"weights-{hashlib.sha256(content).hexdigest()[:16]}.safetensors"


def _restored(role: str, described: dict, tensors: dict[str, torch.Tensor]) -> FittedModel:
    params, networks = Params.model_validate(described["params"]), []
    for member in range(described["members"]):
        with torch.random.fork_rng([]):
            network = Network(InputSizes(**described["sizes"]), params.model)
        network.load_state_dict(_under(f"{role}.{member}.", tensors))
        networks.append(network.frozen())
    adapter = None
    if (until := described["adapted_until"]) is not None:
        adapter = Adapter([_under(f"{role}.adapter.{member}.", tensors) for member in range(len(networks))], until)
    preparation = Preparation.model_validate(described["preparation"])
    with torch.random.fork_rng([]):
        widths = WidthNetwork(networks[0].sizes.known_numbers, networks[0].sizes.targets).eval().requires_grad_(False)
    widths.load_state_dict(_under(f"{role}.intervals.", tensors))
    intervals = Intervals(widths, Calibration.model_validate(described["calibration"]))
    return FittedModel(params, preparation, Split.model_validate(described["split"]), networks, adapter, intervals)


def _under(prefix: str, tensors: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    return {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}
