"""The report's opening: how good the forecasts are, against what, and whether that is beyond noise."""

import numpy as np

from tkcast.adaptation.gate import FEWEST_DAYS, chance_difference
from tkcast.data.grid import DAY, HOUR, MINUTE, TimeGrid
from tkcast.errors import listing
from tkcast.evaluation.scores import Scores
from tkcast.model.fitted import FittedModel
from tkcast.report.blocks import Block, Section, Table, Text, Tiles, figure_text, share_text
from tkcast.report.charts import METHODS

COLUMNS = {"mae": "MAE", "rmse": "RMSE", "mse": "MSE", "mape": "MAPE %", "smape": "sMAPE %", "mase": "MASE"}
UNITS = {"week": 7 * DAY, "day": DAY, "hour": HOUR, "minute": MINUTE, "second": MINUTE // 60}


def is_mixed(scores: Scores) -> bool:
    """Whether errors are of different things or sizes, so that only scaled ones can be added up."""
    return len(scores.by_series) > 1 and "mase" in scores.metrics["test"]["model"]


def span_text(steps: float, grid: TimeGrid) -> str:
    """A number of steps as a length of time."""
    if grid.months or grid.working_days:
        count, unit = (steps * grid.months, "month") if grid.months else (steps, "working day")
    else:
        total = steps * grid.step
        unit = next((name for name, size in UNITS.items() if total >= 2 * size or size == grid.step), "second")
        count = total / UNITS[unit]
    return f"{count:,.3g} {unit}{'' if f'{count:.3g}' == '1' else 's'}" if count < 1000 else f"{count:,.0f} {unit}s"


def answer_section(model: FittedModel, scores: Scores) -> Section:
    test, measure = scores.metrics["test"], "mase" if is_mixed(scores) else "mae"
    own, window, grid = test["model"], model.params.window, model.preparation.grid
    if "mae" not in own:
        return Section(title="The answer", blocks=[Text(kind="lead", text="The test part has no value to score.")])
    rival = min((name for name in test if name != "model"), key=lambda name: test[name][measure])
    gain = 1 - own[measure] / test[rival][measure] if test[rival][measure] else 0.0
    size = f"MASE {own['mase']:.2f}" if measure == "mase" else figure_text(own["mae"])
    size += f", or {own['mape']:.1f}%," if measure == "mae" and own["mape_left_out"] == 0 else ""
    start, end = (f"{time:%d %B %Y}".lstrip("0") for time in scores.by_time["start"].agg(["min", "max"]))
    lead = (
        f"Forecasts of {listing(model.preparation.columns.target, 3)} up to {span_text(window.lead, grid)} ahead were "
        f"off by {size} on average. That is {abs(gain):.0%} {'less' if gain >= 0 else 'more'} than the best simple "
        f"method, the {METHODS[rival][0]} baseline. {_verdict(model, scores, rival, measure)}"
    )
    tiles = [
        (f"{own['mase']:.2f}" if measure == "mase" else figure_text(own["mae"]), f"mean error ({COLUMNS[measure]})"),
        (f"{-gain:+.0%}".replace("-", "−"), f"against the {METHODS[rival][0]} baseline"),
        (share_text(own["coverage"]), "of actual values fell in the 80% band"),
        (figure_text(own["width"]), "mean width of that band"),
    ]
    header = ["", *COLUMNS.values(), "pinball loss"]
    rows = [
        [name, *(figure_text(test[key].get(m)) for m in (*COLUMNS, "pinball"))] for key, (name, _) in METHODS.items()
    ]
    blocks: list[Block] = [Text(kind="lead", text=lead), Tiles(tiles=tiles), Table(header=header, rows=rows)]
    notes = [
        f"Tested from {start} to {end}, on rows that played no part in fitting or tuning.",
        *_caveats(model, scores),
    ]
    return Section(title="The answer", blocks=[*blocks, Text(text=" ".join(notes))])


def _verdict(model: FittedModel, scores: Scores, rival: str, measure: str) -> str:
    """From the two methods' errors over stretches of a day or a horizon, allowing for their likeness in turn."""
    rows, grid = scores.by_time, model.preparation.grid
    length = max(DAY // grid.step, model.params.window.horizon)
    weight = rows["count"] / (rows["unit"].where(rows["unit"] > 0) if measure == "mase" else 1)
    stretch = (rows["position"] - model.split.test) // length
    errors = rows[["model", rival]].mul(weight, axis=0).dropna().groupby(stretch).sum()
    errors = errors.div(rows["count"].groupby(stretch).sum(), axis=0).dropna()
    if len(errors) < FEWEST_DAYS:
        return "The test part is too short to tell whether that is more than chance."
    gains = (errors[rival] - errors["model"]).to_numpy()
    if not np.any(gains):
        return "The two made the same errors."
    noise = chance_difference(gains)
    evidence = f"over {len(errors):,} stretches of {span_text(length, grid)}"
    margin = f"about ±{100 * noise / (errors[rival].mean() or np.nan):.0f} points"
    if abs(gains.mean()) <= noise:
        return f"The difference is within noise: {evidence}, chance accounts for {margin}."
    return f"The {'gain' if gains.mean() > 0 else 'loss'} is beyond noise: {evidence}, chance accounts for {margin}."


def _caveats(model: FittedModel, scores: Scores) -> list[str]:
    known, left_out = model.preparation.encoding.names("known"), scores.metrics["test"]["model"]["mape_left_out"]
    caveats = [
        f"Seasonal naive repeats the value of {span_text(scores.naive_period, model.preparation.grid)} before; "
        "the linear baseline is a regression on recent values. MASE below 1 beats seasonal naive's error in training.",
        known
        and f"The model was given {listing(known)} as recorded, and the baselines were not. Where those are themselves "
        "forecasts, expect larger errors.",
        left_out and f"MAPE leaves out the {left_out:.1%} of actual values that are 0.",
        scores.unscored and f"Not scored, since they end early or are too short: {listing(scores.unscored, 5)}.",
    ]
    return [caveat for caveat in caveats if isinstance(caveat, str)]
