from dataclasses import replace

import numpy as np
import pytest

from rbflow.comparison.scorers import Numbers, Predictions
from rbflow.comparison.scores import mcnemar
from rbflow.views.report.results import Results
from rbflow.views.report.sections.comparison import caution, duels, headline


def results(rows=100, **wrong):
    """Results in which each model is wrong on the rows of its slice."""
    y, predictions = np.zeros(rows, int), {}
    for model, mistakes in wrong.items():
        predictions[model] = y.copy()
        predictions[model][mistakes] = 1
    accuracy = {model: 1 - codes.mean() for model, codes in predictions.items()}
    metrics = {
        model: {
            "accuracy": accuracy[model],
            "rbf_lead": accuracy["rbf"] - accuracy[model],
            "p_value": mcnemar(y, predictions["rbf"], codes),
        }
        for model, codes in predictions.items()
    }
    return Results(None, metrics, None, y, ["a", "b"], None, predictions, "source")


def test_the_headline_states_wins_losses_and_noise():
    found = results(rbf=slice(10), svm=slice(0), knn=slice(30), mlp=slice(12), softmax=slice(40))

    assert headline(found) == (
        "By accuracy, the RBF network beats the KNN and the softmax head, loses to the SVM, "
        "and is within noise of the MLP."
    )


def test_the_headline_adds_what_only_log_loss_decides():
    found = results(rbf=slice(10), svm=slice(11), knn=slice(40))
    for name in "svm", "knn":
        found.metrics[name] |= {"log_loss": 0.5, "log_loss_lead": 0.1, "log_loss_p_value": 0.01}

    assert headline(found).endswith(
        "within noise of the SVM. By log loss, which judges its probabilities, it beats the SVM."
    )


def test_without_baselines_the_headline_gives_the_accuracy():
    assert "90.0% of 100 test examples" in headline(results(rbf=slice(10)))


@pytest.mark.parametrize(
    ("rows", "svm", "gap", "won", "lost"),
    [
        (100, slice(5, 20), "5.0 points ahead of the SVM", 10, 5),
        (100, slice(10, 20), "Level with the SVM", 10, 10),
        (10_000, slice(7), "0.03 points behind the SVM", 0, 3),
    ],
)
def test_a_duel_counts_the_rows_that_only_one_model_got_right(rows, svm, gap, won, lost):
    [duel] = duels(results(rows, rbf=slice(10), svm=svm))

    assert (duel.gap, duel.won, duel.lost) == (gap, won, lost)


def test_a_small_test_set_is_said_to_tell_little():
    found = results(45, rbf=slice(4))
    found.metrics["rbf"] |= {"accuracy_low": 0.793, "accuracy_high": 0.965}
    assert "Each is worth 2.2 points" in caution(found)
    assert caution(results(1000, rbf=slice(4))) == ""


def numbers(y, **predictions):
    scorer, own = Numbers(y), Predictions(predictions["rbf"])
    found = {name: Predictions(one) for name, one in predictions.items()}
    metrics = {name: scorer.scores(one) | scorer.leads(own, one) for name, one in found.items()}
    return Results(None, metrics, None, y, [], None, predictions, "source")


def test_a_sure_but_tiny_gap_is_called_level():
    y, error = np.random.default_rng(0).normal(0, [[5000], [1330]], (2, 500))
    found = numbers(y, rbf=y + 1.00002 * error, linear=y + error)
    [duel] = duels(found)
    assert duel.p_value < 0.001 and duel.gap == "About the same RMSE as ridge regression"
    assert headline(found) == "By RMSE, the RBF network is level with ridge regression."


def test_a_model_behind_the_naive_guess_says_so_first(lending):
    y, error = np.random.default_rng(0).normal(size=(2, 500))
    assert headline(numbers(y, rbf=y + 1.2 * error, knn=y + 2 * error)) == (
        "The RBF network does no better than always guessing the average. "
        "By RMSE, it beats the KNN."
    )
    assert headline(numbers(y, rbf=y + 0.5 * error, knn=y + error)).endswith("k beats the KNN.")
    worse = replace(lending, predictions=lending.predictions | {"rbf": np.arange(700) % 2})
    assert headline(worse).startswith("The RBF network does no better than always answering “De")
