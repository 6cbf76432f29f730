"""The explanation, as charts."""

import numpy as np

from tkcast.data.time_grid.grid import TimeGrid
from tkcast.explanation.explain import Explanation
from tkcast.explanation.responses import Response
from tkcast.report.answer import span_text
from tkcast.report.blocks import Block, Chart, PageSection, Text, figure_text
from tkcast.report.charts import BLUE, INK, PALETTE, bars, figure, line


def why_section(found: Explanation, grid: TimeGrid) -> PageSection:
    text = f"What the model has learned about {found.target!r}. These are associations in the data, not proof of cause."
    blocks: list[Block] = [Text(text=text), *(_response(response, found.target) for response in found.responses)]
    if found.cycles:
        names = [span_text(cycle.period, grid) for cycle in found.cycles]
        traces = [
            bars("in the data", names, [cycle.amplitude for cycle in found.cycles], INK),
            bars("in the forecasts", names, [cycle.forecast_amplitude for cycle in found.cycles], BLUE),
        ]
        main = [name for name, cycle in zip(names, found.cycles, strict=True) if not cycle.overtone]
        note = f"{found.target!r} repeats every {', and every '.join(main)}."
        note += " The others divide those, and shape them." * (len(main) < len(names))
        blocks.append(Chart(title="Cycles", note=note, figure=figure(traces, "period", "swing either way")))
    if internals := _internals(found):
        blocks += [Text(text="The charts below look inside the Time-TK networks alone."), *internals]
    return PageSection(title="Why it forecasts what it does", blocks=blocks)


def _response(response: Response, target: str) -> Chart:
    name, values, effects = response.covariate, response.values, response.effects
    low, high = values[int(np.argmin(effects))], values[int(np.argmax(effects))]
    is_category = isinstance(low, str)
    low, high = (repr(value) if isinstance(value, str) else figure_text(value, 3) for value in (low, high))
    note = f"Forecasts are lowest at {low}, and {figure_text(float(np.ptp(effects)), 3)} higher at {high}."
    note = note if np.ptp(effects) else "It has no effect on the forecasts."
    trace = (bars if is_category else line)(name, values, effects)
    return Chart(title=f"Response to {name!r}", note=note, figure=figure([trace], name, f"effect on {target}"))


def _internals(found: Explanation) -> list[Chart]:
    lags, shares = np.arange(1, len(found.influence) + 1), {"tickformat": ".0%"}
    charts = [
        Chart(
            title="Influence by lag",
            note="How far the next step's forecast moves with each earlier value, beyond the usual seasonal shape.",
            figure=figure([line("influence", lags, found.influence)], "steps before", "change for a change of 1"),
        ),
        Chart(
            title="Attention by lag",
            note="The share of the Transformer's attention that each patch of steps gets.",
            figure=figure(
                [bars("attention", found.attention, list(found.attention.values()))],
                "steps before the origin",
                yaxis=shares,
            ),
        ),
    ]
    for title, weights, note in (
        ("Offset weights", found.offsets, "Each time table's share of what varies in the time embedding."),
        ("EMA weights", found.averages, "Each moving average's share. A smaller α remembers longer."),
    ):
        if weights:
            charts.append(
                Chart(
                    title=title, note=note, figure=figure([bars(title, weights, list(weights.values()))], yaxis=shares)
                )
            )
    if found.curves:
        traces = [line(c.name, c.inputs, c.outputs, colour) for c, colour in zip(found.curves, PALETTE, strict=False)]
        note = "The edges that bend most, in the first network's first KAN layer. Each began as a straight line."
        charts.append(
            Chart(
                title="The KAN's learned curves",
                note=note,
                figure=figure(traces, "scaled input", "output", showlegend=True),
            )
        )
    return charts
