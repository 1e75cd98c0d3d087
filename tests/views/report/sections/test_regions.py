import numpy as np
from sklearn.decomposition import PCA

from rbflow.views.report.sections.regions import Plane


def test_the_plane_is_that_of_the_first_two_principal_components():
    x = (np.random.default_rng(0).normal(size=(300, 40)) * 0.8 ** np.arange(40)).astype("float32")

    plane, exact = Plane.fit(x), PCA(2).fit(x)

    np.testing.assert_allclose(np.abs(plane.project(x)), np.abs(exact.transform(x)), atol=1e-3)
    np.testing.assert_allclose(plane.variance, exact.explained_variance_ratio_, rtol=1e-3)
