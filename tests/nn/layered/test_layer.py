import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist
from torch import nn
from torch.func import functional_call

from rbflow import RBFlowError
from rbflow.nn import KERNELS, METRICS, RBFLayer, RBFNetwork

FORMULAS = {
    "gaussian": lambda r: np.exp(-(r**2) / 2),
    "inverse_quadratic": lambda r: 1 / (1 + r**2),
    "quadratic": lambda r: 1 - r**2,
    "linear": lambda r: r,
    "thin_plate": lambda r: r**2 * np.log(r),
}


def scrambled(kernel="gaussian", metric="euclidean", **options):
    torch.manual_seed(0)
    layer = RBFLayer(4, 3, kernel, metric, **options).double()
    for parameter in layer.parameters():
        parameter.data += 0.3 * torch.randn_like(parameter)
    return layer


def matrices(layer):
    """Each center's R, written out from the stored parameters."""
    own = {name: value.detach().numpy() for name, value in layer.metric.named_parameters()}
    P = np.eye(4) if layer.projection is None else layer.projection.detach().numpy()
    for j in range(layer.n_centers):
        R = np.eye(P.shape[1])
        if layer.metric_name == "local":
            U = own["factors"][:, j].T
            R = np.diag(np.exp(2 * own["log_scale"][j])) + U @ U.T
        elif own:
            L = np.diag(np.exp(own["log_scale"])) + np.tril(own.get("lower", 0 * R), -1)
            R = L @ L.T
        assert np.linalg.eigvalsh(R).min() > 0
        yield P @ R @ P.T


@pytest.mark.parametrize("projection", [None, 2])
@pytest.mark.parametrize(
    ("metric", "rank"), [*((metric, 0) for metric in METRICS), ("local", 2), ("local", "full")]
)
def test_distances_are_scipys_mahalanobis(metric, rank, projection):
    layer = scrambled(metric=metric, rank=rank, projection=projection)
    x = torch.randn(20, 4, dtype=torch.float64)
    centers = layer.centers.detach().numpy()
    expected = [cdist(x, centers[[j]], "mahalanobis", VI=R) for j, R in enumerate(matrices(layer))]
    np.testing.assert_allclose(layer.squared_distances(x).detach(), np.hstack(expected) ** 2)


@pytest.mark.parametrize("projection", [None, 3])
def test_angular_distances_are_twice_scipys_cosine(projection):
    layer = scrambled(projection=projection, angular=True).requires_grad_(False)
    layer.origin.normal_()
    x = torch.randn(20, 4, dtype=torch.float64)
    P = np.eye(4) if projection is None else layer.projection.numpy()
    rows, centers = ((points - layer.origin).numpy() @ P for points in (x, layer.centers))
    np.testing.assert_allclose(layer.squared_distances(x), 2 * cdist(rows, centers, "cosine"))
    assert torch.autograd.gradcheck(layer, x.requires_grad_())
    assert layer(layer.origin).isfinite().all()


@pytest.mark.parametrize("shared_width", [True, False])
@pytest.mark.parametrize("kernel", KERNELS)
def test_activations_follow_the_formula(kernel, shared_width):
    layer = scrambled(kernel, shared_width=shared_width)
    x = torch.randn(20, 4, dtype=torch.float64)
    assert len(layer.widths) == (1 if shared_width else 3)
    r = cdist(x, layer.centers.detach()) / layer.widths.detach().numpy()
    np.testing.assert_allclose(layer(x).detach(), FORMULAS[kernel](r))


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("kernel", KERNELS)
def test_gradients_are_right_even_on_a_center(kernel, metric):
    layer = scrambled(kernel, metric, rank=1, projection=3)
    x = torch.cat([torch.randn(2, 4, dtype=torch.float64), layer.centers.detach()[:1]])
    names, values = zip(*layer.named_parameters(), strict=True)

    def forward(x, *values):
        return functional_call(layer, dict(zip(names, values, strict=True)), x)

    # The linear kernel's square root turns rounding of 1e-16 into 1e-8, so steps must be longer.
    assert torch.autograd.gradcheck(forward, (x.requires_grad_(), *values), eps=1e-4, atol=1e-3)


@pytest.mark.parametrize("metric", METRICS)
def test_float32_distances_survive_a_far_origin(metric):
    layer = RBFLayer(4, 3, metric=metric)
    layer.centers.data += 1000
    x = layer.centers.detach() + 0.1
    expected = cdist(x.double(), layer.centers.detach().double(), "sqeuclidean")
    np.testing.assert_allclose(layer.squared_distances(x).detach(), expected, rtol=1e-3)


def test_the_layer_learns_xor_inside_a_sequential():
    torch.manual_seed(0)
    x, y = torch.tensor([[-1.0, -1], [1, 1], [-1, 1], [1, -1]]), torch.tensor([0, 0, 1, 1])
    network = nn.Sequential(RBFLayer(2, 6), nn.Linear(6, 2))
    optimiser = torch.optim.Adam(network.parameters(), 0.1)
    for _ in range(100):
        optimiser.zero_grad()
        nn.functional.cross_entropy(network(x), y).backward()
        optimiser.step()
    assert network(x).argmax(1).tolist() == y.tolist()
    assert network(x.expand(5, 4, 2)).shape == (5, 4, 2)


def test_widths_from_data_stay_positive_on_duplicate_rows():
    layer, x = RBFLayer(3, 2), torch.ones(10, 3)
    layer.place(x[:2], x)
    assert (layer.widths > 0).all() and layer(x).isfinite().all()


def test_a_mistyped_kernel_gets_a_suggestion():
    with pytest.raises(RBFlowError, match="Did you mean 'gaussian'"):
        RBFLayer(2, 2, kernel="gausian")


@pytest.mark.parametrize("n_layers", [1, 3])
def test_blocked_scores_equal_the_forward_pass(n_layers, tiny_blocks):
    network, x = RBFNetwork(4, 6, 3, n_layers, metric="local", rank=2), torch.randn(50, 4)
    torch.testing.assert_close(network.scores(x), network(x))


def test_shrinking_the_space_does_not_lower_the_kmeans_loss():
    network, x = RBFNetwork(4, 6, 3, metric="diagonal"), torch.randn(50, 4)
    before = network.scores_and_kmeans_loss(x)[1]
    network.first.metric.log_scale.data -= 3
    torch.testing.assert_close(network.scores_and_kmeans_loss(x)[1], before)
