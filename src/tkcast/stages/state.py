"""What the stages hand on. `Forecaster.fit` keeps it in memory, and a workspace in files."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from tkcast.config.params import Params
from tkcast.data.features.decompose import Decomposition
from tkcast.data.features.preparation import Preparation
from tkcast.data.quality.clean import Cleaner
from tkcast.data.reading.table import Table
from tkcast.data.series.panel import Panel
from tkcast.data.series.split import Split

if TYPE_CHECKING:
    from tkcast.models.fitted import FittedModel
    from tkcast.search.results import SearchResult


class FitState:
    keeps_reports = False
    """Whether anyone will read `validation`. Great Expectations takes seconds to import."""

    parsed: Table
    """The input, as `parse_dataset` gives it."""
    # From `validate`.
    validation: dict[str, Any]
    table: Table
    # From `clean`.
    cleaning: dict[str, Any]
    panel: Panel
    split: Split
    cleaner: Cleaner
    # From `decompose`, then `scale`.
    decomposition: Decomposition
    preparation: Preparation
    # From `tune`.
    search: "SearchResult"
    winners: dict[str, Any]
    # From `train`, then `refit`.
    evaluated: "FittedModel"
    models: dict[str, "FittedModel"]

    def run_search(self, searching: Callable[..., "SearchResult"], params: Params) -> "SearchResult":
        """Run the search in this process. A workspace adds stored studies, and perhaps a cluster."""
        return searching()
