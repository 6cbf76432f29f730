"""A model's report, with what has happened in production since."""

import logging
import tempfile
from pathlib import Path

from tkcast.config.loading import load_params
from tkcast.data.quality.faults import list_faults
from tkcast.data.series.partitions import sampled
from tkcast.errors import blaming
from tkcast.evaluation.anomalies import find_anomalies
from tkcast.models.storage import model_hash
from tkcast.report.blocks import Page, Text
from tkcast.report.page import model_page
from tkcast.report.production import TITLE, anomalies_section, production_section
from tkcast.upkeep.live_data import LiveData
from tkcast_pipelines.production.expected import drift_of
from tkcast_pipelines.production.forecasting import load_model
from tkcast_pipelines.production.live_error import read_log, scorable_forecasts
from tkcast_pipelines.production.upkeep import registry_with_champion
from tkcast_pipelines.tracking.entries import PAGE_ARTIFACT
from tkcast_pipelines.tracking.registry import LATEST, MlflowRegistry
from tkcast_pipelines.tracking.snapshot import RegistrySnapshot
from tkcast_pipelines.workspace.layout import Workspace
from tkcast_pipelines.workspace.raw import raw_source, read_raw

log = logging.getLogger(__name__)
LIVE_WEEKS = 52  # the timeline shows every season once


def live_page(workspace: Workspace, reference: str | None) -> Page:
    """Build the report of the champion, or of the model that `reference` names, with live error and anomalies."""
    params = load_params(workspace.params)
    loaded = load_model(workspace, params, reference)
    forecaster, version = loaded.forecaster, loaded.version
    registry = None if loaded.problem else registry_with_champion(workspace)
    is_own = not version and (reference or LATEST).lower() == LATEST
    rows = read_raw(workspace, forecaster.evaluated.preparation.columns)
    with blaming(rows.source):
        observations = forecaster.evaluated.observe(rows)
        panel = observations.recorded
        page = _stored_page(workspace, registry, version, is_own=is_own) or model_page(
            params.name, forecaster.evaluated, panel
        )
        log.info("Scoring anomalies.")
        sample = sampled(panel, fewest=True)
        anomalies = anomalies_section(find_anomalies(forecaster.evaluated, sample), panel.grid)
    if len(sample.series) < len(panel.series):
        note = Text(text=f"This is of a sample of {len(sample.series):,} series. `tkcast anomalies` scores them all.")
        anomalies = anomalies.model_copy(update={"blocks": [note, *anomalies.blocks]})
    sections = [section for section in page.sections if section.title != TITLE]
    if registry and registry.champion:
        data, model = LiveData(lambda: rows, params.adapt, [observations]), registry.load(registry.champion).deployed
        with blaming(raw_source(workspace)):
            drift, panel = drift_of(workspace, registry.load(registry.champion), data), data.recorded(model)
        since = data.end(model) - LIVE_WEEKS * data.cadence(model).week
        seen = RegistrySnapshot(workspace, params)
        scored = scorable_forecasts(workspace, read_log(workspace, seen, data.observed_by(model), since), seen)
        champion = f"version {registry.champion}" + ", and not the model reported above" * (
            version != registry.champion
        )
        faults = list_faults(data.recorded(model), data.sample(model).faults, model.split.end)
        sections.append(production_section(champion, scored, drift, registry.decisions, panel.grid, faults))
    subtitle = page.subtitle + f" · version {version}" * bool(version)
    return page.model_copy(update={"subtitle": subtitle, "sections": [*sections, anomalies]})


def _stored_page(
    workspace: Workspace, registry: MlflowRegistry | None, version: int | None, *, is_own: bool
) -> Page | None:
    """Load the page of the run that trained the model, if that is the last run here or MLflow has it."""
    trained = registry.trained_version(version) if registry and version else None
    has_page = workspace.page.is_file() and workspace.model.is_dir()
    if has_page and (is_own or (trained and trained.tags.get("model_hash") == model_hash(workspace.model))):
        return Page.read(workspace.page)
    if (
        registry
        and trained
        and trained.run_id
        and PAGE_ARTIFACT in (own.path for own in registry.client.list_artifacts(trained.run_id, "reports"))
    ):
        with tempfile.TemporaryDirectory() as scratch:
            return Page.read(Path(registry.client.download_artifacts(trained.run_id, PAGE_ARTIFACT, scratch)))
    return None
