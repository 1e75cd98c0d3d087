import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_diabetes

from rbflow.data.encoder import TableEncoder
from rbflow.data.typos import without_typos

TAILS = {
    "normal": lambda rng, n: rng.normal(size=n),
    "lognormal": lambda rng, n: rng.lognormal(0, 2, n),
    "pareto": lambda rng, n: rng.pareto(1.2, n),
    "student": lambda rng, n: rng.standard_t(2, n),
    "claims": lambda rng, n: rng.lognormal(7, 1.5, n) * (rng.random(n) < 0.1),
}


@pytest.mark.parametrize("tail", TAILS)
def test_a_real_tail_is_all_but_never_taken_for_a_typo(tail):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(500, 3)).astype(np.float32)
    samples = (TAILS[tail](rng, 500) for _ in range(100))
    assert sum((without_typos(y, features) != y).any() for y in samples) <= 3


def test_a_far_value_is_data_if_it_recurs_or_its_inputs_explain_it():
    features, y = load_diabetes(return_X_y=True)
    y[5] *= 1000
    assert np.flatnonzero(without_typos(y, features) != y).tolist() == [5]
    recurring = np.where(np.arange(len(y)) == 9, y[5], y)
    np.testing.assert_array_equal(without_typos(recurring, features), recurring)
    features[5, 2] *= -100 if features[5, 2] < 0 else 100  # The body mass index, which y follows.
    np.testing.assert_array_equal(without_typos(y, features), y)


@pytest.mark.filterwarnings("ignore::rbflow.RBFlowWarning")
@pytest.mark.parametrize(
    ("file", "target"),
    [
        ("mixed/ames.csv", "Sale_Price"),
        ("mixed/ames.csv", "Lot_Area"),
        ("mixed/ames.csv", "Misc_Val"),
        ("mixed/credit_data.csv", "Assets"),
        ("as-published/titanic.csv", "Fare"),
    ],
)
def test_the_long_tails_of_real_amounts_are_kept(real_data, file, target):
    table = pd.read_csv(real_data / file).dropna(subset=target)
    y = table.pop(target).to_numpy(float)
    np.testing.assert_array_equal(without_typos(y, TableEncoder.fit(table).transform(table)), y)
