import numpy as np
import torch
from scipy.linalg import subspace_angles
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from rbflow.nn.discriminant import discriminant_projection, level_classes


def test_with_many_rows_it_spans_scikit_learns_discriminants():
    torch.manual_seed(0)
    y = torch.arange(9000) % 3
    x = torch.randn(9000, 8) @ (torch.eye(8) + 0.15 * torch.randn(8, 8)) + torch.randn(3, 8)[y]
    projection = discriminant_projection(x, y, 5)
    expected = LinearDiscriminantAnalysis().fit(x.numpy(), y.numpy()).scalings_
    assert np.degrees(subspace_angles(projection[:, :2], expected)).max() < 5
    means = torch.stack([x[y == code].mean(0) for code in range(3)]) @ projection
    assert means[:, 2:].std(0).max() < 1e-4 < means[:, :2].std(0).min()


def test_classes_of_one_row_give_a_finite_projection():
    assert discriminant_projection(torch.eye(6)[:2], torch.arange(2), 6).isfinite().all()


def test_only_small_classes_are_levelled():
    centers, labels = torch.tensor([[3.0, 0], [-1.5, 1], [-1.5, -1]]), torch.arange(3)
    radii = level_classes(centers, labels, torch.eye(2), rows=30).norm(dim=1)
    torch.testing.assert_close(radii, centers.norm(dim=1).mean().expand(3))
    unmoved = level_classes(centers, labels, torch.eye(2), rows=10**6)
    torch.testing.assert_close(unmoved, centers, atol=1e-3, rtol=0)
