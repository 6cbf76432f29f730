import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.cox_de_boor import cox_de_boor, textbook_forward
from tkcast.models.timetk.network.kan import KANLayer
from tkcast.models.timetk.network.spline import spline_basis


@given(points=st.lists(st.floats(-1, 1), min_size=1, max_size=20), intervals=st.integers(1, 12))
def test_the_basis_equals_the_recursion_and_sums_to_one(points, intervals):
    x = torch.tensor(points, dtype=torch.float64)
    basis = spline_basis(x, intervals)
    torch.testing.assert_close(basis.T, cox_de_boor(x, intervals))
    torch.testing.assert_close(basis.sum(0), torch.ones_like(x))


@given(seed=st.integers(0, 1000), intervals=st.integers(1, 12))
def test_a_layers_values_and_gradients_equal_the_recursions(seed, intervals):
    torch.manual_seed(seed)
    layer = KANLayer(5, 3, intervals).double()
    torch.nn.init.normal_(layer.coefficients)
    x = (2 * torch.randn(4, 7, 5, dtype=torch.float64)).requires_grad_()
    upstream = torch.randn(4, 7, 3, dtype=torch.float64)
    fast, slow = layer(x), textbook_forward(layer, x)
    torch.testing.assert_close(fast, slow)
    inputs = [x, *layer.parameters()]
    torch.testing.assert_close(torch.autograd.grad(fast, inputs, upstream), torch.autograd.grad(slow, inputs, upstream))


@pytest.mark.parametrize("intervals", [5, 12, 16])
def test_single_precision_is_close_to_the_recursion_with_or_without_gradients(intervals):
    torch.manual_seed(0)
    layer, x = KANLayer(1, 1, intervals), 2 * torch.randn(500, 1)
    torch.nn.init.normal_(layer.coefficients, std=0.3)
    for inputs in (x, x.clone().requires_grad_()):
        torch.testing.assert_close(layer(inputs), textbook_forward(layer, x), atol=3e-7 * intervals**3, rtol=0)


@pytest.mark.parametrize("basis", ["spline", "rbf"])
def test_either_basis_learns_a_curve(basis):
    torch.manual_seed(0)
    layer, x = KANLayer(1, 1, 8, basis), torch.linspace(-1.5, 1.5, 100)[:, None]
    adam = torch.optim.Adam(layer.parameters(), 0.05)
    for _ in range(200):
        adam.zero_grad()
        (loss := (layer(x) - (3 * x).cos()).abs().mean()).backward()
        adam.step()
    assert loss < 0.08


def test_a_layer_starts_linear_and_only_bends_count_as_rough():
    layer, x = KANLayer(2, 1, 5), torch.randn(9, 2)
    torch.testing.assert_close(layer(x), layer.linear(x))
    layer.coefficients.data = torch.arange(8.0).repeat(2)[None]
    assert layer.roughness() == 0
    layer.coefficients.data[0, 6] += 1
    assert layer.roughness() > 0
