"""Errors by group and by volume, and the errors of the groups' totals."""

import numpy as np
import pandas as pd

from tkcast.data.reading.ids import restored
from tkcast.data.series.groups import grouping_columns
from tkcast.data.series.panel import Panel

VOLUME, BLANK = "volume", "(blank)"
CLASSES = {"the largest 20%": 0.2, "the next 30%": 0.5, "the smallest 50%": 1}
TOTALLED = ["forecast", "seasonal_naive", "actual"]


def errors_by_group(by_series: pd.DataFrame, panel: Panel) -> pd.DataFrame:
    """Pool the series' errors in each class of volume, and in each group of each id or static column."""
    groups = restored(grouping_columns(panel).set_axis(panel.series), panel.spellings)
    groups = groups.reindex(by_series["series"]).set_axis(by_series.index)
    rank = by_series.groupby("target")["usual"].rank(method="first", ascending=False, pct=True, na_option="bottom")
    classes = pd.cut(rank, [0, *CLASSES.values()], labels=list(CLASSES))
    tables = []
    for by, column in [
        (VOLUME, classes),
        *groups.astype("str").fillna(BLANK).rename(columns={VOLUME: f"{VOLUME}_id"}).items(),
    ]:
        pooled = by_series.groupby([by_series["target"], column.rename("group")], observed=True)
        sums = pooled[["volume", "absolute_error", "signed_error"]].sum()
        volume = sums["volume"].where(sums["volume"] > 0)
        found = {"series": pooled.size(), "volume": sums["volume"], "wape": 100 * sums["absolute_error"] / volume}
        found |= {"bias_percent": 100 * sums["signed_error"] / volume, "rmsse": pooled["rmsse"].mean()}
        tables.append(pd.DataFrame(found).reset_index().astype({"group": "str"}).assign(by=by))
    return pd.concat(tables, ignore_index=True).set_index(["target", "by", "group"]).reset_index()


def errors_by_level(rows: pd.DataFrame, panel: Panel) -> pd.DataFrame:
    """Score the totals of forecasts at each level, from all series down to each, step by step and over the horizon."""
    rows = rows.dropna(subset=TOTALLED)
    place, groups = pd.Index(panel.series).get_indexer(rows["series"]), grouping_columns(panel)
    codes = {"all": np.zeros(len(panel.series)), **{name: pd.factorize(own)[0] for name, own in groups.items()}}
    found = []
    for level, own in [*codes.items(), ("series", np.arange(len(panel.series)))]:
        steps = rows[TOTALLED].groupby([rows["target"], own[place], rows["origin"], rows["step"]]).sum()
        for target, sums in steps.groupby(level=0):
            volume = sums["actual"].abs().sum() or np.nan
            errors = sums[TOTALLED[:2]].sub(sums["actual"], axis=0)
            model, naive = 100 * errors.abs().sum() / volume
            whole = 100 * errors["forecast"].groupby(level=[1, 2]).sum().abs().sum() / volume
            found.append([target, level, len(np.unique(own[place])), model, naive, whole])
    return pd.DataFrame(found, columns=["target", "level", "totals", "wape", "seasonal_naive_wape", "horizon_wape"])
