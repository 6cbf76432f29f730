"""The designs. Each lists where it departs from the defaults in `params.py`, which are the preset `timetk`."""

from typing import Any

# The reference size and training of the three original designs, without the default's own additions.
_ORIGINAL: dict[str, Any] = {
    "decompose.profile": False,
    "model.width": 128,
    "model.heads": 8,
    "model.layers": 3,
    "model.feed_forward_width": 512,
    "model.dropout": 0.1,
    "model.norm": "layer",
    "model.skip": False,
    "model.expectation": False,
    "model.far_offsets": False,
    "model.covariate_layer": "linear",
    "model.instance_norm": "none",
    "model.head": "linear",
    "train.members": 2,
    "train.batch_size": 64,
    "train.kan_rate": 0.1,
    "train.kan_smoothness": 0.0,
    "train.frequency_loss": 0.0,
}

PRESETS: dict[str, dict[str, Any]] = {
    "timetk": {},
    "timetk-head": _ORIGINAL
    | {
        "model.embeddings": ["position"],
        "model.inputs": "components",
        "model.readout": "last",
        "model.head": "kan",
        "model.head_layers": 2,
        "train.loss": "mse",
        "train.learning_rate": 1e-3,
        "train.schedule": "one_cycle",
        "train.warmup": 0.15,
    },
    "timetk-ffn": _ORIGINAL
    | {
        "model.embeddings": ["shifted"],
        "model.instance_norm": "revin_trend",
        "model.norm": "rms",
        "model.feed_forward": "kan",
        "model.feed_forward_width": 64,
        "model.readout": "all",
        "train.loss": "huber",
        "train.amplitude_loss": 0.1,
        "train.learning_rate": 5e-4,
    },
    "emaformer": _ORIGINAL
    | {
        "model.embeddings": ["ema", "sinusoidal"],
        "model.causal": True,
        "model.attention_span": 0.5,
        "model.attention_temperature": True,
        "model.relative_bias": True,
        "model.attention_dropout": 0.2,
        "model.readout": "pooling",
        "train.loss": "huber",
        "train.difference_loss": 0.5,
        "train.learning_rate": 5e-4,
        "train.schedule": "restarts",
        "train.calibrate": True,
    },
}
