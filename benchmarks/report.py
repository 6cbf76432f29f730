"""The results as the Markdown tables of docs/benchmarks.md."""

import math
from typing import Any

import numpy as np

from benchmarks import report_demand, report_operations, report_suite
from benchmarks.markdown import Results, shown, table
from benchmarks.protocol import DAY_AHEAD, ETT, HORIZONS, LONG_HORIZON
from benchmarks.suites import COST_TASKS, DEFAULT_VARIANTS, NEURAL, SERVERS, TIMED_STEPS

# Published test MSE, as the mean over the horizons and for Time-TK's ETT sets by horizon (arXiv 2602.11190).
TIME_TK = dict(zip(LONG_HORIZON, (0.432, 0.372, 0.379, 0.276, 0.353, 0.256), strict=True))
TIME_TK_BY_HORIZON = {
    "ETTh1": (0.370, 0.423, 0.465, 0.470),
    "ETTh2": (0.293, 0.368, 0.410, 0.418),
    "ETTm1": (0.315, 0.356, 0.393, 0.453),
    "ETTm2": (0.173, 0.238, 0.298, 0.395),
}
DUET = dict(zip(ETT, (0.398, 0.334, 0.338, 0.248), strict=True))
PATCHTST_DEFAULT_STEPS = 5000
METHODS = ("model", "linear", "seasonal_naive")
# What is claimed, then the variant, what it is set against, and the figure that is compared.
CLAIMS = [
    ("`timetk-head` against PatchTST, hourly load: MSE −16.6%", "head", "PatchTST victoria", "mse"),
    ("the same: MAE −10%", "head", "PatchTST victoria", "mae"),
    ("`timetk-ffn` against PatchTST, ETTm1: MSE −7%", "ffn", "PatchTST ETTm1 96", "mse"),
    ("against iTransformer: MSE −5%", "ffn", "iTransformer ETTm1 96", "mse"),
    ("training time against PatchTST: +80%", "ffn", "PatchTST ETTm1 96", "fit_seconds"),
    ("`timetk-head` without offsets: MSE +24%", "head, no offsets", "head", "mse"),
    ("with an MLP head: MSE +15%", "head, MLP", "head", "mse"),
    ("without decomposition: MSE worse", "head, no decomposition", "head", "mse"),
    ("`timetk-ffn` without RevIN, ETTh2: MSE +40%", "ffn, shifted data, no RevIN", "ffn, shifted data", "mse"),
    ("zeros for masks, ETTh1 with 20% hidden: MSE +15%", "ffn, gaps, zeros", "ffn, gaps", "mse"),
    ("`timetk-ffn` from horizon 96 to 336: MAE +12%", "ffn, horizon 336", "ffn", "mae"),
    ("an LSTM likewise: MAE +35%", "LSTM ETTm1 336", "LSTM ETTm1 96", "mae"),
    ("weight EMA, `timetk-head`: MAE −3% to −5%", "head", "head, no weight EMA", "mae"),
    ("`emaformer` against no EMA embedding: MAE lower", "emaformer", "emaformer, no EMA", "mae"),
    ("its training time: +15% to +20%", "emaformer", "emaformer, no EMA", "fit_seconds"),
    ("its forecasting time: +10%", "emaformer", "emaformer, no EMA", "forecast_seconds"),
    ("tables of rank d/4: MSE under +2%", "ffn, low rank", "ffn", "mse"),
    ("their training time: −30%", "ffn, low rank", "ffn", "fit_seconds"),
    ("cached embeddings: forecasting time −29% (40% more throughput)", "ffn", "ffn, not cached", "forecast_seconds"),
]


def tables(results: dict[str, Any]) -> str:
    figures = Results(results)
    parts = [
        *report_suite.PARTS,
        *report_demand.PARTS,
        day_ahead,
        intervals,
        fixed_lookback,
        chosen_lookback,
        drift,
        routine,
        anomalies,
    ]
    parts += [other_tables, reading, training_cost, kan_layer, other_costs, *report_operations.PARTS, ablations, claims]
    return "\n\n".join(f"<!-- {part.__name__} -->\n{part(figures)}" for part in parts)


def day_ahead(figure: Results) -> str:
    best = np.minimum(*([figure(f"{peer} {data}", "mae") for data in DAY_AHEAD] for peer in ("lightgbm", "chronos")))
    labels = {"tkcast": "**tkcast**", "lightgbm": "LightGBM", "chronos": "Chronos-2, zero-shot"}
    rows = []
    for name, label in (labels | {name: name for name in (*NEURAL, "ETS")} | {"naive": "last week's value"}).items():
        errors, seconds = ([figure(f"{name} {data}", key) for data in DAY_AHEAD] for key in ("mae", "fit_seconds"))
        ratio = np.exp(np.log(errors / best).mean())
        rows.append([label, *(shown(error, ".1f") for error in errors), shown(ratio), shown(np.mean(seconds), ".0f")])
    return table(["MAE", *DAY_AHEAD, "ratio", "CPU s"], rows)


