"""The model at work: live error, drift and the gate's decisions on one timeline; and anomalies."""

import textwrap
from collections.abc import Sequence

import pandas as pd

from tkcast.data.time_grid.grid import DAY, TimeGrid
from tkcast.evaluation.anomalies import events_of
from tkcast.forecasting.tables import absolute_errors, coverage
from tkcast.report.blocks import Block, Chart, PageSection, TableBlock, Text, figure_text, share_text
from tkcast.report.charts import BLUE, GREEN, GREY, ORANGE, RED, dots, figure, line, wall_clock
from tkcast.report.data import faults_blocks
from tkcast.upkeep.decision import Decision
from tkcast.upkeep.drift import Drift

MARKS = {
    "promoted": (GREEN, "triangle-up"),
    "shadowing": (ORANGE, "diamond"),
    "refused": (GREY, "x"),
    "rolled back": (RED, "triangle-down"),
}
LAST_DECISIONS, MOST_EVENTS = 10, 10  # rows in each table, which is to be read at a glance
MOST_POINTS = 3000  # of the anomaly score, to keep the page small
LONGEST_HOVER = 110  # Plotly does not wrap the text
TITLE = "In production"


def placeholder_section() -> PageSection:
    text = "This page was written when the model was trained. `tkcast report` adds live error, drift and anomalies."
    return PageSection(title=TITLE, blocks=[Text(text=text)])


def production_section(
    champion: str, live: pd.DataFrame, drift: Drift, decisions: Sequence[Decision], grid: TimeGrid, faults: pd.DataFrame
) -> PageSection:
    """Build the section on live error, drift and decisions.

    `live` holds the champions' logged forecasts that have an actual value, and `faults` those of the new rows.
    """
    state = f"Drift: {drift.describe()}." if drift.found else "No drift is seen in the latest rows."
    traces, scored = [], "No logged forecast has its actual value yet."
    if len(live):
        target = live["target"].iloc[0]
        live = live[live["target"] == target]
        error, times = absolute_errors(live), wall_clock(live["time"])
        daily = error.groupby(times.normalize() if grid.step <= DAY else times).mean()
        traces.append(
            line(f"live MAE of {target}", daily.index, daily) | {"mode": "lines+markers", "marker": {"size": 4}}
        )
        scored = (
            f"Over {len(live):,} logged forecasts of {target!r} the mean error is {figure_text(error.mean())}, and the "
            f"80% band held {share_text(coverage(live))} of the actual values."
        )
        if "fallback" in live and (marked := live["fallback"].fillna("") != "").any():
            days = daily[daily.index.isin(times[marked].normalize())]
            traces.append(dots("with a fallback", days.index, days, ORANGE))
    for name, (colour, symbol) in {**MARKS, "drift": (RED, "circle-open")}.items():
        own = [d for d in decisions if (d.drift if name == "drift" else d.action == name)]
        texts = [textwrap.shorten(d.drift if name == "drift" else d.describe(), LONGEST_HOVER) for d in own]
        mark = dots(
            name, wall_clock(map(_when, own)), [name == "drift"] * len(own), colour, texts, symbol=symbol, size=11
        )
        traces += [mark | {"yaxis": "y2", "hoverinfo": "x+text"}] * bool(own)
    strip = {"domain": [0, 0.16], "visible": False, "range": [-0.7, 1.7], "fixedrange": True}
    timeline = figure(
        traces,
        "",
        "MAE",
        xaxis={"anchor": "y2"},
        yaxis={"domain": [0.2, 1], "rangemode": "tozero"},
        yaxis2=strip,
        showlegend=True,
        hovermode="closest",
    )
    if not len(live):
        timeline["layout"] |= {"height": 150, "yaxis": {"visible": False}, "yaxis2": strip | {"domain": [0, 1]}}
    rows = [[grid.format_time(_when(d)), d.describe() + (f" Drift: {d.drift}." if d.drift else "")] for d in decisions]
    blocks: list[Block] = [Text(text=f"The champion is {champion}. {scored} {state}")]
    if traces:
        blocks.append(Chart(title="Live error, drift and decisions", figure=timeline, wide=True))
    table = TableBlock(header=["latest row then", "decision"], rows=rows[::-1][:LAST_DECISIONS], text_columns=2)
    return PageSection(title=TITLE, blocks=[*blocks, *[table] * bool(rows), *faults_blocks(faults)])


def anomalies_section(anomalies: pd.DataFrame, grid: TimeGrid) -> PageSection:
    events = events_of(anomalies)
    text = (
        f"Events among the {len(anomalies):,} rows scored: {len(events):,}. A score of 1 or more means that the "
        "forecasts missed a row by far more than usual. `tkcast anomalies` writes every row's."
    )
    highest = anomalies["score"].groupby(wall_clock(anomalies["time"])).max()
    # Each point is the highest of its neighbours, so that thinning the line hides no peak.
    peaks = highest[highest.groupby(pd.RangeIndex(len(highest)) * MOST_POINTS // len(highest)).idxmax()]
    traces = [
        line("score", peaks.index, peaks, BLUE, width=1),
        line("threshold", peaks.index[[0, -1]], [1, 1], RED, dash="dot") | {"mode": "lines"},
    ]
    rows = [
        [grid.format_time(e.start), grid.format_time(e.end), e.series, e.event_targets, f"{e.score:.1f}"]
        for e in events[:MOST_EVENTS].itertuples()
    ]
    blocks: list[Block] = [Text(text=text), Chart(title="Anomaly score", figure=figure(traces, "", "score"), wide=True)]
    table = TableBlock(header=["from", "to", "series", "caused by", "score"], rows=rows, text_columns=4)
    return PageSection(title="Anomalies", blocks=[*blocks, table] if rows else blocks)


def _when(decision: Decision) -> pd.Timestamp:
    return pd.Timestamp(decision.rows_until).tz_localize(None)
