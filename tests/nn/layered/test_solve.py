import numpy as np
import pytest
import torch
from scipy.interpolate import RBFInterpolator
from sklearn.linear_model import Ridge

from rbflow.nn import RBFLayer
from rbflow.nn.layered.solve import RidgeSolver


@pytest.fixture
def problem():
    torch.manual_seed(0)
    x = torch.randn(60, 3, dtype=torch.float64)
    return RBFLayer(3, 9).double().requires_grad_(False), x, torch.randint(3, (60,))


def test_weighted_ridge_in_blocks_is_scikit_learns(problem, tiny_blocks):
    layer, x, y = problem
    weights, seen = torch.rand(60), []

    def hidden(rows):
        seen.append(len(rows))
        return layer(rows)

    weight, bias = RidgeSolver(hidden, x, y, 3, weights).solve(0.3)
    expected = Ridge(0.3).fit(layer(x).numpy(), np.eye(3)[y], weights.numpy())
    np.testing.assert_allclose(weight, expected.coef_, atol=1e-8)
    np.testing.assert_allclose(bias, expected.intercept_, atol=1e-8)
    assert max(seen[1:]) == 7


def test_no_ridge_is_the_pseudo_inverse_even_with_a_repeated_center(problem):
    layer, x, y = problem
    layer.centers[1] = layer.centers[0]
    H, Y = layer(x).numpy(), np.eye(3)[y]
    weight, _ = RidgeSolver(layer, x, y, 3).solve(0)
    np.testing.assert_allclose(weight.T, np.linalg.pinv(H - H.mean(0), 1e-10) @ Y, atol=1e-6)


@pytest.mark.parametrize(
    ("kernel", "theirs", "epsilon"),
    [
        ("gaussian", "gaussian", 0.5**0.5),
        ("inverse_quadratic", "inverse_quadratic", 1),
        ("linear", "linear", 1),
        ("thin_plate", "thin_plate_spline", 1),
    ],
)
@pytest.mark.filterwarnings("ignore:`degree` should not be below")
def test_a_center_on_every_row_interpolates_as_scipy_does(kernel, theirs, epsilon):
    torch.manual_seed(0)
    x, new = 2 * torch.randn(2, 15, 3, dtype=torch.float64)
    layer = RBFLayer(3, 15, kernel, width=1).double().requires_grad_(False)
    layer.centers.copy_(x)
    targets = torch.randn(15, 2, dtype=torch.float64)
    # SciPy's interpolant has no bias. Mirrored rows have a mean of zero, so ours needs none.
    both = torch.cat([layer(x), -layer(x)]), torch.cat([targets, -targets])
    weight, bias = RidgeSolver(lambda h: h, *both, 2).solve(0)
    expected = RBFInterpolator(x, targets, kernel=theirs, epsilon=epsilon, degree=-1)(new)
    np.testing.assert_allclose(layer(new) @ weight.T + bias, expected, atol=1e-5)
