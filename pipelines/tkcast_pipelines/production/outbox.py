"""Putting a forecast's file in the outbox, where it never replaces a better one."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd

from tkcast.forecasting.day import FAULTY_DATA, LATE_DATA, MISSING_COVARIATES
from tkcast.forecasting.naive import SEASONAL_NAIVE

# What each fallback costs a series. Covariates that are older make no later run worse.
# Seasonal naive costs more than the other three together, and a series that is absent costs more still.
COSTS, ABSENT = {LATE_DATA: 1, FAULTY_DATA: 1, MISSING_COVARIATES: 1, SEASONAL_NAIVE: 4}, 5


def deliver(path: Path, write: Callable[[Path], None]) -> bool:
    """Write the file unless a better one is there, and say whether it was written."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=path.parent) as scratch:
        write(new := Path(scratch) / path.name)
        if path.exists() and _is_worse(new, path):
            return False
        new.replace(path)
    return True


def _is_worse(new: Path, old: Path) -> bool:
    try:
        before = _costs(old)
    except Exception:  # whatever has become of it, it is no forecast now
        return False
    totals = pd.DataFrame({"old": before, "new": _costs(new)}).fillna(ABSENT).sum()
    return bool(totals["new"] > totals["old"])


def _costs(path: Path) -> pd.Series:
    """Add up the cost of the marked fallbacks, for each series and target of a file in any layout."""
    read: Callable[..., pd.DataFrame] = (
        partial(pd.read_excel, engine="calamine") if path.suffix == ".xlsx" else pd.read_csv
    )
    rows = read(path, dtype="str", keep_default_na=False)
    text = rows.drop(columns=["series", "target"]).stack()
    marked = pd.DataFrame({mark: text.str.contains(mark) for mark in COSTS}).groupby(level=0).any()
    return marked.groupby([rows["series"], rows["target"]]).any() @ pd.Series(COSTS)
