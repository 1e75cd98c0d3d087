import numpy as np
import pytest
import torch
from sklearn.datasets import load_digits
from sklearn.svm import SVC

from rbflow import RBFClassifier, RBFlowError, load
from rbflow.nn.layered import votes
from rbflow.nn.refine import Rows
from rbflow.tasks.classification import Classification
from rbflow.training.recipes import voting
from rbflow.training.recipes.base import Problem

PIXELS, DIGITS = load_digits(return_X_y=True)
X, Y, X_TEST, Y_TEST = PIXELS[:120], DIGITS[:120], PIXELS[1000:1400], DIGITS[1000:1400]


@pytest.fixture(scope="module")
def model():
    return RBFClassifier().fit(X, Y)


def test_ten_classes_of_a_dozen_rows_get_an_svms_accuracy_and_real_prototypes(model):
    assert model.choice_["recipe"] == "voting"
    assert model.score(X_TEST, Y_TEST) > SVC(C=10).fit(X, Y).score(X_TEST, Y_TEST) - 0.02
    assert all(one.label == Y[one.row] for one in model.prototypes())
    found = model.explain(X_TEST[:100])
    assert np.mean([why.reasons[0].prototype.label == why.label for why in found]) >= 0.95


def test_a_center_speaks_for_its_own_class_alone(model):
    weight = model.model_.network.output.weight.numpy().T
    own = np.eye(10, dtype=bool)[Y[model.model_.examples.center_rows]]
    assert weight[own].min() >= 0 >= weight[~own].max()


def test_it_is_saved_whole_and_never_as_if_it_held_no_row(model, tmp_path):
    model.save(tmp_path / "whole")
    assert (load(tmp_path / "whole").predict_proba(X_TEST) == model.predict_proba(X_TEST)).all()
    with pytest.raises(RBFlowError, match=r"features of training rows.*'exemplar'"):
        model.save(tmp_path / "bare", examples=False)


def fitted(recipe, x, y, weights):
    task = Classification.fit(y)
    rows = Rows(torch.tensor(x).float(), torch.tensor(y), torch.tensor(weights).float(), None)
    return recipe.fit(Problem(task, rows, None, 0)), voting._Voters(Problem(task, rows, None, 0))


@pytest.mark.parametrize("stretch", votes.METRICS)
def test_the_network_is_the_machine_that_was_solved(stretch):
    recipe = voting.Voting(stretch=stretch)
    fit, voters = fitted(recipe, X[:, 18:30], Y, np.ones(120))
    _, z, squared = voters.placed(recipe)
    gram = votes.kernel(z, z, squared)
    expected = gram @ votes.votes(gram, voters.signs, recipe.softness / voters.weights)
    torch.testing.assert_close(fit.network.scores(voters.x).float(), expected, atol=1e-3, rtol=0)


def test_copies_are_one_center_of_their_total_weight():
    counts = 1 + np.arange(120) % 3
    copied = fitted(voting.Voting(), X.repeat(counts, 0), Y.repeat(counts), np.ones(counts.sum()))
    weighted = fitted(voting.Voting(), X, Y, counts)
    torch.testing.assert_close(copied[0].network.state_dict(), weighted[0].network.state_dict())


def test_too_many_rows_are_refused(monkeypatch):
    monkeypatch.setattr(voting, "MAX_ROWS", 100)
    with pytest.raises(RBFlowError, match="at most 100 training rows, and there are 120"):
        RBFClassifier(recipe="voting").fit(X, Y)
