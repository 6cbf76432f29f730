import pandas as pd
import pytest
import torch

from tests.support import same_weights, tiny, until
from tests.upkeep.world import DRIFTING, error_of
from tkcast import Forecaster
from tkcast.config.presets import PRESETS
from tkcast.data.model_reading import read_history
from tkcast.models.fit import adapt_model
from tkcast.models.timetk.adapter import adapted_matrices, attached
from tkcast.models.timetk.network.network import forecasts_of


@pytest.mark.parametrize(
    "settings", [*({"model.preset": preset} for preset in PRESETS), {"model.channel_attention": True}], ids=str
)
def test_every_adapter_changes_the_output_in_evaluation_mode_merged_or_not(load, settings, tmp_path):
    base = tiny(["y", "wind"], known="temperature", settings=settings | {"adapt.steps": 5}).fit(load[:900])
    base.save(tmp_path / "before")
    adapted = base.adapt(load)
    model = adapted.deployed
    windows = model.windows(read_history(load, model.preparation), None)
    pairs = windows.panel.rows([0], windows.panel.end - 1).repeat(2) - 20, [0, 1]
    (network,), (factors,) = model.contender.networks, model.contender.adapter.factors

    def forecast(networks):
        assert not networks[0].training
        return forecasts_of(networks, windows, pairs[0], pd.Series(pairs[1]).to_numpy())[0]

    torch.testing.assert_close(forecast([attached(network, factors)]), forecast(model.contender.merged_networks))
    for matrix in adapted_matrices(network):
        alone = {name: factor * name.startswith(f"{matrix}.") for name, factor in factors.items()}
        assert not forecast([attached(network, alone)]).equal(forecast([network])), matrix
    adapted.save(tmp_path / "after")
    before, after = (Forecaster.load(tmp_path / name) for name in ("before", "after"))
    assert same_weights(after.deployed.contender.networks, before.deployed.contender.networks)
    rows = until(load, 1100, ["y", "wind"])
    pd.testing.assert_frame_equal(after.predict(rows), adapted.predict(rows))
    pd.testing.assert_frame_equal(before.predict(rows), base.predict(rows))


def test_an_adapter_learns_a_new_daily_shape(champion):
    adapted = champion.adapt(DRIFTING[: 24 * 90])
    assert error_of(adapted, DRIFTING, 90, 110) < 0.8 * error_of(champion, DRIFTING, 90, 110)
    assert adapted.deployed.unseen_from == DRIFTING["time"][24 * 90]


def test_an_adapter_depends_on_no_row_that_is_held_back(champion):
    model = champion.deployed
    changed = DRIFTING.assign(y=DRIFTING["y"].where(DRIFTING.index < 2000, 5.0))
    first, second = (
        adapt_model(model, read_history(rows, model.preparation), 2000, model.params.adapt)
        for rows in (DRIFTING, changed)
    )
    assert same_weights(first.contender.merged_networks, second.contender.merged_networks)
    assert not same_weights(first.contender.merged_networks, first.contender.networks)
