"""Every measurement, by suite. A job names a module here whose `measure` it calls."""

from dataclasses import dataclass
from typing import Any

from benchmarks.protocol import DAY_AHEAD, ETT, HORIZONS, LONG_HORIZON
from tkcast.config.presets import PRESETS

ALONE = {"ensemble.contenders": ["timetk"]}
SUITE_TASKS = (
    *("rossmann_1D", "rossmann_1W", "hierarchical_sales_1D", "monash_car_parts", "epf_be", "epf_de", "epf_np"),
    *("proenfo_gfc14", "ETT_15T", "ETT_1H", "uci_air_quality_1D", "jena_weather_1H", "bizitobs_l2c_5T"),
    *("bizitobs_l2c_1H", "monash_m3_monthly", "monash_m3_yearly", "monash_tourism_monthly"),
)
SUITE_VARIANTS = {
    "default": {},
    "with Chronos-2": {"ensemble.pretrained": "amazon/chronos-2"},
    "Time-TK alone": ALONE,
    "alone, no search": ALONE | {"tune.enabled": False},
}
# Far offsets would read beyond the look-back that the long-horizon protocol allows.
WITHIN_LOOKBACK = ALONE | {"model.far_offsets": False, "model.inputs": "both", "train.member_gain": 0}
LONG_RECIPE = WITHIN_LOOKBACK | {"window.lookback": 96}
LONG_RECIPE |= {"train.steps": 600, "train.batch_size": 256}
LOOKBACKS = [192, 336, 512, 720]
NEURAL = ("NHITS", "PatchTST", "iTransformer", "TCN", "LSTM")
# About as many windows as one of tkcast's networks sees. At their defaults these peers need hours each on a CPU.
SHORT_BUDGET = {
    "max_steps": 500,
    "windows_batch_size": 64,
    "learning_rate": 1e-3,
    "scaler_type": "standard",
}
TIMED_STEPS = 20
M5 = {"series": 30_490, "days": 1941}
RETAILERS = {
    "M5's size": M5 | {"gib": 8, "quick": False},
    "M5's size, --quick": M5 | {"gib": 8, "quick": True},
    "a tenth of it, --quick": M5 | {"series": 3049, "gib": 8, "quick": True},
    "the row limit, --quick": M5 | {"series": 50_780, "gib": 12, "quick": True},
}

SMALL = {"model.width": 32, "model.heads": 4, "model.layers": 2, "model.feed_forward_width": 32, "train.members": 1}
SMALL |= ALONE | {"train.steps": 500, "train.checks": 4}
LOAD = {"data": "victoria", "settings": SMALL | {"data.known": [], "window.lookback": 168}}
LONG = {"settings": SMALL | {"model.preset": "timetk-ffn", "window.lookback": 96, "window.horizon": 96}, "stride": 23}


def _with(base: dict[str, Any], settings: dict[str, Any], **arguments: Any) -> dict[str, Any]:
    return base | arguments | {"settings": base["settings"] | settings}


