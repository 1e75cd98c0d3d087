import pytest
import torch
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.datasets import load_digits

from rbflow.nn import kmeans


def run(x, k, seed=0, **options):
    return kmeans(x, k, generator=torch.Generator().manual_seed(seed), **options)


@pytest.fixture(scope="module")
def digits():
    return torch.tensor(load_digits().data, dtype=torch.float32)


@pytest.mark.parametrize("mini_batch", [False, True])
def test_inertia_is_close_to_scikit_learns(digits, mini_batch, monkeypatch):
    monkeypatch.setitem(kmeans.__globals__, "BATCH", 500)
    centers = run(digits, 25, mini_batch=mini_batch)
    inertia = cdist(digits, centers, "sqeuclidean").min(1).sum()
    assert inertia < 1.03 * KMeans(25, n_init=3, random_state=0).fit(digits.numpy()).inertia_


def test_the_seed_alone_decides_the_centers(digits):
    assert torch.equal(run(digits, 8), run(digits, 8))
    assert not torch.equal(run(digits, 8), run(digits, 8, seed=1))


def test_blocks_do_not_change_the_centers(digits, request):
    whole = run(digits[:200], 5)
    request.getfixturevalue("tiny_blocks")
    torch.testing.assert_close(run(digits[:200], 5), whole)


def test_duplicate_rows_leave_finite_centers():
    centers = run(torch.eye(2).repeat(20, 1), 4)
    assert centers.unique(dim=0).tolist() == [[0, 1], [1, 0]]
