import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import log_loss

from rbflow import RBFClassifier
from rbflow.training.recipes import exemplar
from rbflow.training.recipes.growth import Size, still_learning

RNG = np.random.default_rng(0)
X = RNG.integers(12, size=(9000, 2)).astype(float) + RNG.random((9000, 2)) / 10
PATCHES = RNG.normal(0, 3, (12, 12))[tuple(X.astype(int).T)]
LOTS = RNG.random(9000)


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    """The real steps, on a table and with networks that take a second."""
    defaults = exemplar.Exemplar.defaults.__func__
    shorter = classmethod(lambda cls, shape: defaults(cls, shape, 250) | {"members": 5})
    monkeypatch.setattr(exemplar.Exemplar, "defaults", shorter)
    monkeypatch.setattr(exemplar, "SIZES", [Size(5000, 96, 12, 80_000, 2, 256)])


def fit(logits, **options):
    y = expit(logits) > LOTS
    model = RBFClassifier(recipe="exemplar", **options).fit(X[:6000], y[:6000])
    return model.choice_["n_centers"], log_loss(y[6000:], model.predict_proba(X[6000:]))


def test_a_table_full_of_detail_gets_more_centers_unless_they_are_given():
    (grown, loss), (kept, usual_loss) = fit(PATCHES), fit(PATCHES, n_centers=24)
    assert (grown, kept) == (96, 24)
    assert loss < 0.95 * usual_loss


def test_a_simple_table_of_the_same_length_is_not_even_tried_with_more(monkeypatch):
    monkeypatch.delattr(Size, "settings")
    assert fit(X[:, 0] / 3 - 2)[0] == 24


@pytest.mark.parametrize(
    ("last", "rows", "expected"),
    [(0.99, 5_000, False), (0.99, 50_000, True), (0.9995, 10**7, False), (1.01, 10**6, False)],
)
def test_a_smaller_fall_counts_in_a_longer_table(last, rows, expected):
    history = [{"epoch": e, "validation_loss": v} for e, v in ((2, 2.0), (6, 1.0), (10, last))]
    assert still_learning(history, rows) is expected
    assert not still_learning(history[:1], rows)