HEAD, EMA = _with(LOAD, {"model.preset": "timetk-head"}), _with(LOAD, {"model.preset": "emaformer"})
DEFAULT = {
    "data": "victoria",
    "settings": WITHIN_LOOKBACK | {"train.members": 1, "train.steps": 500, "train.checks": 4},
}
VARIANTS = {
    "head": HEAD,
    "head, no offsets": _with(HEAD, {"model.embeddings": []}),
    "head, MLP": _with(HEAD, {"model.head": "mlp"}),
    "head, no decomposition": _with(HEAD, {"model.inputs": "values"}),
    "head, no weight EMA": _with(HEAD, {"train.averaging": "none"}),
    "ffn": _with(LONG, {}, data="ETTm1"),
    "ffn, horizon 336": _with(LONG, {"window.horizon": 336}, data="ETTm1"),
    "ffn, low rank": _with(LONG, {"model.table_rank": 8}, data="ETTm1"),
    "ffn, not cached": _with(LONG, {"model.cache_embeddings": False}, data="ETTm1"),
    "ffn, shifted data": _with(LONG, {}, data="ETTh2"),
    "ffn, shifted data, no RevIN": _with(LONG, {"model.instance_norm": "none"}, data="ETTh2"),
    "ffn, gaps": _with(LONG, {}, data="ETTh1", blank=0.2),
    "ffn, gaps, zeros": _with(LONG, {"model.mask_missing": False}, data="ETTh1", blank=0.2),
    "emaformer": EMA,
    "emaformer, no EMA": _with(EMA, {"model.embeddings": ["sinusoidal"]}),
}
DEFAULT_VARIANTS = {
    "timetk": DEFAULT,
    "timetk, with far offsets": _with(DEFAULT, {"model.far_offsets": True}),
    "timetk, no expectation": _with(DEFAULT, {"model.expectation": False}),
    "timetk, linear covariates": _with(DEFAULT, {"model.covariate_layer": "linear"}),
    "timetk, MLP head": _with(DEFAULT, {"model.head": "mlp"}),
    "timetk, no offset tables": _with(DEFAULT, {"model.embeddings": []}),
    "timetk, no offset values": _with(DEFAULT, {"model.offset_values": False}),
    "timetk, no weight EMA": _with(DEFAULT, {"train.averaging": "none"}),
}
PER_STEP = {"model.patch": 1, "model.width": 16, "model.heads": 1, "model.layers": 1, "model.feed_forward_width": 8}
PER_STEP |= {"train.batch_size": 32}


@dataclass(frozen=True)
class Job:
    name: str
    module: str
    arguments: dict[str, Any]

    @property
    def is_peer(self) -> bool:
        return self.module.startswith("peers.")

    @property
    def needs_every_core(self) -> bool:
        """Whether it runs alone. Some need all the memory instead."""
        return self.module in ("cluster", "serving", "spread", "retailer", "peers.mlforecast_catalogue")


def _neural(name: str, data: str, model: str, sizes: tuple[int, int], options: dict, **more: Any) -> Job:
    arguments = {"data": data, "model": model, "lookback": sizes[0], "horizon": sizes[1], "options": options}
    return Job(name, "peers.neural", arguments | more)


def _long(name: str, sets: tuple[str, ...], settings: dict[str, Any]) -> list[Job]:
    return [
        Job(f"{name} {data} {horizon}", "ours", {"data": data, "settings": settings | {"window.horizon": horizon}})
        for data in sets
        for horizon in HORIZONS
    ]


