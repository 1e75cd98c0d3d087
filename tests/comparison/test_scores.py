import json

import numpy as np
import pytest
from scipy import stats
from scipy.stats import binomtest, ttest_1samp
from sklearn import metrics as oracle
from sklearn.metrics import log_loss

from rbflow.comparison.scorers import Classes, Numbers, Predictions, outcome
from rbflow.comparison.scores import (
    calibration_error,
    evaluate,
    evaluate_numbers,
    mcnemar,
    resampled_t_test,
)


def noisy_guesses(n_classes):
    """Labels, and probabilities coarse enough to hold ties."""
    rng = np.random.default_rng(0)
    y = rng.choice(n_classes, 300, p=np.arange(n_classes, 0, -1) / sum(range(n_classes + 1)))
    votes = rng.integers(1, 6, (300, n_classes)) + 2 * np.eye(n_classes)[y]
    return y, votes / votes.sum(axis=1, keepdims=True)


def test_metrics_match_scikit_learn():
    y, p = noisy_guesses(4)
    guess = p.argmax(axis=1)
    found = evaluate(y, p, list("abcd"))
    assert found["accuracy"] == pytest.approx(oracle.accuracy_score(y, guess))
    assert found["balanced_accuracy"] == pytest.approx(oracle.balanced_accuracy_score(y, guess))
    assert found["macro_f1"] == pytest.approx(oracle.f1_score(y, guess, average="macro"))
    assert found["roc_auc"] == pytest.approx(oracle.roc_auc_score(y, p, multi_class="ovr"))
    assert found["log_loss"] == pytest.approx(oracle.log_loss(y, p))
    precision, recall, _, support = oracle.precision_recall_fscore_support(y, guess)
    expected = {"precision": precision[2], "recall": recall[2], "support": support[2]}
    assert found["per_class"]["c"] == pytest.approx(expected)
    assert "pr_auc" not in found


@pytest.mark.parametrize("order", [[0, 1], [1, 0]])
def test_pr_auc_is_that_of_the_rarer_class(order):
    y, p = noisy_guesses(2)
    found = evaluate(np.array(order)[y], p[:, order], ["x", "y"])
    assert found["pr_auc"] == pytest.approx(oracle.average_precision_score(y, p[:, 1]))


def test_a_class_the_model_never_saw_counts_as_wrong():
    found = evaluate(np.array([0, 2]), np.array([[0.9, 0.1], [0.2, 0.8]]), ["a", "b", "new"])
    assert found["accuracy"] == 0.5
    assert found["per_class"]["new"] == {"precision": 0, "recall": 0, "support": 1}
    json.dumps(found, allow_nan=False)


def test_one_class_in_the_test_rows_has_no_roc_auc():
    found = evaluate(np.array([0, 0]), np.array([[0.9, 0.1], [0.2, 0.8]]), ["a", "b"])
    assert found["roc_auc"] is None
    assert found["pr_auc"] is None


def test_calibration_error_is_the_gap_between_confidence_and_accuracy():
    p = np.tile([0.9, 0.1], (10, 1))
    assert calibration_error(np.array([0] * 9 + [1]), p) == pytest.approx(0, abs=1e-12)
    assert calibration_error(np.array([0] * 6 + [1] * 4), p) == pytest.approx(0.3)


@pytest.mark.parametrize(("successes", "n"), [(0, 10), (43, 45), (45, 45), (3900, 4000)])
def test_the_interval_is_wilsons(successes, n):
    found = evaluate((np.arange(n) >= successes).astype(int), np.tile([0.9, 0.1], (n, 1)), "ab")
    z2, p = stats.norm.ppf(0.975) ** 2 / n, successes / n
    ends = np.sort(np.roots([1 + z2, -2 * p - z2, p * p]))  # (end - p)^2 = z^2 end (1 - end) / n
    assert [found["accuracy_low"], found["accuracy_high"]] == pytest.approx(ends, abs=1e-12)


@pytest.mark.parametrize(("b", "c"), [(1, 0), (5, 5), (12, 3), (2100, 2300)])
def test_mcnemar_is_a_binomial_test_of_the_disagreements(b, c):
    first = np.array([0] * b + [1] * c + [0, 1])
    second = np.array([1] * b + [0] * c + [0, 2])
    assert mcnemar(np.zeros_like(first), first, second) == pytest.approx(binomtest(b, b + c).pvalue)


def test_identical_predictions_do_not_differ():
    y = np.arange(5)
    assert mcnemar(y, y, y) == 1


def test_the_resampled_t_test_widens_the_paired_one_for_shared_training_rows():
    first, second = np.random.default_rng(0).normal([[0.95], [0.93]], 0.02, (2, 10))
    plain = stats.ttest_rel(first, second).statistic
    corrected = plain * np.sqrt((1 / 10) / (1 / 10 + 1 / 4))
    assert resampled_t_test(first, second, 5) == pytest.approx(2 * stats.t.sf(abs(corrected), 9))
    assert resampled_t_test(first, first, 5) == 1


