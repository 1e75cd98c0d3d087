import numpy as np
import pytest
import torch
from scipy.special import softmax

from rbflow.nn.exemplar.curves import CurveEmbedding
from rbflow.nn.exemplar.network import ExemplarNetwork
from rbflow.nn.threads import LARGE, threads_for

GENERATOR = torch.Generator().manual_seed(0)
X = torch.stack(
    [torch.randn(60, generator=GENERATOR).exp(), torch.arange(60) % 2, torch.arange(60) % 4], 1
)


@pytest.fixture
def network():
    embedding = CurveEmbedding.spanning(X, 12, 2, 3, 4, 1.0, GENERATOR)
    network = ExemplarNetwork(embedding.sizes, 5, 2)
    network.embedding = embedding
    for parameter in network.double().parameters():
        parameter.data += 0.3 * torch.randn(parameter.shape, generator=GENERATOR)
    network.present[0, 1] = False
    network.embedded = embedding(X[:5].double()).mT.detach()
    return network


def embed(network, x, member):
    """The formula, with NumPy's interpolation for each curve."""
    total = 0
    for group in network.embedding:
        for i, (feature, knots) in enumerate(zip(group.features, group.knots.numpy(), strict=True)):
            for r in range(group.curves):
                rises = np.diff(knots) * (r == 0)
                if group.bends:
                    rises = rises + group.ramps[i, r, member].numpy() * (np.diff(knots) > 0)
                curve = np.interp(x[:, feature], knots, np.r_[0, rises.cumsum()])
                total = total + np.outer(curve, group.gated_map()[member, :, i, r].numpy())
    return total


@torch.no_grad()
def test_the_outputs_are_the_formulas(network):
    x, expected = torch.cat([X, 3 * X - 2]).double(), 0
    for m in range(3):
        offsets = embed(network, x.numpy(), m)[:, None] - embed(network, X[:5].numpy(), m)
        logits = network.log_height[m].numpy() - (
            offsets**2 * network.log_precision[m].exp().numpy()
        ).sum(2)
        h = softmax(np.where(network.present[m], logits, -np.inf), axis=1)
        expected = expected + h @ network.weight[m].numpy().T / 3
    np.testing.assert_allclose(
        network.scores(x), expected * network.log_scale.exp().item(), atol=1e-9
    )


@torch.no_grad()
def test_moving_the_bias_changes_no_output(network):
    before = network.scores(X)
    network.set_baseline(torch.tensor([3.0, -1.0]))
    torch.testing.assert_close(network.scores(X), before)


def test_only_large_work_gets_the_callers_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        with threads_for():
            with threads_for(LARGE):
                assert torch.get_num_threads() == 2
            assert torch.get_num_threads() == 1
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(before)
