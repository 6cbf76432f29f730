"""The processes that train one network together. Each takes a share of the same batches, so the result is as one's."""

import contextlib
import os
import socket
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel

from tkcast.data.features.inputs import Batch


@dataclass(frozen=True)
class ProcessGroup:
    """By default, a process on its own."""

    rank: int = 0
    size: int = 1
    meeting: Path | None = None
    """A file that does not exist yet, by which they find each other."""

    @contextlib.contextmanager
    def joined(self, device: torch.device) -> Iterator[torch.device]:
        """Yield this process's own device."""
        if self.meeting is None:
            yield device
            return
        for variable in ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"):  # or they would listen on the network
            os.environ.setdefault(variable, next(name for _, name in socket.if_nameindex() if name.startswith("lo")))
        if device.type == "cuda":
            torch.cuda.set_device(device := torch.device("cuda", self.rank))
        store, backend = (
            distributed.FileStore(str(self.meeting), self.size),
            "nccl" if device.type == "cuda" else "gloo",
        )
        distributed.init_process_group(backend, store=store, rank=self.rank, world_size=self.size)
        try:
            yield device
            distributed.barrier()
        finally:
            distributed.destroy_process_group()

    def sharing(self, network: nn.Module, example: Batch) -> nn.Module:
        """Wrap the network so that its backward pass averages the group's gradients."""
        if self.size == 1:
            return network
        # Some combinations of parts leave a weight unused, and looking for those at every step is slow.
        gradients = torch.autograd.grad(network(example).sum(), list(network.parameters()), allow_unused=True)
        return DistributedDataParallel(network, find_unused_parameters=any(found is None for found in gradients))

    def share(self, count: int) -> np.ndarray:
        """Return this process's places in a batch."""
        return np.array_split(np.arange(count), self.size)[self.rank]

    def mean(self, value: Tensor) -> Tensor:
        """Average a value over the group, so that all stop at the same step."""
        if self.size > 1:
            distributed.all_reduce(value := value.clone())
        return value / self.size


def keeping_gradients(network: nn.Module, keep: bool) -> contextlib.AbstractContextManager[object]:
    """Hold back the exchange of gradients, which is not needed until a batch's last part."""
    return network.no_sync() if keep and isinstance(network, DistributedDataParallel) else contextlib.nullcontext()
