"""Demand planning on the suite's sales tasks: sums over a lead time, totals, and series whose history is hidden."""

from collections.abc import Iterator
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.suite import suite_tool
from tkcast import Forecaster
from tkcast.processes import cpu_seconds, keep_freed_memory

SERVICE = 0.95
# The textbook's mean and deviation are of this many of the latest cycles.
TEXTBOOK_CYCLES = {7: 8, 12: 3}
# Every nth series is hidden.
HIDDEN_ONE_IN = 5
KEYS = ["id", "time"]


def measure(task: str, lead: int, group: str | None, settings: dict[str, Any] | None = None) -> dict[str, Any]:
    keep_freed_memory()
    started, tool = cpu_seconds(), suite_tool()
    described = tool.TASKS[task]
    windows = [(with_group(past, group), with_group(ahead, group)) for past, ahead in tool.windows(described)]
    return scored(described, windows, lead, group, settings or {}) | {"seconds": cpu_seconds() - started}


def with_group(rows: pd.DataFrame, group: str | None) -> pd.DataFrame:
    """Add the column `group`: a static column, or else the start of each id, which names the brand."""
    rows = rows.astype({"id": "str"})
    if group is None:
        return rows
    return rows.assign(group=rows[group].astype("str") if group in rows else rows["id"].str.extract(group)[0])


def fitted(task: dict, pasts: list[pd.DataFrame], settings: dict[str, Any], **roles: list[str]) -> Iterator[Forecaster]:
    """Fit before the first window, and again whenever the history has grown by a quarter, as the suite does."""
    rows = 0
    for past in pasts:
        if len(past) >= 1.25 * rows:
            model = Forecaster(
                task["targets"], horizon=task["horizon"], time="time", series="id", settings=settings, **roles
            )
            model, rows = model.fit(past), len(past)
        yield model


def scored(task: dict, windows: list, lead: int, group: str | None, settings: dict[str, Any]) -> dict[str, Any]:
    target, known = task["targets"][0], task["known"]
    static = [*task["static"], *["group"] * bool(group and group not in task["static"])]
    by = {"all": "all"} | ({"group": group if group in task["static"] else "group"} if group else {})
    found: dict[str, list] = {}
    models = fitted(task, [past for past, _ in windows], settings, known=known, static=static)
    windows = without_gaps(windows, target)
    for model, (past, ahead) in zip(models, windows, strict=True):
        future = ahead[[*KEYS, *known]]
        figures = lead_time(model, task, past, ahead, lead)
        for level, column in by.items():
            totals = model.predict(past, future, by=column)
            actual = ahead.groupby([ahead["group"] if level == "group" else ahead["id"].map(lambda _: "all"), "time"])
            totals = totals.join(actual[target].sum(min_count=1).rename("y"), on=["series", "time"]).dropna()
            figures[f"{level} coverage"] = totals["y"].between(totals["q0.1"], totals["q0.9"]).mean()
            figures[f"{level} median"] = (totals["q0.5"] - totals["y"]).abs().sum()
            figures[f"{level} error"] = (totals["forecast"] - totals["y"]).abs().sum()
        figures |= without_history(model, task, past, ahead) if task["static"] else {}
        for name, value in figures.items():
            found.setdefault(name, []).append(value)
    sums = {name: float(np.sum(values)) for name, values in found.items()}
    results = {"bias": sums["mean"] / sums["actual"] - 1, "pinball ratio": sums["pinball"] / sums["textbook pinball"]}
    results |= {name: total / len(windows) for name, total in sums.items() if name.endswith("coverage")}
    for level in by:
        results[f"{level} median"] = sums[f"{level} median"] / sums["actual"]
        alone = totals_alone(task, windows, level, settings)
        results |= {f"{level} wape": sums[f"{level} error"] / sums["actual"], f"{level} alone": alone / sums["actual"]}
    return results | {name: sums[name] / sums["hidden"] for name in ("new wape", "type wape") if name in sums}


def without_gaps(windows: list, target: str) -> list:
    """Keep the series that have a value whenever any has, so that their totals are whole."""
    rows = pd.concat(windows[-1])
    counts = rows.groupby("id")[target].count()
    whole = counts.index[counts == counts.max()]
    return [tuple(part[part["id"].isin(whole)] for part in window) for window in windows]


