import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tkcast.config.params import ModelParams
from tkcast.data.features.inputs import InputSizes
from tkcast.models.timetk.network.embeddings import TimeEmbedding
from tkcast.models.timetk.network.embeddings.ema import exponential_averages, usable_alphas
from tkcast.models.timetk.network.embeddings.offsets import PhaseTables, PositionTables, latest_in_phase
from tkcast.models.timetk.network.embeddings.shifted import ShiftedTables

OFFSETS = st.sets(st.integers(2, 48), max_size=4).map(lambda offsets: sorted({1, *offsets}))


@given(offsets=OFFSETS)
def test_phase_tables_are_a_weighted_sum_of_a_row_for_each_phase(offsets):
    embedding, clock = PhaseTables(ModelParams(), offsets, 4, 48), torch.arange(-50, 200)
    weighted = zip(embedding.fusion.weights(), embedding.tables, offsets, strict=True)
    expected = sum(weight * table()[clock % offset] for weight, table, offset in weighted)
    torch.testing.assert_close(embedding(clock, None, None), expected)


def test_position_tables_give_steps_of_one_block_the_same_row():
    embedding = PositionTables(ModelParams(), [4, 8], 4, 16)
    rows = embedding(None, torch.arange(16), None)
    assert [len(block.unique(dim=0)) for block in (rows[:4], rows[:8], rows)] == [1, 2, 4]


@pytest.mark.parametrize(("direction", "read"), [("ahead", [22, 1, 4]), ("behind", [22, 19, 16])])
def test_shifted_tables_read_the_clock_to_one_side_and_cache_to_the_same_values(direction, read):
    embedding = ShiftedTables(ModelParams(shifts=3, shift_step=3, shift_direction=direction), [1, 24], 4, 48)
    embedding(torch.tensor([[46]]), None, None).sum().backward()
    assert [table.rows.grad.any(1).nonzero().item() for table in embedding.tables] == read
    clock = torch.arange(-5, 60)[None]
    before = embedding(clock, None, None)
    embedding.eval().cache()
    torch.testing.assert_close(embedding(clock, None, None), before)


def test_a_group_of_targets_repeats_with_its_own_offsets():
    params = ModelParams(offsets=[24], offset_groups=[{"targets": ["tide"], "offsets": [25]}])
    embedding = TimeEmbedding(InputSizes(48, 0, 12, ["load", "tide"], 0, [], 0, []), params, 4)
    rows = embedding(torch.zeros(2, 3, 4), torch.tensor([[0, 24, 25]] * 2), torch.arange(3), torch.arange(2))
    assert [[row[0].equal(other) for other in row[1:]] for row in rows] == [[True, False], [False, True]]


@given(
    values=st.lists(st.floats(-100, 100), min_size=2, max_size=80),
    alpha=st.sampled_from([0.02, 0.1, 0.3, 0.5, 0.9, 0.99, 1.0]),
)
def test_exponential_averages_equal_the_recurrence(values, alpha):
    x = torch.tensor(values, dtype=torch.float64)
    state, expected = x[: round(1 / alpha)].mean(), []
    for value in x:
        expected.append(state := alpha * value + (1 - alpha) * state)
    averages = exponential_averages(x[None], torch.tensor([alpha], dtype=torch.float64))
    torch.testing.assert_close(averages[0, :, 0], torch.stack(expected))


def test_no_average_remembers_more_than_a_third_of_the_look_back():
    assert usable_alphas([0.9, 0.1, 0.3], 24) == [0.3, 0.9]


@given(offsets=OFFSETS, gap=st.integers(0, 30), horizon=st.integers(1, 60))
def test_each_step_reads_the_latest_value_in_phase_with_it(offsets, gap, horizon):
    lags, periods = latest_in_phase(offsets, 48, gap, horizon), torch.tensor(offsets)
    steps = 48 + gap + torch.arange(horizon)[:, None]
    assert ((steps - lags) % periods == 0).all()
    assert ((lags < 48) & (lags + periods >= 48)).all()
