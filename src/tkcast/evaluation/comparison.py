"""Whether a new model should take the place of the one in use."""

from dataclasses import dataclass

import pandas as pd

from tkcast.data.new_rows import read_history
from tkcast.data.panel import Panel
from tkcast.errors import InputError
from tkcast.evaluation.backtest import roll
from tkcast.evaluation.metrics import Errors
from tkcast.model.fitted import FittedModel


@dataclass(frozen=True)
class Verdict:
    promote: bool
    reason: str


NO_FAIR_ROWS = Verdict(False, "it has no validation rows that the champion did not train on")


def compare(challenger: FittedModel, champion: FittedModel, rows: pd.DataFrame) -> Verdict:
    """Score two evaluated models on the challenger's validation rows, less any that the champion trained on."""
    if changes := task_changes(challenger, champion):
        return Verdict(True, f"the champion forecasts something else (it differs in {', '.join(changes)})")
    panel = read_history(rows, challenger.preparation)
    try:
        old_panel = read_history(rows, champion.preparation)
    except InputError as error:
        return Verdict(True, f"the champion cannot read today's data ({str(error).split('. ')[0]})")
    split, grid, old_grid = challenger.split, panel.grid, old_panel.grid
    start = max(grid.time(split.validation), old_grid.time(champion.preparation.fitted_until))
    end = grid.time(split.test)
    try:
        new, old = (
            _errors(model, own, range(own.grid.first_position_from(start), own.grid.first_position_from(end)))
            for model, own in ((challenger, panel), (champion, old_panel))
        )
    except InputError:
        return NO_FAIR_ROWS
    both = new.assign(mae_champion=old["mae"]).dropna()
    if both.empty:
        return NO_FAIR_ROWS
    # Each series and target counts in units of its own spread, so that the largest does not decide alone.
    unit = both["spread"] if len(both) > 1 else 1
    ours, theirs = (both["mae"] / unit).mean(), (both["mae_champion"] / unit).mean()
    if ours == theirs and grid.time(split.end) > old_grid.time(champion.split.end):
        return Verdict(True, "it ties with the champion on validation, and was refitted on newer rows")
    measure = "scaled MAE" if len(both) > 1 else "MAE"
    return Verdict(bool(ours < theirs), f"validation {measure} {ours:.5g} against the champion's {theirs:.5g}")


def task_changes(challenger: FittedModel, champion: FittedModel) -> list[str]:
    def task(model: FittedModel) -> dict[str, object]:
        columns, grid, window = model.preparation.columns, model.preparation.grid, model.params.window
        return {
            "targets": sorted(columns.target),
            "series column": columns.series,
            "rate": grid.freq,
            "time zone": grid.zone,
            "horizon": window.horizon,
            "gap": window.gap,
        }

    old = task(champion)
    changes = [name for name, value in task(challenger).items() if value != old[name]]
    # A column that is no longer known in advance would let the champion win with values it will not have.
    if set(champion.preparation.encoding.names("known")) - set(challenger.preparation.columns.known):
        changes.append("known columns")
    return changes


def _errors(model: FittedModel, panel: Panel, stretch: range) -> pd.DataFrame:
    rolling = roll(model, panel.before(stretch.stop), stretch)
    windows = rolling.windows
    index = pd.MultiIndex.from_product([windows.panel.series, panel.columns.target])
    mae = Errors(model, windows, rolling.origins).mae_by_series
    return pd.DataFrame({"mae": mae.ravel(), "spread": windows.scaler.unit.ravel()}, index)