def intervals(figure: Results) -> str:
    def row(label: str, job: str, key: str, style: str) -> list[str]:
        return [label, *(shown(figure(f"{job} {data}", key), style) for data in DAY_AHEAD)]

    rows = [
        row(f"{what}, {name}", job, key, style)
        for what, key, style in (
            ("pinball loss", "pinball", ".2f"),
            ("coverage", "coverage", ".1%"),
            ("width", "width", ".0f"),
        )
        for name, job in (("tkcast", "tkcast"), ("Chronos-2", "chronos"))
    ]
    return table(["", *DAY_AHEAD], [*rows, row("coverage, tkcast untracked", "tkcast", "untracked_coverage", ".1%")])


def routine(figure: Results) -> str:
    rows = [
        [label, *(shown(figure(f"late {job} {data}", "mae"), ".1f") for data in DAY_AHEAD[:2])]
        for label, job in (("**tkcast**", "tkcast"), ("LightGBM", "lightgbm"))
    ]
    return table(["MAE, a day late", *DAY_AHEAD[:2]], rows) + f"\n\nsixty days: {figure.results.get('sixty days', '–')}"


def anomalies(figure: Results) -> str:
    labels = {"tkcast": "**tkcast**", "pca": "PCA", "lstm": "LSTM autoencoder", "f1": "tkcast's F1 at its threshold"}
    found = {label: [figure(data, key) for data in SERVERS] for key, label in labels.items()}
    rows = [[label, *map(shown, [*own, np.mean(own)])] for label, own in found.items()]
    taxi = ", ".join(f"{key}: {count}" for key, count in figure.results.get("nyc_taxi", {}).items())
    return table(["average precision", *SERVERS, "mean"], rows) + f"\n\nnyc_taxi: {taxi or '–'}"


def fixed_lookback(figure: Results) -> str:
    rows = []
    for data in LONG_HORIZON:
        mse, mae = ([figure(f"fixed {data} {horizon}", key) for horizon in HORIZONS] for key in ("mse", "mae"))
        published = TIME_TK_BY_HORIZON.get(data, [math.nan] * len(HORIZONS))
        cells = [_beside(*pair) for pair in zip([*mse, np.mean(mse)], [*published, TIME_TK[data]], strict=True)]
        seconds = np.mean([figure(f"fixed {data} {horizon}", "fit_seconds") for horizon in HORIZONS])
        rows.append([data, *cells, shown(np.mean(mae)), shown(seconds, ".0f")])
    mean = np.mean([figure(f"fixed {data} {horizon}", "mse") for data in ETT for horizon in HORIZONS])
    rows.append(["ETT mean", *[""] * len(HORIZONS), _beside(mean, np.mean([TIME_TK[data] for data in ETT])), "", ""])
    return table(["MSE (Time-TK's)", *HORIZONS, "mean", "mean MAE", "CPU s"], rows)


def chosen_lookback(figure: Results) -> str:
    mse = {data: [figure(f"chosen {data} {horizon}", "mse") for horizon in HORIZONS] for data in ETT}
    rows = []
    for data, errors in mse.items():
        lookbacks = ", ".join(shown(figure(f"chosen {data} {horizon}", "lookback"), ".0f") for horizon in HORIZONS)
        rows.append([data, *map(shown, errors), _beside(np.mean(errors), DUET[data]), lookbacks])
    mean = _beside(np.mean(list(mse.values())), np.mean(list(DUET.values())))
    return table(["MSE (DUET's)", *HORIZONS, "mean", "look-backs"], [*rows, ["ETT mean", *[""] * 4, mean, ""]])


def drift(figure: Results) -> str:
    rows = []
    for data in ("luxembourg", *DAY_AHEAD[:2]):
        plays = figure.results.get(f"replay {data}", {})
        for policy, play in plays.items():
            errors = [f"{play[key]:.1f} ({play[key] / plays['frozen'][key]:.3f})" for key in ("half_year_mae", "mae")]
            whole = errors[1] if data == "luxembourg" else ""
            rows.append(
                [
                    data,
                    f"`{policy}`",
                    errors[0],
                    whole,
                    f"{play['coverage']:.1%}",
                    f"{play['seconds']:,.0f}",
                    play["updates"],
                ]
            )
    return table(
        ["", "policy", "MAE over 26 weeks (÷ frozen)", "over 43 weeks", "80% band covers", "CPU s", "changes of model"],
        rows,
    )


