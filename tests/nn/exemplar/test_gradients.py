import pytest
import torch

from rbflow.nn import blocks
from rbflow.nn.exemplar.curves import CurveEmbedding
from rbflow.nn.exemplar.gradients import Gradients, Penalties
from rbflow.nn.exemplar.network import ExemplarNetwork


@pytest.mark.parametrize("direct", [False, True])
@pytest.mark.parametrize("budget", [1, 200, 2**17], ids="budget {}".format)
@pytest.mark.parametrize("dimensions", [1, 4])
def test_they_are_those_of_autograd_through_the_network(direct, budget, dimensions, monkeypatch):
    """With a missing value, a flag, few and many knots, and members in one block or several."""
    monkeypatch.setitem(blocks.BUDGET, "cpu", budget)
    generator, at = torch.Generator().manual_seed(0), torch.arange(45)
    x = torch.cat([torch.randn(3, 45, generator=generator), torch.stack([at % 4, at % 5 == 0])]).T
    ignored = [1, 2] if direct else []
    embedding = CurveEmbedding.spanning(x, 12, 3, 3, dimensions, 1.0, generator, {0: 4}, ignored)
    network = ExemplarNetwork(embedding.sizes, 5, 2, [1, 1, 0] if direct else [])
    network.embedding = embedding
    if direct:
        network.direct.span(x, {1: 1}, {}, [2], torch.tensor([-0.5, 0.5]), 1.0)
    learned = [p for p in network.double().parameters() if p.requires_grad and p.numel()]
    for parameter in learned:
        parameter.data += 0.3 * torch.randn(parameter.shape, generator=generator)
    network.present[0, 1] = False
    centers, rows = x.double().split([5, 40])
    wanted = torch.randn(3, 2, 40, generator=generator)

    def loss(outputs):
        return (outputs - wanted).square().sum()

    found = Gradients(network, centers, Penalties(0.3, 0.2, 0.1))(rows, ~network.present, loss)

    network.embedded = embedding(centers).mT
    h = network._logits(rows).softmax(1)
    outputs, total = network.weight @ h + network.bias[:, None], 0
    if direct:
        outputs = outputs + network.direct(network.direct.values(rows), network.direct.gains(h))
        total = 0.1 * network.direct.roughness()
    for group in embedding:
        lengths = (group.gated_map().square().sum((1, 3)) + 1e-8).sqrt()
        total = total + 0.3 * lengths.sum() + 0.2 * group.ramps.abs().sum()
    expected = torch.autograd.grad(total + loss(outputs), learned)
    for parameter, gradient in zip(learned, expected, strict=True):
        torch.testing.assert_close(found[parameter].reshape_as(gradient), gradient)
