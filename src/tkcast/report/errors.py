"""Where the errors lie, and whether the bands hold what they promise."""

import calendar

import numpy as np
import pandas as pd

from tkcast.data.reading.numbers import is_flag
from tkcast.data.series.calendar import holidays_at
from tkcast.data.series.panel import Panel
from tkcast.data.time_grid.grid import DAY
from tkcast.evaluation.scores import Scores
from tkcast.report.answer import is_mixed, methods_of
from tkcast.report.blocks import Block, Chart, PageSection
from tkcast.report.charts import GREY, METHODS, bars, figure, line

SEASONS = ("Dec–Feb", "Mar–May", "Jun–Aug", "Sep–Nov")
MOST_BARS, LONGEST_NAME = 25, 24  # so that the names under the bars stay legible
MOST_FLAGS = 2  # each gets a chart of its own
LARGEST_MASE = 10  # a series that barely moved in training has a tiny unit, and would drown the others
FROM_ZERO = {"rangemode": "tozero"}


def errors_section(scores: Scores, panel: Panel) -> PageSection:
    rows, step, measure = scores.by_time, panel.grid.step, "MASE" if is_mixed(scores) else "MAE"
    start = rows["start"].dt
    groupings = {
        "hour of day": (start.hour, None) if step < DAY else None,
        "weekday": (start.day_of_week, list(calendar.day_abbr)) if step <= DAY else None,
        "season": (start.month % 12 // 3, SEASONS) if panel.grid.months < 12 else None,
        **{name: (flag, ("other days", shown)) for name, shown, flag in _special_days(scores, panel)},
    }
    by_step = [
        line(name, scores.by_step["step"], scores.by_step[key], colour)
        for key, (name, colour) in methods_of(scores).items()
    ]
    blocks: list[Block] = [Chart(title="By step ahead", figure=figure(by_step, "step", "MAE", yaxis=FROM_ZERO))]
    for title, grouping in groupings.items():
        if grouping is None or (panel.grid.numbered and title in ("weekday", "season")):
            continue
        errors, names = _mean_errors(rows, grouping[0], scaled=measure == "MASE"), grouping[1]
        draw, x = (line, errors.index) if names is None else (bars, [names[int(group)] for group in errors.index])
        traces = [draw(name, x, errors[key], colour) for key, (name, colour) in methods_of(scores).items()]
        blocks.append(Chart(title=f"By {title}", figure=figure(traces, "", measure, yaxis=FROM_ZERO)))
    if len(scores.by_series) > 1:
        blocks.append(_by_series(scores))
    return PageSection(title="Where the errors lie", blocks=[*blocks, *_calibration(scores)])


def _mean_errors(rows: pd.DataFrame, groups: pd.Series, *, scaled: bool) -> pd.DataFrame:
    own = rows["model"].groupby([rows["series"], rows["target"]], observed=True).transform("mean")
    unit = np.maximum(rows["unit"].where(rows["unit"] > 0), own / LARGEST_MASE)
    errors = rows[rows.columns.intersection(list(METHODS))].div(unit if scaled else 1, axis=0)
    counts = errors.notna().mul(rows["count"], axis=0)
    return (errors * counts).groupby(groups).sum() / counts.groupby(groups).sum()


def _special_days(scores: Scores, panel: Panel) -> list[tuple[str, str, pd.Series]]:
    """Flag public holidays, and the rows that known yes/no columns mark, if the test part has both kinds of row."""
    series, positions = scores.by_time["series"].array, scores.by_time["position"].to_numpy()
    rows = panel.rows(pd.Index(panel.series).get_indexer(series.categories)[series.codes], positions)
    flags = {("holiday", "public holidays"): holidays_at(panel, positions) > 0} if panel.columns.holidays else {}
    for name in panel.columns.known:
        if is_flag(panel.values[name]):
            flags[repr(name), name] = panel.values[name].to_numpy()[rows] == 1
    found = [(*names, pd.Series(flag)) for names, flag in flags.items() if 0 < flag.mean() < 1]
    return found[:MOST_FLAGS]


def _by_series(scores: Scores) -> Chart:
    rows = scores.by_series.dropna(subset="mase").nlargest(MOST_BARS, "mase")
    keys = [name for name in ("series", "target") if scores.by_series[name].nunique() > 1]
    names = [" · ".join(key) for key in rows[keys].to_numpy()]
    # Numbered, since names that are cut short may be alike.
    names = [f"{n}. {name[:LONGEST_NAME]}{'…' * (len(name) > LONGEST_NAME)}" for n, name in enumerate(names, 1)]
    unit = (rows["model"] / rows["mase"]).where(rows["mase"] > 0)
    traces = [bars(name, names, rows[key] / unit, colour) for key, (name, colour) in methods_of(scores).items()]
    beaten = int((scores.by_series["model"] < scores.by_series["seasonal_naive"]).sum())
    note = (
        f"The {len(rows)} with the largest error. tkcast beats seasonal naive on {beaten} of {len(scores.by_series)}."
    )
    return Chart(title="By series", note=note, figure=figure(traces, "", "MASE"), wide=True)


def _calibration(scores: Scores) -> list[Chart]:
    shares, steps = {"tickformat": ".0%", "range": [0, 1]}, scores.by_step["step"]
    levels = [
        line("promised", [0, 1], [0, 1], GREY, dash="dot"),
        line("found", scores.calibration.index, scores.calibration),
    ]
    levels[0]["mode"], levels[1]["mode"] = "lines", "lines+markers"
    coverage = [line("promised", steps, np.full(len(steps), 0.8), GREY, dash="dot")]
    coverage.append(line("found", steps, scores.by_step["coverage"]))
    return [
        Chart(
            title="Calibration",
            note="On the dotted line, each quantile has its promised share of actual values below it.",
            figure=figure(levels, "quantile", "actual values below it", xaxis=shares, yaxis=shares),
        ),
        Chart(
            title="Coverage by step ahead",
            note="The share of actual values within the 80% band.",
            figure=figure(coverage, "step", "within the band", yaxis=shares),
        ),
    ]
