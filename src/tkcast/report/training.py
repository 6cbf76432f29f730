"""The search and the loss curves."""

from collections.abc import Sequence

from tkcast.models.history import History
from tkcast.report.blocks import Block, Chart, PageSection, Text
from tkcast.report.charts import BLUE, GREEN, GREY, ORANGE, Trace, dots, figure, line
from tkcast.search.results import SearchResult, StageResult, describe_settings


def training_section(search: SearchResult, histories: Sequence[History]) -> PageSection:
    blocks: list[Block] = [
        Text(
            text=f"There was no search: {search.skipped}."
            if search.skipped
            else "Each stage of the search starts from the last one's winner. Errors are on the validation rows, in "
            "standard deviations of each series. Hover over a trial for its settings."
        ),
        *(_stage(number, stage) for number, stage in enumerate(search.stages, 1)),
    ]
    curves = [
        _curve(name, history, key, colour) | {"legendgroup": name, "showlegend": not place}
        for name, key, colour in (
            ("training loss", "training_loss", BLUE),
            ("validation error", "validation_error", ORANGE),
        )
        for place, history in enumerate(histories)
    ]
    note = f"A line for each of the {len(histories)} networks whose forecasts are averaged."
    chart = Chart(title="Loss curves", note=note, figure=figure(curves, "training step", "scaled error"))
    return PageSection(title="Search and training", blocks=[*blocks, chart] if histories else blocks)


def _stage(number: int, stage: StageResult) -> Chart:
    others = [trial for trial in stage.trials if trial is not stage.winner]
    kinds = [
        ("winner", [stage.winner], GREEN, "star"),
        ("finished", [trial for trial in others if not trial.history.pruned], BLUE, "circle"),
        ("stopped early", [trial for trial in others if trial.history.pruned], GREY, "x"),
    ]
    traces = [
        dots(
            name,
            [t.number for t in own],
            [t.error for t in own],
            colour,
            [describe_settings(t.settings) for t in own],
            symbol=symbol,
            size=11,
        )
        for name, own, colour, symbol in kinds
        if own
    ]
    ticks = {"dtick": max(len(stage.trials) // 10, 1)}
    note = f"Winner: {describe_settings(stage.winner.settings)}."
    if any(trial.error < stage.winner.error for trial in others):
        note += f" A gain under {stage.least_gain:.1%} could be chance, and changes nothing."
    return Chart(
        title=f"Search {number}: {stage.name}",
        note=note,
        figure=figure(traces, "trial", "validation error", xaxis=ticks),
    )


def _curve(name: str, history: History, key: str, colour: str) -> Trace:
    checks = [check for check in history.checks if getattr(check, key) is not None]
    return line(name, [check.step for check in checks], [getattr(check, key) for check in checks], colour, width=1.2)
