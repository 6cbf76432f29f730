"""Every forecast issued, in a SQLite file that can only grow. Writing to it takes no workspace lock."""

import contextlib
import hashlib
import json
import sqlite3
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from tkcast.data.reading.packing import in_slices
from tkcast.data.series.panel import Panel
from tkcast.errors import InputError, blaming

FORMAT = 2
COLUMNS = ["issued", "model", "version", "series", "target", "origin", "time", "step", "forecast", "q0.1", "q0.9"]
COLUMNS += ["uncorrected", "below", "above", "inputs", "deadline", "fallback", "brought", "reading", "median", "mean"]
KEY = ["series", "target", "origin", "step"]
# A reading may be revised a little after a forecast was made from it.
SAME_READING = 0.02
# With a write-ahead log, a long read holds up no forecast.
SCHEMA = """
pragma journal_mode = wal;
begin immediate;
create table if not exists forecasts (
    issued text not null, model text not null, version integer, series text not null, target text not null,
    origin text not null, time text not null, step integer not null, forecast real, "q0.1" real, "q0.9" real,
    uncorrected real, below real, above real, inputs text not null, deadline text, fallback text,
    brought integer not null, reading real
);
create index if not exists by_origin on forecasts (model, brought, origin);
create index if not exists by_issue on forecasts (model, issued) where deadline is not null;
create trigger if not exists no_update before update on forecasts begin select raise(abort, 'append only'); end;
create trigger if not exists no_delete before delete on forecasts begin select raise(abort, 'append only'); end;
commit;
"""
# Format 1 lacks these. Its forecasts were all medians.
ADDED = ["median", "mean"]


