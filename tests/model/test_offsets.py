import torch
from hypothesis import given
from hypothesis import strategies as st

from tkcast.model.offsets import MultiOffsetEmbedding, latest_in_phase

OFFSETS = st.sets(st.integers(2, 48), max_size=4).map(lambda offsets: sorted({1, *offsets}))


@given(offsets=OFFSETS)
def test_the_embedding_is_the_weighted_sum_of_a_table_for_each_phase(offsets):
    embedding, clock = MultiOffsetEmbedding(offsets, 4), torch.arange(-50, 200)
    parts = [
        weight * table[clock % len(table)] for weight, table in zip(embedding.weights(), embedding.tables, strict=True)
    ]
    torch.testing.assert_close(embedding(clock), len(offsets) * sum(parts))


@given(offsets=OFFSETS, gap=st.integers(0, 30), horizon=st.integers(1, 60))
def test_each_step_reads_the_latest_value_in_phase_with_it(offsets, gap, horizon):
    lags, periods = latest_in_phase(offsets, 48, gap, horizon), torch.tensor(offsets)
    steps = 48 + gap + torch.arange(horizon)[:, None]
    assert ((steps - lags) % periods == 0).all()
    assert ((lags < 48) & (lags + periods >= 48)).all()
