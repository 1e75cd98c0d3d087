import numpy as np
import pytest
from sklearn.preprocessing import scale

from rbflow.data.columns.scaling import Scale

RNG = np.random.default_rng(0)
NORMAL = RNG.normal(50, 3, 1000)
COLUMNS = {
    "normal": NORMAL,
    "outliers": np.append(NORMAL, [1e7, -1e6]),
    "mostly zero": np.append(np.zeros(999), 16),
    "constant": np.full(10, 0.1),
}


@pytest.mark.parametrize("name", COLUMNS)
def test_features_are_bounded_and_turn_back_into_values(name):
    values = COLUMNS[name]
    fitted = Scale.fit(values)
    assert np.abs(fitted.apply(values)).max() < 5.001
    np.testing.assert_allclose(fitted.invert(fitted.apply(values)), values, atol=1e-9)


def test_an_ordinary_column_gets_its_z_scores():
    np.testing.assert_allclose(Scale.fit(NORMAL).apply(NORMAL), scale(NORMAL))


def test_outliers_squeeze_the_other_values_only_under_plain_z_scores():
    values = COLUMNS["outliers"]
    assert Scale.fit(values).apply(NORMAL).std() > 0.2
    assert Scale.fit(values, "zscore").apply(NORMAL).std() < 1e-4