def lead_time(model: Forecaster, task: dict, past: pd.DataFrame, ahead: pd.DataFrame, lead: int) -> dict[str, float]:
    """Score the 95% quantile of the first `lead` steps' demand, beside the seasonal mean plus a safety stock."""
    target, cycle = task["targets"][0], task["seasonality"]
    sums = model.predict(past, ahead[[*KEYS, *task["known"]]], quantiles=[SERVICE], cumulative=True)
    sums["daily"] = sums.groupby("series")["mean"].diff().fillna(sums["mean"])
    # A day without values is one on which the shops were closed, and nothing was sold.
    demand = ahead.groupby("id").head(lead).groupby("id")[target].sum()
    ours = sums[sums["step"] == lead].set_index("series")[f"q{SERVICE}"][demand.index]
    recent = past.groupby("id").tail(TEXTBOOK_CYCLES[cycle] * cycle)
    phase = -(recent.groupby("id").cumcount(ascending=False) + 1) % cycle
    seasons = recent[target].groupby([recent["id"], phase])
    residuals = (recent[target] - seasons.transform("mean")).groupby(recent["id"])
    deviation = np.sqrt(residuals.apply(lambda own: (own**2).sum()) / (residuals.count() - cycle).clip(lower=1))
    expected = seasons.mean().unstack()[np.arange(lead) % cycle].sum(axis=1)
    textbook = (expected + NormalDist().inv_cdf(SERVICE) * deviation * np.sqrt(lead))[demand.index]

    def pinball(quantile: pd.Series) -> float:
        return float(np.maximum(SERVICE * (demand - quantile), (SERVICE - 1) * (demand - quantile)).sum())

    return {
        "mean": sums["daily"][sums["time"].isin(ahead.dropna(subset=target)["time"])].sum(),
        "actual": ahead[target].sum(),
        "lead coverage": (demand <= ours).mean(),
        "textbook coverage": (demand <= textbook).mean(),
        "pinball": pinball(ours),
        "textbook pinball": pinball(textbook),
    }


def totals_alone(task: dict, windows: list, level: str, settings: dict[str, Any]) -> float:
    """Fit the same model on the totals, with each known column's mean or commonest value. Return its summed error."""
    target, known = task["targets"][0], task["known"]

    def totals(rows: pd.DataFrame) -> pd.DataFrame:
        rules = {n: "mean" if pd.api.types.is_numeric_dtype(rows[n]) else lambda own: own.mode().iloc[0] for n in known}
        rows = rows.assign(id=rows["group"] if level == "group" else "all")
        return rows.groupby(KEYS, as_index=False).agg({target: lambda own: own.sum(min_count=1), **rules})

    pairs, error = [(totals(past), totals(ahead)) for past, ahead in windows], 0.0
    for model, (past, ahead) in zip(
        fitted(task, [past for past, _ in pairs], settings, known=known), pairs, strict=True
    ):
        made = model.predict(past, ahead[[*KEYS, *known]])[[*KEYS, "forecast"]].merge(ahead, on=KEYS)
        error += (made["forecast"] - made[target]).abs().sum()
    return error


def without_history(model: Forecaster, task: dict, past: pd.DataFrame, ahead: pd.DataFrame) -> dict[str, float]:
    """Forecast a fifth of the series from the others, beside the mean forecast of those others of the same type.

    The model has been fitted on them too, but it holds nothing of one series that it could use without its rows.
    """
    target, hidden = task["targets"][0], np.sort(past["id"].unique())[::HIDDEN_ONE_IN]
    made = model.predict(past[~past["id"].isin(hidden)], ahead.drop(columns=[target]))
    rows = made[[*KEYS, "forecast"]].merge(ahead, on=KEYS).dropna(subset=target)
    new, others = rows[rows["id"].isin(hidden)], rows[~rows["id"].isin(hidden)]
    usual = new.join(others.groupby(["group", "time"])["forecast"].mean().rename("usual"), on=["group", "time"])[
        "usual"
    ]
    return {
        "hidden": new[target].sum(),
        "new wape": (new["forecast"] - new[target]).abs().sum(),
        "type wape": (usual - new[target]).abs().sum(),
    }
