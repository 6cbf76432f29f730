"""A run's report, and any page as one HTML file that needs nothing else."""

from collections.abc import Sequence
from importlib import resources
from pathlib import Path

import jinja2
from plotly.offline import get_plotlyjs

from tkcast.data.series.panel import Panel
from tkcast.evaluation.leaderboard import leaderboard_table
from tkcast.evaluation.scores import Scores, score
from tkcast.explanation.explain import Explanation, explain
from tkcast.files import write_text
from tkcast.models.fitted import FittedModel
from tkcast.report.answer import answer_section
from tkcast.report.blocks import Page, PageSection
from tkcast.report.contenders import contenders_section
from tkcast.report.errors import errors_section
from tkcast.report.forecasts import forecasts_section
from tkcast.report.groups import groups_section
from tkcast.report.production import placeholder_section
from tkcast.report.why import why_section


def run_page(
    name: str,
    model: FittedModel,
    panel: Panel,
    scores: Scores,
    explanation: Explanation,
    records: Sequence[PageSection],
) -> Page:
    """Build a run's report. `records` are the sections on its data and its training."""
    end = panel.grid.format_time(panel.grid.time(model.split.end - 1), "%d %B %Y")
    table = leaderboard_table(model, model, {})
    return Page(
        title=name,
        subtitle=f"Forecast report · model {model.design} · data to {end}",
        sections=[
            answer_section(model, scores),
            forecasts_section(model, scores),
            *([groups_section(scores, panel.columns.target)] if len(panel.series) > 1 else []),
            errors_section(scores, panel),
            *([contenders_section(table, model.leaderboard)] if len(table) > 1 else []),
            why_section(explanation, panel.grid),
            *records,
            placeholder_section(),
        ],
        numbered=panel.grid.numbered,
    )


def model_page(name: str, model: FittedModel, panel: Panel) -> Page:
    """Build a report for a model whose run left none. The model is scored again, and its training is not shown."""
    return run_page(name, model, panel, score(model, panel), explain(model, panel), [])


def write_page(page: Page, path: Path) -> None:
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    own = resources.files(__package__)
    template, style, script = ((own / name).read_text("utf-8") for name in ("page.html", "page.css", "page.js"))
    plotly = get_plotlyjs()
    write_text(path, environment.from_string(template).render(page=page, style=style, script=script, plotly=plotly))
