"""Where a network trains, and in what precision."""

import contextlib
import os
from collections.abc import Iterator

import torch

from tkcast.config.params import TrainParams
from tkcast.errors import InputError


def choose_device(params: TrainParams) -> torch.device:
    if params.device == "cuda" and not torch.cuda.is_available():
        raise InputError("train.device is 'cuda', but torch finds no GPU. Set it to auto or cpu.")
    device = torch.device(params.device or ("cuda" if torch.cuda.is_available() else "cpu"))
    if device.type == "cuda" and params.processes > (count := torch.cuda.device_count()):
        raise InputError(f"train.processes is {params.processes}, but torch finds {count} GPUs. Lower it.")
    return device


def gains_from_mixed_precision(device: torch.device) -> bool:
    return device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)


@contextlib.contextmanager
def repeatable(device: torch.device) -> Iterator[None]:
    """Use only kernels that give the same numbers each time. By default, a GPU adds gradients up in any order."""
    if device.type != "cuda" or torch.are_deterministic_algorithms_enabled():
        yield
        return
    # cuBLAS needs this for repeatable products, and torch refuses them without it.
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    torch.use_deterministic_algorithms(True)
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(False)