# The lead time in steps, and the group: a static column, or a pattern that finds it in each id.
DEMAND = {
    "rossmann_1D": {"lead": 14, "group": "StoreType"},
    "hierarchical_sales_1D": {"lead": 14, "group": r"(B\d)"},
    "monash_car_parts": {"lead": 3, "group": None},
}
SERVERS = ("smd_1-6", "smd_2-1")
COST_TASKS = {"ETTh1": (96, 96), "victoria": (168, 24)}
GLOO_BATCHES = (32, 256)
COMMAND_CASES = ("a year of hours", "38 targets", "1,000 series")
SUITES = {
    **{
        name: [
            Job(f"{variant} {task}", "suite", {"task": task, "settings": SUITE_VARIANTS[variant]})
            for variant in variants
            for task in SUITE_TASKS
        ]
        for name, variants in (("suite", ["default"]), ("suite-variants", list(SUITE_VARIANTS)[1:]))
    },
    "demand": [Job(f"demand {task}", "demand", {"task": task, **own}) for task, own in DEMAND.items()],
    "long-horizon": _long("fixed", LONG_HORIZON, LONG_RECIPE),
    "day-ahead": [
        *(Job(f"tkcast {data}", "ours", {"data": data, "settings": {}}) for data in DAY_AHEAD),
        *(Job(f"ETS {data}", "peers.statistical", {"data": data}) for data in DAY_AHEAD),
        *(
            Job(f"{peer} {data}", "peers.yardstick", {"data": data, "peer": peer})
            for peer in ("naive", "lightgbm")
            for data in DAY_AHEAD
        ),
        *(Job(f"chronos {data}", "peers.chronos_day_ahead", {"data": data}) for data in DAY_AHEAD),
    ],
    "lookback": _long("chosen", ETT, LONG_RECIPE | {"tune.lookbacks": LOOKBACKS}),
    "neural": [_neural(f"{m} {data}", data, m, (168, 24), SHORT_BUDGET) for m in NEURAL for data in DAY_AHEAD],
    "claims": [
        *(Job(name, "ablation", variant | {"seeds": 3}) for name, variant in (VARIANTS | DEFAULT_VARIANTS).items()),
        *(Job(f"{name}, patch 1", "ablation", _with(variant, PER_STEP, seeds=1)) for name, variant in VARIANTS.items()),
        *(
            _neural(f"{model} ETTm1 {horizon}", "ETTm1", model, (96, horizon), SHORT_BUDGET, stride=LONG["stride"])
            for model, horizon in (("PatchTST", 96), ("iTransformer", 96), ("LSTM", 96), ("LSTM", 336))
        ),
    ],
    "cost": [
        Job("one fit victoria", "ours", {"data": "victoria", "settings": ALONE | {"train.members": 1}}),
        Job(
            "one fit ETTh1",
            "ours",
            {
                "data": "ETTh1",
                "settings": LONG_RECIPE | {"train.members": 1, "train.steps": 1200, "window.horizon": 96},
            },
        ),
        _neural("PatchTST ETTh1", "ETTh1", "PatchTST", COST_TASKS["ETTh1"], SHORT_BUDGET),
        *(_neural(f"PatchTST timed {d}", d, "PatchTST", s, {"max_steps": TIMED_STEPS}) for d, s in COST_TASKS.items()),
        Job("KAN layer", "kan_speed", {}),
        Job("batched", "batched", {}),
        Job("one forecast", "latency", {}),
        Job("one forecast chronos", "peers.chronos_latency", {}),
        Job("growth", "growth", {}),
    ],
    "drift": [
        Job("replay luxembourg", "drift", {"data": "luxembourg", "policies": []}),
        *(Job(f"replay {d}", "drift", {"data": d, "policies": ["frozen", "lora", "default"]}) for d in DAY_AHEAD[:2]),
        Job("adaptation", "adaptation_cost", {}),
    ],
    "anomalies": [Job(data, "anomalies", {"data": data}) for data in (*SERVERS, "nyc_taxi")],
    "routine": [
        *(Job(f"late tkcast {data}", "ours", {"data": data, "settings": {"window.gap": 24}}) for data in DAY_AHEAD[:2]),
        *(Job(f"late lightgbm {data}", "peers.late_lightgbm", {"data": data}) for data in DAY_AHEAD[:2]),
        Job("sixty days", "routine", {}),
    ],
    "tables": [
        Job("m4_hourly", "as_saved", {"file": "m4_hourly.parquet", "target": "value", "horizon": 48}),
        Job("h2o", "as_saved", {"file": "h2o.csv", "target": "x", "horizon": 12}),
        Job("reading", "reading", {}),
    ],
    "commands": [
        *(Job(f"commands {case}", "commands", {"case": case}) for case in COMMAND_CASES),
        Job("five years", "years", {"days": 1825, "weather": False}),
        Job("3,000 batches", "years", {"days": 3000, "weather": True}),
        Job("catalogue", "catalogue", {}),
        Job("catalogue chronos", "peers.chronos_catalogue", {"series": 96, "days": 730, "horizon": 28}),
    ],
    "retailer": [
        *(Job(f"retailer {name}", "retailer", own) for name, own in RETAILERS.items()),
        Job("retailer mlforecast", "peers.mlforecast_catalogue", M5),
        Job("spread", "spread", {"series": 6000, "days": 1941}),
    ],
    "export": [Job(f"export {preset}", "export", {"preset": preset}) for preset in PRESETS],
    "gpu": [Job("gpu", "gpu", {})],
    "serving": [Job("serving", "serving", {})],
    "cluster": [
        Job("ray", "cluster", {"batch": 2}),
        *(Job(f"gloo {size}", "cluster", {"batch_size": size}) for size in GLOO_BATCHES),
    ],
    "patchtst-defaults": [_neural(f"PatchTST defaults {d}", d, "PatchTST", s, {}) for d, s in COST_TASKS.items()],
}
