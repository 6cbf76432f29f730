"""The sample of sales, through the commands, the server, MLflow and the scheduled forecast."""

import io
import sqlite3

import mlflow
import pandas as pd
import pytest

from tests.pipelines.test_serving import serving
from tests.pipelines.user import User
from tkcast.config.loading import load_params
from tkcast_pipelines.production.submitting import submit_next
from tkcast_pipelines.workspace.layout import Workspace

pytestmark = pytest.mark.xdist_group("sales")
SETTINGS = ["ensemble.contenders=regression", "train.steps=20", "window.horizon=7", "adapt.correct=false"]
SETTINGS += ["submit.by=category", "submit.cumulative=true"]


@pytest.fixture(scope="module")
def user(tmp_path_factory):
    user = User(folder := tmp_path_factory.mktemp("sales"))
    said = user.types(
        "tkcast", "init", user.root.name, "--sample", "sales", *(f"--set={s}" for s in SETTINGS), cwd=folder
    )
    assert "the mean, which adds up" in said.stdout
    user.run = user.types("tkcast", "run")
    return user


def table(user, *options):
    return pd.read_csv(io.StringIO(user.types("tkcast", "forecast", *options).stdout))


def logged(user):
    with sqlite3.connect(user.root / "forecasts.db") as database:
        return database.execute("select count(*) from forecasts").fetchone()[0]


def test_the_run_and_the_report_lead_with_wape(user):
    page = (user.root / "reports/report.html").read_text()
    assert "WAPE" in user.run.stdout
    assert "MAPE" not in user.run.stdout + page.partition("<body")[2].partition("<script")[0]
    assert all(text in page for text in ("% of the total", "by category", "that cost most"))


def test_every_interface_gives_the_same_totals(user):
    expected = table(user, "--by", "category", "--cumulative")
    assert list(expected["category"].unique()) == ["bakery", "drinks", "household"]
    with serving(user) as server:
        found = [pd.DataFrame(server.get("/forecast?by=category&cumulative=true").json()["forecasts"])]
        paths = server.post("/forecast", json={"samples": 3, "by": "store"}).json()["forecasts"]
        assert (len(paths), paths[0]["store"]) == (4 * 7 * 3, 1)
        assert [server.get(f"/forecast?{query}").status_code for query in ("by=size", "samples=9999")] == [422, 413]
    workspace = Workspace(user.root)
    sent = submit_next(workspace, load_params(workspace.params)).path
    assert list(pd.read_csv(sent))[:3] == ["series", "store", "item"]
    found.append(pd.read_csv(sent.with_name(sent.name.replace("forecast", "totals"))))
    model = mlflow.pyfunc.load_model(str(next(user.root.glob("ml*/**/MLmodel")).parent))
    rows = pd.read_csv(workspace.raw / "orders.csv").merge(pd.read_csv(workspace.static / "items.csv"))
    found.append(model.predict(rows, params={"by": "category", "cumulative": True}))
    for own in found:
        pd.testing.assert_frame_equal(own.drop(columns=["origin", "time"]), expected.drop(columns=["origin", "time"]))


def test_a_scenario_is_compared_and_drawn_but_not_logged(user):
    plan = table(user, "--by", "all")
    before = logged(user)
    pd.DataFrame({"date": plan["time"][3:], "promotion": 1}).to_csv(user.root / "sale.csv", index=False)
    options = ["--future", "sale.csv", "--scenario", "sale", "--by", "all", "--plot", "sale.svg", "--out", "out.csv"]
    assert "in all" in user.types("tkcast", "forecast", *options).stdout
    assert pd.read_csv(user.root / "out.csv")["plan"].tolist() == pytest.approx(plan["forecast"].tolist())
    assert "scenario sale" in (user.root / "sale.svg").read_text()
    assert logged(user) == before


def test_ids_and_groups_keep_their_spelling_and_type_after_an_ingest(user):
    user = user.copied()
    items = user.root / "data/raw/static/items.csv"
    items.write_text(items.read_text().replace("bakery", "Bakery") + "Bun,Bakery\n")
    day = table(user)["time"].iloc[0]
    (user.root / "new.csv").write_text(f"date,store,item,quantity,promotion\n{day},1,Bun,,0\n")
    user.types("tkcast", "ingest", "new.csv")
    (user.root / "data/raw/older.csv").write_text("date,store,item,quantity,promotion\n2023-12-31,1,cola,2,0\n")
    user.types("tkcast", "forecast", "--by", "store,item,category", "--out", "out.parquet")
    found = pd.read_parquet(user.root / "out.parquet").query("item == 'Bun'")
    assert (set(found["store"]), set(found["category"]), len(found)) == ({1}, {"Bakery"}, 7)
    assert found["forecast"].min() > 0