def other_tables(figure: Results) -> str:
    rows = [
        [name, found["series"], *(f"{found[m]['mae']:.4g} ({found[m]['mase']:.3f})" for m in METHODS)]
        for name in ("m4_hourly", "h2o")
        if (found := figure.results.get(name))
    ]
    return table(["MAE (MASE)", "series scored", "tkcast", "linear", "seasonal naive"], rows)


def reading(figure: Results) -> str:
    rows = [
        [name, f"{s['seconds']:.0f}", f"{s['seconds'] / s['pandas_seconds']:.1f}×", f"{s['gib']:.1f}"]
        for name, s in figure.results.get("reading", {}).items()
    ]
    return table(["ten million rows", "CPU s", "against pandas", "peak GiB"], rows)


def training_cost(figure: Results) -> str:
    def row(label: str, job: str, scale: float = 1, scored: bool = True) -> list[str]:
        cells = [label]
        for data, key, style in zip(COST_TASKS, ("mse", "mae"), (".3f", ".1f"), strict=True):
            error = figure(f"{job} {data}", key) if scored else math.nan
            cells += [shown(error, style), shown(scale * figure(f"{job} {data}", "fit_seconds"), ",.0f")]
        return cells

    rows = [
        row("tkcast, one network", "one fit"),
        row("PatchTST, short budget", "PatchTST"),
        row("PatchTST at its defaults", "PatchTST defaults"),
        row(
            f"the same, from its first {TIMED_STEPS} steps",
            "PatchTST timed",
            PATCHTST_DEFAULT_STEPS / TIMED_STEPS,
            False,
        ),
    ]
    return table(["", "ETTh1-96 MSE", "CPU s", "victoria MAE", "CPU s"], rows)


def kan_layer(figure: Results) -> str:
    rows = [
        [name, f"{1000 * s['layer']:.1f}", f"{s['recursion'] / s['layer']:.1f}×", f"{s['layer'] / s['product']:.1f}×"]
        for name, s in figure.results.get("KAN layer", {}).items()
    ]
    return table(["KAN layer", "ms", "faster than the recursion", "time over its matrix product"], rows)


def other_costs(figure: Results) -> str:
    ours, chronos = figure("one forecast", "seconds"), figure("one forecast chronos", "seconds")
    speed = f"{shown(1000 * ours, '.0f')} ms, {shown(chronos / ours, '.0f')}× faster than Chronos-2"
    growth = {
        "preparation time for ten times the rows": ("rows_time", "×"),
        "preparation time for ten times the series": ("series_time", "×"),
        "preparation memory for ten times the rows": ("rows_memory", "×"),
        "preparation memory for ten times the look-back": ("lookback_memory", "×"),
        "peak memory for 300 channels of 26,304 rows, attending to each other": ("channels_gib", " GiB"),
    }
    rows = [[label, shown(figure("growth", key), ".1f") + unit] for label, (key, unit) in growth.items()]
    adapting, fitting = (figure("adaptation", key) for key in ("pass_seconds", "fit_seconds"))
    cost = f"{shown(adapting, '.1f')} CPU s, {shown(adapting / fitting)} of a fit"
    rows.append(["a pass of the loop on victoria that checks, adapts, judges and refits", cost])
    return table(["what", "measured"], [["one forecast from 2,048 raw rows, model loaded", speed], *rows])


def ablations(figure: Results) -> str:
    rows = [
        [name, f"{shown(figure(name, 'mae'), '.1f')} ± {shown(figure.values(name, 'mae').std(ddof=1), '.1f')}"]
        for name in DEFAULT_VARIANTS
        if name in figure.results
    ]
    return table(["variant", "MAE"], rows)


def claims(figure: Results) -> str:
    def change(name: str, against: str, key: str) -> str:
        changes = 100 * (figure.values(name, key) / figure.values(against, key) - 1)
        if np.isnan(changes).any():
            return "–"
        return f"{changes.mean():+.1f}%" + (f" ± {changes.std(ddof=1):.1f}" if len(changes) > 1 else "")

    def per_step(name: str) -> str:
        return name if name.split()[0] in NEURAL else f"{name}, patch 1"

    rows = [
        [
            claim,
            change(name, against, key),
            "" if per_step(name) == name else change(*map(per_step, (name, against)), key),
        ]
        for claim, name, against, key in CLAIMS
    ]
    return table(["claim", "patch tokens", "a token for each step"], rows)


def _beside(value: float, published: float) -> str:
    """In bold where it is worse than the published figure, at that figure's precision."""
    if math.isnan(published):
        return shown(value)
    own = f"**{value:.3f}**" if round(value, 3) > round(published, 3) else shown(value)
    return f"{own} ({published:.3f})"
