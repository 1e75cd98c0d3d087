import numpy as np
import torch
from scipy.linalg import subspace_angles
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from rbflow.nn.layered.discriminant import discriminant_projection, middle_of_classes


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


def test_with_few_rows_a_quiet_feature_counts_for_more_than_a_noisy_one():
    torch.manual_seed(0)
    y = torch.arange(40) % 2
    x = torch.randn(40, 2) * torch.tensor([0.2, 1]) + y[:, None]
    quiet, noisy = discriminant_projection(x, y, 1).abs()
    assert 3 < quiet / noisy < 10  # a spherical prior gives about 1, and none at all 25


def test_a_dominant_class_does_not_move_the_middle():
    x, y = torch.tensor([[0.0], [0], [0], [4]]), torch.tensor([0, 0, 0, 2])
    assert middle_of_classes(x, y).tolist() == [2]
