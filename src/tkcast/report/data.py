"""What validation found, what cleaning changed, and the decomposition."""

from typing import Any

import numpy as np
import pandas as pd

from tkcast.data.inspection import describe_cleaning
from tkcast.data.quality.faults import list_faults
from tkcast.data.series.panel import Panel
from tkcast.data.series.partitions import is_partitioned, sampled
from tkcast.errors import listing
from tkcast.models.fitted import FittedModel
from tkcast.report.blocks import Block, Chart, PageSection, TableBlock, Text, figure_text, share_text
from tkcast.report.charts import BLUE, GREEN, INK, ORANGE, figure, label, line

# Rows in each table, which is to be read at a glance.
MOST_COLUMNS, MOST_SPIKES, MOST_FAULTS = 20, 5, 10
# The decomposition shows enough cycles to see them repeat, and no more steps than a screen has pixels.
CYCLES_SHOWN, SHORTEST_CYCLE, MOST_STEPS = 4, 24, 2000


def data_section(model: FittedModel, panel: Panel, validation: dict[str, Any], cleaning: dict[str, Any]) -> PageSection:
    """Build the section on the data, from the reports of the stages `validate` and `clean`."""
    failed = [f"{listing(c['columns_at_fault'])} {c['expected']}" for c in validation["results"] if not c["success"]]
    total = len(validation["results"])
    found = f"{total - len(failed)} of {total} checks hold." + "".join(f" Expected {text}." for text in failed)
    dropped = "".join(
        f" {name!r} was dropped: it is {reason} in training." for name, reason in cleaning["dropped"].items()
    )
    columns = [
        [c["column"], c["role"], f"{c['values']:,}", share_text(c["missing_share"], 1), f"{c['distinct']:,}"]
        for c in validation["columns"][:MOST_COLUMNS]
    ]
    start, end = (panel.grid.format_time(pd.Timestamp(cleaning[key])) for key in ("start", "end"))
    of_a_sample = is_partitioned(panel)
    panel = sampled(panel)
    known = panel.only(np.isin(panel.series, model.preparation.series))
    preparation = model.preparation.for_panel(known, known.end, model.params)
    repairs = preparation.cleaner.repair(known)
    blocks: list[Block] = [
        Text(
            text=f"{cleaning['rows']:,} rows in {cleaning['series']:,} series, from {start} to {end}. {found}{dropped}"
        ),
        TableBlock(header=["column", "role", "values", "missing", "distinct"], rows=columns, text_columns=2),
        Text(text=f"Cleaning: {describe_cleaning(cleaning)}. Repairs are only inputs, and are never scored."),
    ]
    if of_a_sample:
        text = (
            f"The table is large, so the contenders learned from a sample of {len(panel.series):,} series. The test "
            "scores are of all series. Validation, the explanations and the rest of this section are of the sample."
        )
        blocks.append(Text(text=text))
    blocks += faults_blocks(list_faults(panel, model.faults(panel)))
    if repairs.spikes.any():
        blocks += [
            Text(kind="heading", text="The largest spikes replaced"),
            _spikes(known, repairs.values, repairs.spikes),
        ]
    return PageSection(
        title="The data",
        blocks=[*blocks, _decomposition(known, preparation.decomposition.components(known, repairs.values), model)],
    )


def faults_blocks(faults: pd.DataFrame) -> list[Block]:
    """Show the rows of `list_faults` as a table under a heading, if there are any."""
    rows = [
        [
            own["first"],
            own["last"],
            own["series"],
            own["target"],
            own["kind"],
            f"{own['values']:,}",
            figure_text(own["example"]),
        ]
        for own in faults[:MOST_FAULTS].to_dict("records")
    ]
    note = f"Masked values: {faults['values'].sum():,}. They stay in the data, but are neither learned from nor scored."
    table = TableBlock(header=["from", "to", "series", "target", "why", "values", "such as"], rows=rows, text_columns=5)
    return [Text(kind="heading", text="Untrusted values"), Text(text=note), table] if rows else []


def _spikes(panel: Panel, repaired: np.ndarray, spikes: np.ndarray) -> TableBlock:
    rows, targets = np.nonzero(spikes)
    largest = np.argsort(-np.abs(panel.targets - repaired)[rows, targets], kind="stable")[:MOST_SPIKES]
    return TableBlock(
        header=["time", "series", "target", "recorded", "replaced by"],
        text_columns=3,
        rows=[
            [
                panel.grid.format_time(panel.grid.time(panel.positions[row])),
                panel.series[panel.series_of_row[row]],
                panel.columns.target[target],
                *(figure_text(values[row, target]) for values in (panel.targets, repaired)),
            ]
            for row, target in zip(rows[largest], targets[largest], strict=True)
        ],
    )


def _decomposition(panel: Panel, components: dict[str, np.ndarray], model: FittedModel) -> Chart:
    longest, cycle = int(panel.lengths.argmax()), max([*panel.grid.periods, SHORTEST_CYCLE])
    rows = np.flatnonzero((panel.series_of_row == longest) & (panel.positions < panel.end[longest]))
    rows = rows[-min(CYCLES_SHOWN * cycle, MOST_STEPS) :]
    parts = {
        "recorded": (panel.without(model.faults(panel).untrusted).targets, INK),
        "trend": (components["trend"], BLUE),
    }
    parts |= {"seasonal": (components["seasonal"], GREEN), "residual": (components["residual"], ORANGE)}
    times, traces, axes = panel.grid.times(panel.positions[rows]), [], {}
    for place, (name, (values, colour)) in enumerate(parts.items()):
        suffix = str(place + 1) if place else ""
        traces.append(line(name, times, values[rows, 0], colour) | {"yaxis": f"y{suffix}"})
        axes[f"yaxis{suffix}"] = {"domain": [0.77 - place / 4, 0.98 - place / 4], "title": {"text": label(name)}}
    where = f" in series {panel.series[longest]!r}" if panel.columns.series else ""
    units = ", after the Box-Cox transform" if model.preparation.decomposition.powers is not None else ""
    return Chart(
        title="Decomposition",
        note=f"The latest values of {panel.columns.target[0]!r}{where}, as trend + seasonal profile + residual{units}.",
        figure=figure(traces, "", "", xaxis={"anchor": "y4"}, height=480, showlegend=False, **axes),
        wide=True,
    )
