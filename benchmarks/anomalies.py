"""Anomaly scores against labels that nothing is fitted on, row by row and with no point adjustment."""

import json
from typing import Any

import numpy as np
import pandas as pd
import torch

from benchmarks.anomaly_peers import lstm_scores, pca_scores
from benchmarks.protocol import SHARED
from tkcast.config.loading import make_params
from tkcast.data.dataset import load_dataset
from tkcast.data.features.preparing import prepare
from tkcast.data.series.split import training_rows
from tkcast.evaluation.anomalies import events_of, find_anomalies
from tkcast.models.fit import fit_evaluated
from tkcast.models.recipe import resolve
from tkcast.processes import keep_freed_memory

FOLDER = SHARED / "data" / "anomaly"
TAXI_TEST = "2014-10-15"


def measure(data: str) -> dict[str, Any]:
    torch.set_num_threads(1)
    keep_freed_memory()
    return _taxi() if data == "nyc_taxi" else _server(data)


def average_precision(labels: np.ndarray, scores: np.ndarray) -> float:
    """Rows with equal scores are flagged together."""
    found = pd.Series(labels).groupby(-scores).agg(["sum", "size"])
    return float((found["sum"] * found["sum"].cumsum() / found["size"].cumsum()).sum() / labels.sum())


def _anomalies(frame: pd.DataFrame, targets: list[str], times: pd.Series, test: int) -> pd.DataFrame:
    """Default settings without the search. As by default, validation is the last eighth before the test part."""
    split = {"split.validation_start": times[test * 7 // 8], "split.test_start": times[test]}
    params = make_params({"data.target": targets} | split)
    panel, parts = load_dataset(frame, params)
    training = training_rows(panel, parts.validation)
    return find_anomalies(fit_evaluated(panel, prepare(training, params), parts, resolve(params, training)), panel)


def _server(data: str) -> dict[str, float]:
    frame = pd.read_parquet(FOLDER / f"{data}.parquet")
    labels, test = frame.pop("label"), int(frame.shape[0] // 2)
    targets, labels = list(frame.columns.drop("time")), labels[test:].to_numpy(int)
    ours = _anomalies(frame, targets, frame["time"], test).set_index("time").loc[frame["time"][test:]]
    values, flags = frame[targets].to_numpy(np.float64), ours["flag"].to_numpy()
    return {
        "tkcast": average_precision(labels, ours["score"].to_numpy()),
        "pca": average_precision(labels, pca_scores(values, test)[test:]),
        "lstm": average_precision(labels, lstm_scores(values, test)[test:]),
        "f1": 2 * float((flags * labels).sum() / (flags.sum() + labels.sum())),
    }


def _taxi() -> dict[str, int]:
    frame = pd.read_csv(FOLDER / "nyc_taxi.csv", parse_dates=["timestamp"])
    test = int(frame["timestamp"].searchsorted(pd.Timestamp(TAXI_TEST)))
    events = events_of(_anomalies(frame, ["value"], frame["timestamp"], test))
    windows = json.loads((FOLDER / "nab_windows.json").read_text())["nyc_taxi.csv"]
    meets = np.array([(events["start"] <= end) & (events["end"] >= start) for start, end in windows])
    return {"windows": len(windows), "found": int(meets.any(axis=1).sum()), "others": int((~meets.any(axis=0)).sum())}
