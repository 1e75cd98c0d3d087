import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.decomposition import PCA

from rbflow import RBFClassifier
from rbflow.inspection.atlas import Atlas


def test_the_map_is_of_the_principal_components_and_the_neighbours_are_the_similar_ones():
    X, y = load_iris(return_X_y=True)
    atlas = Atlas((model := RBFClassifier(6, refine=False, n_folds=2).fit(X, y)).model_)
    oracle = PCA(2).fit(atlas.points)
    places = np.abs(atlas.place(atlas.centers))
    np.testing.assert_allclose(places, np.abs(oracle.transform(atlas.centers)), atol=1e-3)
    assert atlas.kept == pytest.approx(oracle.explained_variance_ratio_.sum(), abs=1e-4)
    found = atlas.nearest(atlas.points[60], 4, y == 2)
    assert found.tolist() == model.similar(X[[60]], 4, label=2)[1][0].tolist()


@pytest.mark.filterwarnings("ignore::rbflow.RBFlowWarning")
def test_one_column_has_a_map_too():
    X = np.linspace(0, 1, 40)[:, None]
    atlas = Atlas(RBFClassifier(2, refine=False, n_folds=2).fit(X, X[:, 0] > 0.5).model_)
    assert np.ptp(atlas.place(atlas.points), axis=0)[1] == pytest.approx(0, abs=1e-6)