class ForecastLog:
    """Times are ISO text: in UTC with a final Z if they have a zone, and as they stand if not.

    `uncorrected`, `below` and `above` are the model's own forecast and widths, before correction and tracking.
    A forecast is `brought` if it was made from rows that came with the request; `reading` is their value at its origin.
    """

    def __init__(self, model: str, path: Path | None = None, patience: float = 60) -> None:
        """Open the log, in memory if there is no path. It waits `patience` seconds for another writer."""
        self.model, self._name = model, path and path.name
        with self._explaining():
            self._database = sqlite3.connect(path or ":memory:", timeout=patience)
            (found,) = self._database.execute("pragma user_version").fetchone()
            if not found:
                self._database.executescript(SCHEMA)
            if found < FORMAT:
                self._migrate()
        if found > FORMAT:
            raise InputError(f"{path}: log format {found} is newer than this tkcast reads ({FORMAT}). Upgrade tkcast.")

    def _migrate(self) -> None:
        with self._database:
            # Locked first, since another process may be doing the same.
            self._database.execute("begin immediate")
            present = [row[1] for row in self._database.execute("pragma table_info(forecasts)")]
            for name in (name for name in ADDED if name not in present):
                self._database.execute(f"alter table forecasts add column {name} real")
            self._database.execute(f"pragma user_version = {FORMAT}")

    def close(self) -> None:
        self._database.close()

    def append(
        self,
        table: pd.DataFrame,
        version: int | None,
        inputs: str,
        now: pd.Timestamp | None = None,
        deadline: pd.Timestamp | None = None,
    ) -> None:
        """Log a forecast with the hash of its `inputs`. Only one that was written for submission has a `deadline`."""
        issued, due = (
            time and _as_text(pd.DatetimeIndex([time]))[0] for time in (now or pd.Timestamp.now("UTC"), deadline)
        )
        same = {"issued": issued, "model": self.model, "version": version, "inputs": inputs, "deadline": due}
        same["brought"] = "reading" in table
        columns = {name: _as_text(pd.DatetimeIndex(table[name])) for name in ("origin", "time")}
        columns |= {name: table[name].tolist() for name in COLUMNS if name in table and name not in columns}
        rows = zip(*(columns.get(name, [same.get(name)] * len(table)) for name in COLUMNS), strict=True)
        with self._explaining(), self._database:
            self._database.executemany(f"insert into forecasts values ({', '.join('?' * len(COLUMNS))})", rows)

    def last_submitted_series(self) -> set[str]:
        latest = "select issued from forecasts where model = ?1 and deadline is not null order by rowid desc limit 1"
        query = f"select series from forecasts where model = ?1 and deadline is not null and issued = ({latest})"
        with self._explaining():
            return {series for (series,) in self._database.execute(query, [self.model])}

    def scored(
        self, panel: Panel, since: int | None = None, *, brought: bool = True, others: bool = True
    ) -> pd.DataFrame:
        """Read the rows in the order of issue, from the origin at position `since` on, with `actual` from `panel`.

        Actual values are looked up when asked for, so a revised one counts and the log need never change.
        With `since`, only the first and the last of a brought forecast's repeats are given: a server logs many.
        Unless `others`, only the panel's own series are.
        """
        query, arguments = f"from forecasts where model = ?1 and brought in (0, {brought:d})", [self.model]
        arguments += [
            "" if since is None else _as_text(panel.grid.times(np.array([since])))[0],
            json.dumps(panel.series),
        ]
        query += f" and origin >= ?2 and ({others:d} or series in (select value from json_each(?3)))"
        if since is not None:
            alike = f"{', '.join(KEY)}, reading, version, case when not brought then rowid end"
            edges = (f"select {edge}(rowid) {query} group by {alike}" for edge in ("min", "max"))
            query = f"from forecasts where rowid in ({' union '.join(edges)})"
        with self._explaining():
            found = self._database.execute(f"select * {query} order by rowid", arguments).fetchall()
        rows = pd.DataFrame.from_records(found, columns=COLUMNS, coerce_float=True)
        rows = rows.astype(dict.fromkeys(ADDED, float)).fillna({"median": rows["forecast"].astype(float)})
        # Forecasts from before the workspace had, or lost, a time zone are of other times.
        zone = panel.grid.zone
        rows = rows[rows["time"].astype("str").str.endswith("Z") == bool(zone)].reset_index(drop=True)
        for name in ("origin", "time"):
            times = pd.to_datetime(rows[name], format="ISO8601", utc=bool(zone)).dt.as_unit("us")
            rows[name] = times.dt.tz_convert(zone) if zone else times
        # Of the runs for one day, the last before the deadline counts.
        in_time = rows["issued"].where(rows["issued"].astype("str") <= rows["deadline"].astype("str"))
        submitted = in_time.notna() & (in_time == in_time.groupby(rows["deadline"]).transform("last"))
        # Brought rows may be another site's under the same names, and then these values are not their actuals.
        ours = (rows["brought"] == 0) | np.isclose(
            rows["reading"].astype(float), actuals(panel, rows, "origin"), rtol=SAME_READING
        )
        actual = np.where(ours, actuals(panel, rows), np.nan)
        return rows.assign(brought=rows["brought"].astype(bool), submitted=submitted, actual=actual)

    @contextlib.contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            raise OSError(f"{self._name}: the forecast log cannot be used now ({error}).") from None
        except sqlite3.DatabaseError as error:
            with blaming(self._name):
                raise InputError(f"the forecast log is damaged ({error}). Restore it, or move it away.") from None


def _as_text(times: pd.DatetimeIndex) -> list[str]:
    plain = times.tz_convert(None) if times.tz else times
    return np.datetime_as_string(plain.to_numpy(), "us", "UTC" if times.tz else "naive").tolist()


def actuals(panel: Panel, rows: pd.DataFrame, time: str = "time") -> np.ndarray:
    series = pd.Index(panel.series).get_indexer(rows["series"])
    target = pd.Index(panel.columns.target).get_indexer(rows["target"])
    age = panel.grid.positions(pd.DatetimeIndex(rows[time])) - panel.first[series]
    found = (series >= 0) & (target >= 0) & (age >= 0) & (age < panel.lengths[series])
    return np.where(found, panel.targets[np.where(found, panel.first_rows[series] + age, 0), target], np.nan)


def inputs_hash(panel: Panel, future: pd.DataFrame | None = None) -> str:
    """Hash a forecast's inputs: the same for the same values at the same times, however they were saved."""
    digest = hashlib.sha256(repr((panel.series, list(panel.grid.times(panel.first)), panel.lengths.tolist())).encode())
    for rows in (panel.values[[*panel.columns.target, *panel.columns.covariates]], future):
        for own in () if rows is None else in_slices(rows):
            digest.update(pd.util.hash_pandas_object(own, index=False).to_numpy().tobytes())
    return digest.hexdigest()[:16]
