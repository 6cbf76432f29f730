"""Generated data, and settings small enough to fit in a second."""

import io
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from tkcast import Forecaster
from tkcast.config.loading import make_params
from tkcast.data.dataset import load_dataset, read_table
from tkcast.data.features.preparing import Training, prepare
from tkcast.data.inspection import cleaner_of, inspect
from tkcast.models.examples import gather_examples
from tkcast.models.recipe import resolve

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"
needs_shared_data = pytest.mark.skipif(not SHARED_DATA.is_dir(), reason="the public data is not beside the checkout")

TINY = {
    "window.lookback": 48,
    "window.horizon": 12,
    "model.width": 16,
    "model.layers": 1,
    "model.step_width": 8,
    "model.head_width": 8,
    "model.feed_forward_width": 16,
    "train.steps": 20,
    "train.checks": 2,
    "train.members": 1,
    "tune.enabled": False,
    "ensemble.contenders": "timetk",
}
BLEND = {"ensemble.contenders": "auto"}
ROWS, VALIDATION_ROW, TEST_ROW = 1200, 840, 960


def hourly_load(rows=ROWS, seed=0):
    """A daily cycle, a U-shaped response to temperature, and a little noise."""
    random = np.random.default_rng(seed)
    hours = np.arange(rows)
    temperature = 15 + 12 * pd.Series(random.normal(size=rows)).ewm(span=12).mean().to_numpy()
    y = 100 + 20 * np.sin(2 * np.pi * hours / 24) + 3 * np.abs(temperature - 15) + random.normal(size=rows)
    return pd.DataFrame(
        {
            "time": pd.date_range("2024-01-01", periods=rows, freq="h"),
            "y": y.round(3),
            "temperature": temperature.round(3),
            "wind": random.random(rows).round(3),
        }
    )


def tiny(target="y", settings=None, **columns):
    return Forecaster(target, settings=TINY | (settings or {}), **columns)


def tiny_params(settings=None):
    return make_params({"data.target": "y"} | TINY | (settings or {}))


def inspected(frame, settings=None):
    params = make_params({"data.target": "y"} | (settings or {}))
    return inspect(read_table(frame, params), params)


def repairs_of(found):
    return cleaner_of(found.panel, found.split, found.params).repair(found.panel)


def prepared(frame, params):
    panel, split = load_dataset(frame, params)
    return panel, prepare(Training(panel, split.training_end(panel)), params), split


def examples_of(frame, settings=None):
    params = tiny_params(settings)
    panel, preparation, split = prepared(frame, params)
    recipe = resolve(params, split.training_rows(panel))
    return gather_examples(panel, preparation, recipe, split.validation_part).for_networks(recipe.model), recipe


def until(frame, origin, blank=("y",)):
    """The rows as they stood at row `origin`: later values of the `blank` columns are not yet there."""
    return frame.assign(**{name: frame[name].where(frame.index <= origin) for name in blank})


def same_weights(first, second):
    return all(
        tensor.equal(other.state_dict()[name])
        for network, other in zip(first, second, strict=True)
        for name, tensor in network.state_dict().items()
    )


def drifting_load(days, changed_from=None, seed=0):
    """A daily and a weekly cycle under autocorrelated noise. From day `changed_from` on, the daily shape is another."""
    random, hours = np.random.default_rng(seed), np.arange(24 * days)
    shape = 20 * np.sin(2 * np.pi * hours / 24) - 8 * (hours // 24 % 7 >= 5)
    if changed_from is not None:
        shape += 14 * np.sin(2 * np.pi * hours / 8) * (hours >= 24 * changed_from)
    noise = 4 * pd.Series(random.normal(size=len(hours))).ewm(alpha=0.3).mean()
    time = pd.date_range("2024-01-01", periods=len(hours), freq="h")
    return pd.DataFrame({"time": time, "y": (100 + shape + noise).round(3)})


def zipped(files):
    with io.BytesIO() as content:
        with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, text in files.items():
                archive.writestr(name, text)
        return content.getvalue()


def workbook(sheets):
    book = openpyxl.Workbook(write_only=True)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    with io.BytesIO() as content:
        book.save(content)
        return content.getvalue()


QUICK = {"tune.enabled": False, "train.members": 1, "train.steps": 60, "train.checks": 2}


def quick(settings=None, target="y", **keywords):
    """With the default window and network, briefly trained."""
    return Forecaster(target, settings=QUICK | (settings or {}), **keywords)


def daily_sales(days=500, level=100.0, start="2022-01-03", seed=0):
    """A weekly cycle of a fifth of the level, and 3% of noise."""
    time, noise = pd.date_range(start, periods=days), np.random.default_rng(seed).normal(size=days)
    return pd.DataFrame(
        {"time": time, "y": level * (1 + 0.2 * np.sin(2 * np.pi * time.day_of_week / 7) + 0.03 * noise)}
    )


def band_width(table):
    return (table["q0.9"] - table["q0.1"]).mean()
