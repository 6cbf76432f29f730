"""Older batches are bundled, and nothing that is read from them changes."""

import shutil

import pandas as pd
import pytest

from tests.pipelines.steady_workspace import FIRST_DAYS, ROWS
from tkcast.config.loading import load_params
from tkcast_pipelines.production.ingestion import ingest_file
from tkcast_pipelines.workspace import bundles
from tkcast_pipelines.workspace.batches import batch_metadata, batch_paths
from tkcast_pipelines.workspace.layout import Workspace
from tkcast_pipelines.workspace.raw import read_raw


@pytest.mark.usefixtures("own_mlflow")
def test_bundling_changes_no_row_version_or_record_even_if_it_is_cut_short(untrained, tmp_path, monkeypatch):
    site, start = Workspace(untrained.root), 24 * FIRST_DAYS

    def ingest(day):
        # Each revises the day before, and every third has a further column.
        rows = ROWS[start + 24 * (day - 1) :][:48]
        rows.assign(y=rows["y"] + day / 10, **{"note": "x"} if day % 3 == 0 else {}).to_csv(
            path := tmp_path / f"{day}.csv", index=False
        )
        return ingest_file(site, path)

    def state():
        return read_raw(site, load_params(site.params).data).rows, batch_metadata(site)

    assert all(ingest(day).changed for day in range(6))
    (rows, notes), apart = state(), shutil.copytree(site.ingested, tmp_path / "apart")
    monkeypatch.setattr(bundles, "KEPT_APART", 1)
    for files, restored in ((3, False), (8, True), (3, False)):
        shutil.copytree(apart, site.ingested, dirs_exist_ok=True) if restored else bundles.bundle_batches(site)
        pd.testing.assert_frame_equal(state()[0], rows)
        assert (len(batch_paths(site)), state()[1]) == (files, notes)
    assert "ingested before" in ingest(1).summary
    assert (ingest(6).changed, len(state()[1]), len(batch_paths(site))) == (True, 7, 3)
