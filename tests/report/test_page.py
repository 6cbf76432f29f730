import html
import re

import numpy as np
import pandas as pd
import pytest

from tests.report.browser import needs_chromium, rendered
from tests.support import hourly_load, inspected, tiny, until
from tkcast.data.model_reading import read_history
from tkcast.data.quality.faults import list_faults
from tkcast.report.data import data_section
from tkcast.report.page import run_page, write_page
from tkcast.report.picture import draw_forecast
from tkcast.report.production import anomalies_section, production_section
from tkcast.report.training import training_section
from tkcast.search.results import SearchResult, StageResult, Trial
from tkcast.upkeep.decision import Decision
from tkcast.upkeep.drift import Drift

MARKUP = '</script><a href="https://example.org">$x_$ %{y}</a><img src=x onerror=alert(1)>'


def page_of(forecaster, frame):
    model = forecaster.evaluated
    cleaning = inspected(frame, {"data": model.preparation.columns.model_dump()}).facts
    validation = {"results": [{"success": False, "columns_at_fault": [MARKUP], "expected": "to vary"}], "columns": []}
    trial = Trial(number=0, settings={"train.learning_rate": 0.01}, history=forecaster.evaluated.contender.histories[0])
    search = SearchResult(
        stages=(StageResult(name="learning rate", trials=[trial]),) * (trial.history.error is not None)
    )
    panel, found = read_history(frame, model.preparation), (forecaster.score(frame), forecaster.explain(frame))
    return run_page(
        "load",
        model,
        panel,
        *found,
        [data_section(model, panel, validation, cleaning), training_section(search, model.contender.histories)],
    )


def lead_of(forecaster, frame):
    return page_of(forecaster, frame).sections[0].blocks[0].text


@needs_chromium
def test_every_chart_is_drawn_offline_without_an_error_and_names_stay_text(load, tmp_path):
    target, known = f"y{MARKUP}", f"t{MARKUP}"
    rows = load.rename(columns={"y": target}).assign(**{known: np.where(load["wind"] > 0.5, MARKUP, "calm")})
    rows.loc[1000, target] += 500
    rows.loc[1100:1110, target] = -9999
    frame = pd.concat([rows.assign(site=MARKUP), rows.assign(site="plain")])
    forecaster = tiny(target, {"data.holidays": "JP"}, series="site", known=[known, "temperature"]).fit(frame)
    page, drift = page_of(forecaster, frame), Drift(None, None, False, [])
    decision = Decision(
        action="promoted",
        kind="adapted",
        version=2,
        previous=1,
        champion=2,
        shadow=None,
        rows_until="2024-02-15T00:00:00",
        reason=MARKUP,
        drift=MARKUP,
    )
    model = forecaster.evaluated
    panel = read_history(frame, model.preparation)
    live = production_section(
        "version 2",
        forecaster.backtest(frame, 12),
        drift,
        [decision],
        panel.grid,
        list_faults(panel, model.faults(panel)),
    )
    sections = [
        *page.sections[:-1],
        live,
        anomalies_section(forecaster.anomalies(frame), forecaster.deployed.preparation.grid),
    ]
    write_page(page.model_copy(update={"sections": sections}), tmp_path / "report.html")
    markup, console = rendered(tmp_path / "report.html")
    charts = re.findall(r'<div class="chart[^>]*>.*?</figure>', markup, re.DOTALL)
    assert console == []
    assert len(charts) == 21
    assert all('data-drawn="true"' in chart and re.search(r'class="(js-line|point)"[^>]*>', chart) for chart in charts)
    elements = re.sub(r'="[^"]*"', "", markup)
    assert "<img" not in elements
    assert not re.search(r'<a [^>]*href="http', markup)
    assert f">y{html.escape(MARKUP, quote=False)}</text>" in charts[0]


def test_a_series_that_barely_moved_in_training_does_not_decide_the_lead(load):
    closed = load.assign(site="closed", y=load["y"].where(load.index > 900, 1.0 * (load.index == 5)))
    frame = pd.concat([closed, *(hourly_load(seed=seed).assign(site=str(seed)) for seed in range(4))])
    lead = lead_of(tiny(series="site", known="temperature", settings={"train.steps": 150}).fit(frame), frame)
    assert re.search(r"a MASE of 0\.\d\d in the median series. That is \d+% less .* The gain is beyond noise", lead)


def test_the_lead_says_whether_the_gain_is_beyond_noise(fitted, load):
    assert re.search(
        r"'y' up to 12 hours ahead .*% less than .* linear baseline. The gain is beyond noise", lead_of(fitted, load)
    )
    noise = hourly_load(500).assign(y=lambda rows: rows["wind"])
    assert re.search("is within noise|loss is beyond noise", lead_of(tiny().fit(noise), noise))


@pytest.mark.parametrize(("freq", "rows", "step"), [("MS", 60, 1), ("YS", 30, 0), ("s", 400, 1), ("B", 200, 1)])
def test_short_constant_or_unusual_series_have_a_page(tmp_path, freq, rows, step):
    frame = pd.DataFrame({"time": pd.date_range("1990", periods=rows, freq=freq), "y": step * (np.arange(rows) % 7)})
    write_page(
        page_of(tiny(settings={"window.lookback": None, "window.horizon": 6}).fit(frame), frame), tmp_path / "r.html"
    )
    assert not re.search(r"\b(nan|inf)\b", (tmp_path / "r.html").read_text().partition("<script>")[0])


def test_the_page_of_400_series_is_under_ten_megabytes(tmp_path):
    rows = hourly_load(420)[["time", "y"]]
    frame = pd.concat(rows.assign(site=f"meter {n}", y=rows["y"] * np.pi * n) for n in range(1, 401))
    settings = {"window.lookback": 12, "window.horizon": 105, "split.validation_start": 0.4, "split.test_start": 0.5}
    page = page_of(tiny(series="site", settings=settings | {"train.steps": 2}).fit(frame), frame)
    write_page(page, tmp_path / "report.html")
    assert [len(own["actual"]) for own in page.sections[1].blocks[1].series] == [200] * 400
    assert (tmp_path / "report.html").stat().st_size < 10**7


def test_a_picture_has_the_history_the_forecast_and_names_as_text(load, tmp_path):
    frame = until(load, 1100).assign(site=MARKUP)
    forecaster = tiny(series="site").fit(frame)
    table, history = forecaster.predict(frame, horizon=20), read_history(frame, forecaster.deployed.preparation)
    draw_forecast(table, history, tmp_path / "forecast.svg")
    drawn = (tmp_path / "forecast.svg").read_text()
    assert all(f"<!-- {name} -->" in drawn for name in ("actual", "forecast", "q0.1 to q0.9", "rolled"))
    assert "<img" not in drawn
