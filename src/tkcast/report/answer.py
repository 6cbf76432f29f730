"""The report's opening: how good the forecasts are, against what, and whether that is beyond noise."""

import numpy as np

from tkcast.data.time_grid.grid import DAY, HOUR, MINUTE, TimeGrid
from tkcast.errors import listing
from tkcast.evaluation.metrics import percent_error
from tkcast.evaluation.scores import Scores
from tkcast.models.fitted import FittedModel
from tkcast.report.blocks import Block, PageSection, TableBlock, Text, Tiles, figure_text, share_text
from tkcast.report.charts import METHODS
from tkcast.report.comparison import Comparison, compare

COLUMNS = {"mae": "MAE", "bias": "bias", "rmse": "RMSE", "mse": "MSE", "wape": "WAPE %", "mape": "MAPE %"}
COLUMNS |= {
    "smape": "sMAPE %",
    "mase": "MASE",
    "rmsse": "RMSSE",
    "peak_mae": "peak's MAE",
    "peak_hours": "peak, hours off",
    "pinball": "pinball",
}
UNITS = {"week": 7 * DAY, "day": DAY, "hour": HOUR, "minute": MINUTE, "second": MINUTE // 60}
NEARLY_ALL = 0.95  # a covariate counts as given as it was forecast, even if a few of its forecasts were missing


def is_mixed(scores: Scores) -> bool:
    """Say whether errors are of different things or sizes, so that only scaled ones can be added up."""
    return len(scores.by_series) > 1 and "mase" in scores.metrics["test"]["model"]


def span_text(steps: float, grid: TimeGrid) -> str:
    """Write a number of steps as a length of time."""
    if grid.numbered or grid.open_steps:
        count, unit = steps, "step"
    elif grid.months or grid.working_days:
        count, unit = (steps * grid.months, "month") if grid.months else (steps, "working day")
    else:
        total = steps * grid.step
        unit = next((name for name, size in UNITS.items() if total >= 2 * size or size == grid.step), "second")
        count = total / UNITS[unit]
    return f"{count:,.3g} {unit}{'' if f'{count:.3g}' == '1' else 's'}" if count < 1000 else f"{count:,.0f} {unit}s"


def answer_section(model: FittedModel, scores: Scores) -> PageSection:
    test, window, grid = scores.metrics["test"], model.params.window, model.preparation.grid
    own, mixed = test["model"], is_mixed(scores)
    if "mae" not in own:
        return PageSection(title="The answer", blocks=[Text(kind="lead", text="The test part has no value to score.")])
    length = max(grid.steps_a_day, 1 if window.issue_time else window.horizon)
    found = {name: compare(scores, name, length) for name in test if name != "model" and "mae" in test[name]}
    best = found.get("present") or min(found.values(), key=lambda comparison: comparison.gain)
    rival = "your present forecast" if best.rival == "present" else f"the {METHODS[best.rival][0]} baseline"
    typical = f"{scores.by_series['mase'].median():.2f}" if mixed else figure_text(own["mae"])
    size = f"a MASE of {typical} in the median series" if mixed else f"{typical} on average"
    has_mape, measure = percent_error(own) == "mape", "median MASE" if mixed else "mean error (MAE)"
    size += f", or {own['mape']:.1f}%" if not mixed and has_mape else ""
    # Sales add up, so their errors are best told as a share of the total.
    if is_summed := len(model.preparation.columns.target) == len(model.preparation.summed) == 1 and "wape" in own:
        typical, measure = f"{own['wape']:.1f}%", "error as a share of the total (WAPE)"
        size = f"{typical} of the total"
    reach = (
        f"issued at {window.issue_time} for the next day"
        if window.issue_time
        else f"up to {span_text(window.lead, grid)} ahead"
    )
    against = rival if best.rival == "present" else f"the best simple method, {rival}"
    lead = f"Forecasts of {listing(model.preparation.columns.target, 3)} {reach} were off by {size}. "
    tiles = [
        (typical, measure),
        (f"{-best.gain:+.0%}".replace("-", "−") if np.isfinite(best.gain) else "–", f"against {rival}"),
        (share_text(own["coverage"]), "of actual values fell in the 80% band"),
        (f"{own['bias_percent']:+.1f}%".replace("-", "−"), "bias of the total")
        if is_summed
        else (figure_text(own["width"]), "mean width of that band"),
    ]
    shown = {key: name for key, name in COLUMNS.items() if key in own and (has_mape or "mape" not in key)}
    rows = [[name, *(figure_text(test[key].get(m)) for m in shown)] for key, (name, _) in methods_of(scores).items()]
    start, end = (
        grid.format_time(time, "%d %B %Y").lstrip("0") for time in scores.by_time["start"].agg(["min", "max"])
    )
    notes = [
        f"Tested from {start} to {end}, on rows that played no part in fitting or tuning.",
        *_caveats(model, scores),
    ]
    blocks: list[Block] = [
        Text(kind="lead", text=lead + _verdict(best, against, span_text(length, grid))),
        Tiles(tiles=tiles),
        TableBlock(header=["", *shown.values()], rows=rows),
        Text(text=" ".join(notes)),
    ]
    return PageSection(title="The answer", blocks=blocks)


def methods_of(scores: Scores) -> dict[str, tuple[str, str]]:
    return {key: style for key, style in METHODS.items() if key in scores.metrics["test"]}


def _verdict(found: Comparison, rival: str, stretch: str) -> str:
    if not np.isfinite(found.gain):
        return f"That is worse than {rival}, which was all but exact."
    if not found.gain:
        return f"So were those of {rival}."
    gain = f"That is {abs(found.gain):.0%} {'less' if found.gain > 0 else 'more'} than {rival}."
    if found.noise is None:
        return f"{gain} The test part is too short to tell whether that is more than chance."
    finding = (
        f"{'gain' if found.gain > 0 else 'loss'} is beyond" if abs(found.gain) > found.noise else "difference is within"
    )
    chance = f"over {found.stretches:,} stretches of {stretch}, chance accounts for ±{found.noise:.0%}"
    return f"{gain} The {finding} noise: {chance}."


def _caveats(model: FittedModel, scores: Scores) -> list[str]:
    present = scores.by_time.get("present")
    as_issued = [name for name, share in scores.as_issued.items() if share > NEARLY_ALL]
    observed = [name for name in scores.as_issued if name not in as_issued]
    caveats = [
        f"Seasonal naive repeats the value of {span_text(scores.naive_period, model.preparation.grid)} before; "
        "the linear baseline is a regression on recent values. MASE below 1 beats seasonal naive's error in training.",
        as_issued and f"The model was given {listing(as_issued)} as it had been forecast at each issue time.",
        observed
        and f"The model was given {listing(observed)} as observed, and the simple methods were not. Where only a "
        "forecast of that can be had in time, expect larger errors.",
        present is not None
        and present.hasnans
        and f"Your present forecast covers {present.notna().mean():.0%} of the values, and is compared on those.",
        bool(model.mean_targets(model.params.intervals))
        and "The forecast here is the mean, which adds up. MAE, MASE and the gain are of the median, like the rest.",
        scores.untrusted and f"Untrusted values there, which are not scored: {scores.untrusted:,}. See The data.",
        len(model.split.own) > 0
        and f"The series are unrelated, so {len(model.split.own):,} are tested on their own last rows.",
        scores.unscored and f"Not scored, since they end early or are too short: {listing(scores.unscored, 5)}.",
    ]
    return [caveat for caveat in caveats if isinstance(caveat, str)]
