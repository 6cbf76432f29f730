"""What the ONNX file computes."""

import logging
import warnings
from dataclasses import fields
from typing import Any

import numpy as np
import onnx
import torch
from onnxscript import optimizer
from torch import Tensor, nn

from tkcast.data.features.inputs import Batch
from tkcast.export.others import OTHERS
from tkcast.export.runtime import OUTPUT, Feed

# Constants of up to this many values are worked out at export.
OPSET, FOLDED_VALUES = 20, 32


class InOriginalUnits(nn.Module):
    """Unscales a contender's forecasts, and blends that `share` of them with the other contenders'.

    It works in float64, since float32 cannot tell 1e9 from 1e9 + 10.
    """

    def __init__(self, contender: nn.Module, share: float) -> None:
        super().__init__()
        self.contender, self.share = contender, share

    def forward(self, feed: dict[str, Tensor]) -> Tensor:
        batch = Batch(**{field.name: feed[field.name] for field in fields(Batch)})
        forecast = self.contender(batch).double() * feed["unit"] + feed["baseline"]
        if "power" in feed:  # as `inverse_box_cox`
            power, unit = feed["power"][:, :1], feed["power"][:, 1:]
            raised = unit * ((1 + power * forecast.abs() / unit) ** (1 / power) - 1)
            forecast = torch.where(forecast > 0, raised, forecast)
        forecast = forecast.maximum(feed["floor"]).minimum(feed["ceiling"])
        # As a difference, since the exporter rounds the share to float32.
        return feed[OTHERS] + self.share * (forecast - feed[OTHERS]) if OTHERS in feed else forecast

    @torch.no_grad()
    def run(self, feed: Feed) -> np.ndarray:
        return self({name: torch.tensor(values) for name, values in feed.items()}).numpy()


def traced(module: InOriginalUnits, example: Feed, together: int) -> onnx.ModelProto:
    """Trace the module to ONNX, for any multiple of `together` windows. The graph takes only inputs that it reads."""
    module.run(example)  # fills the model's caches of constants, which must not be given a trace's stand-ins
    batch = torch.export.Dim("origins") * together if together > 1 else torch.export.Dim("batch")
    for name in ("torch.onnx", "onnxscript", "onnx_ir"):
        logging.getLogger(name).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            module.eval(),
            ({name: torch.tensor(values) for name, values in example.items()}, {}),
            input_names=list(example),
            output_names=[OUTPUT],
            dynamic_shapes=({name: {0: batch} for name in example},),
            opset_version=OPSET,
            optimize=False,
            verbose=False,
        )
        assert program is not None
        # Folding larger constants would multiply the factored tables out again.
        optimizer.optimize(program.model, input_size_limit=FOLDED_VALUES, output_size_limit=FOLDED_VALUES)
    return _tidied(program.model_proto)


def _tidied(model: onnx.ModelProto) -> onnx.ModelProto:
    """Remove unread inputs, and the exporter's notes on each node's source, which hold local paths."""
    graph = model.graph
    parts: list[Any] = [model, graph, *graph.node, *graph.input, *graph.output, *graph.initializer]
    for part in parts:
        del part.metadata_props[:]
    del graph.value_info[:]
    read = {name for node in graph.node for name in node.input}
    for unread in [value for value in graph.input if value.name not in read]:
        graph.input.remove(unread)
    for value in (*graph.input, *graph.output):
        value.type.tensor_type.shape.dim[0].dim_param = "batch"
    return model
