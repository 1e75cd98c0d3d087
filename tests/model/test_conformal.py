import numpy as np
import pytest
from sklearn.datasets import make_classification

from rbflow import RBFClassifier, RBFlowError, RBFRegressor
from rbflow.model.conformal import quantile

QUICK = {"recipe": "exemplar", "epochs": 8, "n_centers": 16}


@pytest.mark.parametrize(
    ("count", "coverage", "place"), [(9, 0.9, 9), (19, 0.8, 16), (100, 0.9, 91)]
)
def test_the_limit_is_the_conformal_order_statistic(count, coverage, place):
    assert quantile(np.random.default_rng(0).permutation(count) + 1.0, coverage) == place


@pytest.mark.parametrize(
    ("coverage", "message"),
    [(0.9, "needs 9 held-out examples, and this model has 8.*0.888"), (90, "between 0 and 1")],
)
def test_a_coverage_that_cannot_be_had_is_refused(coverage, message):
    with pytest.raises(RBFlowError, match=message):
        quantile(np.arange(8.0), coverage)


def test_intervals_cover_as_asked_and_follow_noise_that_the_prediction_does_not_show():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (6000, 2))
    y = 4 * X[:, 0] + rng.normal(0, 0.5 * np.exp(X[:, 1]))
    model = RBFRegressor(**QUICK).fit(X[:1500], y[:1500])
    X, y, noisy = X[1500:], y[1500:], X[1500:, 1] > 0
    for coverage in 0.5, 0.8, 0.95:
        low, high = model.predict_interval(X, coverage).T
        for rows in noisy, ~noisy:
            assert np.mean(((low <= y) & (y <= high))[rows]) == pytest.approx(coverage, abs=0.05)
    assert (high - low)[noisy].mean() > 2 * (high - low)[~noisy].mean()


def test_sets_cover_as_asked_and_on_request_the_rare_class_too():
    X, y = make_classification(6000, 6, weights=[0.9], class_sep=0.6, random_state=0)
    model = RBFClassifier(**QUICK).fit(X[:2000], y[:2000])
    X, y = X[2000:], y[2000:]
    plain, each = (
        model.predict_set(X, 0.9, per_class=on)[np.arange(4000), y] for on in (False, True)
    )
    assert plain.mean() == pytest.approx(0.9, abs=0.025)
    assert plain[y == 1].mean() < 0.6
    assert [each[y == 0].mean(), each[y == 1].mean()] == pytest.approx([0.9, 0.9], abs=0.05)
    with pytest.raises(RBFlowError, match="of class 1"):
        model.predict_set(X, 0.999, per_class=True)


def test_with_groups_the_intervals_are_for_new_groups():
    rng = np.random.default_rng(0)
    groups = np.arange(1600) // 3
    X, y = rng.normal(size=(534, 4))[groups], rng.normal(size=534)[groups]
    X += rng.normal(0, 0.001, X.shape)  # Exact copies would be kept together unasked.

    def covered(**how):
        low, high = (
            RBFRegressor(refine=False).fit(X[:560], y[:560], **how).predict_interval(X[560:]).T
        )
        return np.mean((low <= y[560:]) & (y[560:] <= high))

    assert covered() < 0.5 < 0.8 < covered(groups=groups[:560])


def test_a_model_with_no_validation_says_that_it_has_no_intervals():
    X = np.arange(40.0)[:, None]
    with pytest.raises(RBFlowError, match=r"no held-out predictions.*n_folds"):
        RBFRegressor(4, refine=False, n_folds=0).fit(X, X[:, 0]).predict_interval(X)
