"""A run's report, and any page as one HTML file that needs nothing else."""

from importlib import resources
from pathlib import Path
from typing import Any

import jinja2
from plotly.offline import get_plotlyjs

from tkcast.data.panel import Panel
from tkcast.evaluation.scores import Scores
from tkcast.explanation.explain import Explanation
from tkcast.files import write_text
from tkcast.model.fitted import FittedModel
from tkcast.report.answer import answer_section
from tkcast.report.blocks import Page
from tkcast.report.data import data_section
from tkcast.report.errors import errors_section
from tkcast.report.forecasts import forecasts_section
from tkcast.report.production import placeholder_section
from tkcast.report.training import training_section
from tkcast.report.why import why_section
from tkcast.training.results import History, SearchResult


def run_page(
    name: str,
    model: FittedModel,
    panel: Panel,
    scores: Scores,
    explanation: Explanation,
    checks: tuple[dict[str, Any], dict[str, Any]],
    training: tuple[SearchResult, list[History]],
) -> Page:
    """`checks` are the reports of validation and of cleaning."""
    params, end = model.params, panel.grid.time(model.split.end - 1)
    return Page(
        title=name,
        subtitle=f"Forecast report · model {params.model.preset} · data to {end:%d %B %Y}",
        sections=[
            answer_section(model, scores),
            forecasts_section(model, scores),
            errors_section(scores, panel),
            why_section(explanation, panel.grid),
            data_section(model, panel, *checks),
            training_section(*training),
            placeholder_section(),
        ],
    )


def write_page(page: Page, path: Path) -> None:
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    own = resources.files(__package__)
    template, style, script = ((own / name).read_text("utf-8") for name in ("page.html", "page.css", "page.js"))
    plotly = get_plotlyjs()
    write_text(path, environment.from_string(template).render(page=page, style=style, script=script, plotly=plotly))
