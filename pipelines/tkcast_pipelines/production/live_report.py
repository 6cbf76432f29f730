"""The last run's report, with what has happened in production since."""

import logging

from tkcast.adaptation.loop import Loop
from tkcast.errors import InputError, blaming
from tkcast.forecaster import Forecaster
from tkcast.model.storage import model_hash
from tkcast.report.blocks import Page
from tkcast.report.production import TITLE, anomalies_section, production_section
from tkcast_pipelines.production.status import champions_forecasts, read_log
from tkcast_pipelines.production.upkeep import champions_evidence, registry_with_champion
from tkcast_pipelines.workspace.layout import Workspace
from tkcast_pipelines.workspace.raw import read_raw

log = logging.getLogger(__name__)
LIVE_WEEKS = 52


def live_page(workspace: Workspace) -> Page:
    if not workspace.page.is_file():
        raise InputError(f"{workspace.root} has no report yet. Make one with `tkcast run`.")
    page, forecaster = Page.read(workspace.page), Forecaster.load(workspace.trained_model())
    sections = [section for section in page.sections if section.title != TITLE]
    if (registry := registry_with_champion(workspace)) and registry.champion:
        evidence, model = champions_evidence(workspace, registry), registry.load(registry.champion).deployed
        with blaming(evidence.rows.attrs["source"]):
            drift, panel = Loop(registry).drift(evidence), evidence.recorded(model)
        logged = read_log(workspace, registry, panel, evidence.end(model) - LIVE_WEEKS * evidence.cadence(model).week)
        champion = f"version {registry.champion}"
        if registry.trained_hash(registry.champion) != model_hash(workspace.model):
            champion += ", from another run than the one reported above"
        live = champions_forecasts(logged, registry)
        sections.append(production_section(champion, live, drift, registry.decisions, panel.grid))
    log.info("Scoring anomalies.")
    rows = read_raw(workspace, forecaster.evaluated.preparation.columns)
    with blaming(rows.attrs["source"]):
        sections.append(anomalies_section(forecaster.anomalies(rows)))
    return page.model_copy(update={"sections": sections})