def test_the_paired_tests_favour_the_model_with_the_lower_losses():
    rng, y = np.random.default_rng(0), np.arange(300) % 2
    sure, unsure = (
        np.where(np.eye(2)[y], p := rng.uniform(*ends, (300, 1)), 1 - p)
        for ends in [(0.7, 1), (0.6, 0.9)]
    )
    duel = Classes(y).leads(Predictions(y, sure), Predictions(y, unsure))
    assert (duel["rbf_lead"], duel["p_value"]) == (0, 1)
    assert duel["log_loss_lead"] == pytest.approx(log_loss(y, unsure) - log_loss(y, sure))
    assert duel["log_loss_p_value"] < 1e-6
    near, far = Predictions(y + rng.normal(size=300)), Predictions(y + rng.normal(0, 1.1, 300))
    duel = Numbers(y).leads(near, far)
    squares = [(one.predicted - y) ** 2 for one in (near, far)]
    assert duel["p_value"] == pytest.approx(ttest_1samp(squares[0] - squares[1], 0).pvalue)
    assert duel["rbf_lead"] == pytest.approx(squares[1].mean() ** 0.5 - squares[0].mean() ** 0.5)


def test_copies_of_the_test_rows_add_no_certainty():
    rng, y = np.random.default_rng(0), np.arange(200) % 2
    models = [np.where(np.eye(2)[y], p := rng.uniform(0.3, 1, (200, 1)), 1 - p) for _ in "ab"]
    found = []
    for rows in np.arange(200), np.arange(800) % 200:
        scorer = Classes(y[rows], "ab", rows if len(rows) > 200 else None)
        mine, other = (Predictions(p.argmax(1)[rows], p[rows]) for p in models)
        scores = scorer.scores(mine) | scorer.leads(mine, other)
        found.append([scores[k] for k in ("accuracy_low", "p_value", "log_loss_p_value")])
    assert found[1] == pytest.approx(found[0])


def test_the_scores_of_numbers_match_scikit_learn_and_undefined_ones_are_none():
    y, error = np.random.default_rng(0).normal(size=(2, 200))
    found = evaluate_numbers(y, y + error)
    assert found["rmse"] == pytest.approx(oracle.root_mean_squared_error(y, y + error))
    assert found["mae"] == pytest.approx(oracle.mean_absolute_error(y, y + error))
    assert found["r2"] == pytest.approx(oracle.r2_score(y, y + error))
    exact = found["rmse"] * np.sqrt(200 / stats.chi2.ppf([0.975, 0.025], 200))
    low, high = found["rmse_low"], found["rmse_high"]
    assert low < exact[0] < exact[1] < high < low + 1.6 * np.ptp(exact)
    assert evaluate_numbers(y, y)["r2_low"] == 1 and evaluate_numbers(y, y)["rmse_high"] == 0
    assert evaluate_numbers(y[:1], error[:1])["rmse_low"] is None
    assert evaluate_numbers(0 * y, error)["r2_high"] is None
    assert evaluate_numbers(y, error, np.zeros(200, int))["rmse_low"] is None


def test_the_interval_of_the_roc_auc_is_that_of_a_bootstrap():
    y, p = noisy_guesses(2)
    rows = np.random.default_rng(0).integers(0, 300, (1000, 300))
    areas = [stats.mannwhitneyu(p[r, 1][y[r] == 1], p[r, 1][y[r] == 0])[0] for r in rows]
    areas /= y[rows].sum(1) * (1 - y[rows]).sum(1)
    found, ends = evaluate(y, p, "ab"), np.quantile(areas, [0.025, 0.975])
    assert [found["roc_auc_low"], found["roc_auc_high"]] == pytest.approx(ends, abs=0.012)
    assert 0.9 < evaluate(y, np.eye(2)[y], "ab")["roc_auc_low"] < 1


def test_a_sure_gap_that_is_too_small_to_matter_is_no_win_or_loss():
    found = [outcome(lead, 1330, 1e-4) for lead in (-30, -0.02, 0.02, 30)]
    assert found == ["loss", "level", "level", "win"]
    assert outcome(30, 1330, 0.2) == "noise"
    scores = {"rmse": 1330, "mae": 900, "r2": 0.5, "rbf_lead": -0.02, "p_value": 1e-4}
    assert Numbers(np.zeros(1)).line(scores).endswith("RBF about the same")


def test_intervals_and_tests_keep_their_rates_when_rows_come_in_groups():
    rng, covered, alarms = np.random.default_rng(0), [], []
    units = np.arange(40).repeat(rng.integers(5, 30, 40))
    y = np.zeros(len(units), int)
    for _ in range(200):
        first, second = (1 * (rng.random(len(y)) > rng.beta(2, 1, 40)[units]) for _ in "ab")
        scores = evaluate(y, np.eye(2)[first], "ab", units=units)
        covered.append(scores["accuracy_low"] < 2 / 3 < scores["accuracy_high"])
        alarms.append(mcnemar(y, first, second, units) < 0.05)
    assert np.mean(covered) > 0.89 and np.mean(alarms) < 0.1
