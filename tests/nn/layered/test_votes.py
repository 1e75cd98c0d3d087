import numpy as np
import pytest
import torch
from scipy.optimize import nnls

from rbflow.nn.layered import votes


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("steps", [votes.NEWTON_STEPS, 1])
def test_the_weights_solve_the_dual_problem(classes, steps, monkeypatch):
    """Cut short, the search still ends with the right signs."""
    monkeypatch.setattr(votes, "NEWTON_STEPS", steps)
    rng = np.random.default_rng(0)
    y = np.arange(80) % classes
    z = torch.tensor(rng.normal(size=(80, 4)) + 2.5 * np.eye(4)[y])
    gram, signs = votes.kernel(z, z, torch.tensor(3.0)), votes.signs_of(torch.tensor(y), classes)
    ridges = torch.tensor(rng.uniform(0.02, 0.3, 80))
    found = (votes.votes(gram, signs.double(), ridges) * signs).numpy()
    assert found.min() == 0 < found.max()
    for own, t in zip(found.T, signs.T.numpy(), strict=True) if steps > 1 else ():
        root = np.linalg.cholesky(t * (gram + ridges.diag()).numpy() * t[:, None])
        expected = nnls(root.T, np.linalg.solve(root, np.ones(80)))[0]
        np.testing.assert_allclose(own, expected, atol=0.01)


@pytest.mark.parametrize("name", ["columns", "weighted", "directions", "blend"])
def test_a_learned_metric_stretches_the_column_that_matters(name):
    x = torch.randn(300, 6, generator=torch.Generator().manual_seed(0))
    metric = getattr(votes.Metrics(x, (x[:, 2] > 0).long(), 2), name)
    lengths = votes.mapped(torch.eye(6), metric).norm(dim=1)
    assert lengths[2] > 2 * lengths[[0, 1, 3, 4, 5]].max()
