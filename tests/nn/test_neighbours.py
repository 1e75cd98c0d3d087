import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist

from rbflow.nn.neighbours import neighbours


@pytest.mark.parametrize("k", [1, 15, 500])
@pytest.mark.parametrize("farthest", [False, True])
def test_blocked_search_is_exact(k, farthest, tiny_blocks):
    torch.manual_seed(0)
    queries, references = torch.randn(23, 5), torch.randn(60, 5)
    distances, indices = neighbours(queries, references, k, farthest=farthest)
    table = cdist(queries, references)
    expected = np.argsort(-table if farthest else table, 1)[:, :k]
    np.testing.assert_array_equal(indices, expected)
    np.testing.assert_allclose(distances, np.take_along_axis(table, expected, 1), rtol=1e-5)


def test_a_row_is_at_distance_zero_from_itself():
    x = torch.randn(30, 8) + 500
    assert not neighbours(x, x)[0].any()
