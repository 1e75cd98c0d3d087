import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from rbflow import RBFClassifier, RBFlowError, load
from rbflow.nn import refine
from rbflow.nn.distributed import process_group, rank
from rbflow.nn.exemplar import descent as exemplar_descent
from rbflow.settings import ValidationSettings
from rbflow.training.data import Targets


def loans(n, seed=0):
    """A threshold on a skewed amount, and a category, among columns that say nothing."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, 6)).round(2), columns=list("abcdef")).assign(
        income=rng.lognormal(7, 1.2, n).round(), job=rng.choice(["fixed", "temp", "none"], n)
    )
    p = expit(4 * X["income"].between(600, 1500) - 2.5 + 1.5 * (X["job"] == "temp"))
    return X, np.where(rng.random(n) < p, "good", "bad"), p.to_numpy()


X, Y, _ = loans(900)
X.loc[::2, "branch"] = [f"branch {i // 2}" for i in range(450)]  # All rare, and so pooled.
X_TEST, Y_TEST, P_TEST = loans(2000, 1)
X_TEST["branch"] = None
QUICK = {"recipe": "exemplar", "epochs": 6, "n_centers": 12, "drop": ["branch"]}


@pytest.fixture(scope="module")
def model():
    return RBFClassifier(keep=["branch"]).fit(X, Y)


def test_it_finds_a_threshold_that_a_linear_model_cannot(model):
    line = LogisticRegression().fit(*(model.model_.encoder.transform(X), Y))
    linear = log_loss(Y_TEST, line.predict_proba(model.model_.encoder.transform(X_TEST)))
    assert model.choice_["recipe"] == "exemplar"
    assert (
        log_loss(Y_TEST, model.predict_proba(X_TEST))
        < 1.1 * log_loss(Y_TEST, P_TEST)
        < 0.85 * linear
    )


def test_some_members_alone_give_the_mean_of_their_outputs():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=80), rng.integers(0, 4, 80), rng.integers(0, 2, 80)])
    model = RBFClassifier(recipe="exemplar", epochs=3, calibrate=False).fit(X, X.sum(1) > 2).model_
    x, chosen = torch.from_numpy(model.examples.features), np.arange(10) % 4 == 1
    expected = model.network.member_outputs(x)[:, chosen].mean(1)
    torch.testing.assert_close(model.network.of_members(chosen).scores(x), expected)


def test_losing_recipes_are_dropped_after_a_short_trial(model):
    assert [trial["abandoned"] for trial in model.model_.provenance.trials] == [False, True]


def test_a_prototype_is_its_row(model):
    for one in model.prototypes():
        pd.testing.assert_series_equal(
            pd.Series(one.values).fillna(""), X.iloc[one.row].fillna(""), check_names=False
        )
        assert (one.label, one.examples[0]) == (Y[one.row], one.row)
    assert any(one.values["branch"] for one in model.prototypes())


def test_one_list_of_prototypes_adds_up_from_the_mean_output(model):
    logits = np.log(model.model_.probabilities(model.model_.examples.features))
    for why in model.explain(X_TEST[:20], top=100):
        assert len(why.reasons) == len(model.prototypes())
        assert why.remainder == pytest.approx(0, abs=1e-9)
        assert sum(reason.weight for reason in why.reasons) == pytest.approx(1)
        assert abs(why.bias) == pytest.approx(abs(np.mean(logits[:, 0] - logits[:, 1])))
    found = model.explain(X_TEST[:200])
    assert np.mean([why.reasons[0].prototype.label == why.label for why in found]) > 0.8


def test_without_examples_it_predicts_alike_and_holds_no_row(model, tmp_path):
    model.save(tmp_path, examples=False)
    loaded = load(tmp_path)
    assert (loaded.predict_proba(X_TEST) == model.predict_proba(X_TEST)).all()
    assert (loaded.predict_set(X_TEST) == model.predict_set(X_TEST)).all()
    assert {one.row for one in loaded.prototypes()} == {None}
    rows = model.model_.examples.features
    assert np.abs(loaded.centers_[:, None] - rows).max(2).min() > 0.01


def test_the_loss_curve_is_that_of_the_kept_model(model):
    best = min(model.history_, key=lambda epoch: epoch["validation_loss"])
    assert best["epoch"] == model.choice_["epochs"]
    assert best["loss"] < best["validation_loss"]


def test_no_label_reaches_its_own_held_out_prediction():
    """With labels that are noise, the centers' own rows must be as hard as any."""
    rng = np.random.default_rng(0)
    noise, y = rng.normal(size=(200, 12)), rng.integers(2, size=200)
    options = {"recipe": "exemplar", "epochs": 30, "patience": None, "calibrate": False}
    examples = RBFClassifier(100, **options).fit(noise, y).model_.examples
    assert np.mean((examples.suggested == y)[examples.center_rows]) < 0.63


@pytest.mark.parametrize("n_folds", [0, 1, 2])
def test_with_few_folds_the_members_are_trained_again_on_all_rows(n_folds):
    model = RBFClassifier(**QUICK, n_folds=n_folds).fit(X, Y)
    assert model.model_.network.present.all()
    assert model.score(X_TEST, Y_TEST) > 0.75


def test_a_large_table_gets_five_folds_that_keep_its_holdout_and_its_groups():
    y, groups = np.arange(3000) % 2, np.arange(3000) // 6
    targets = Targets.of(y, ValidationSettings(), 0, groups=groups)
    assert ((targets.further_folds == 0) == (targets.folds == 0)).all()
    assert np.bincount(targets.further_folds).tolist() == [600] * 5
    assert pd.Series(targets.further_folds).groupby(groups).nunique().max() == 1
    forward = Targets.of(y, ValidationSettings(), 0, times=-np.arange(3000.0)).further_folds
    assert forward.tolist() == [0] * 600 + [1] * 480 + [2] * 384 + [-1] * 1536


def test_a_weight_of_zero_removes_a_row_and_the_others_keep_their_positions():
    weights, wrong = np.arange(len(X)) % 3, X.copy()
    wrong.loc[weights == 0, "income"] = 1e9
    kept = np.flatnonzero(weights)
    full = RBFClassifier(**QUICK).fit(wrong, np.where(weights, Y, "?"), sample_weight=weights)
    part = RBFClassifier(**QUICK).fit(X.iloc[kept], Y[kept], sample_weight=weights[kept])
    assert (full.predict_proba(X_TEST) == part.predict_proba(X_TEST)).all()
    assert [one.row for one in full.prototypes()] == [kept[one.row] for one in part.prototypes()]
    assert (full.similar(X_TEST[:3])[1] == kept[part.similar(X_TEST[:3])[1]]).all()
    assert full.examples([4])["income"][0] == X["income"][4]
    with pytest.raises(RBFlowError, match="no example 3"):
        full.examples([3])


@pytest.mark.parametrize("recipe", ["exemplar", "voting", "refined", "solved"])
def test_a_weight_counts_as_so_many_rows(recipe):
    x, y = np.tile([[0.0], [1.0]], (100, 1)), np.arange(200) // 2 % 2
    model = RBFClassifier(recipe=recipe, patience=None).fit(
        x, y, sample_weight=np.where(y == x[:, 0], 4, 1)
    )
    np.testing.assert_allclose(model.predict_proba(x[:2])[:, 1], [0.2, 0.8], atol=0.06)


def fit_both():
    options = {"epochs": 2, "n_folds": 0}
    fits = (RBFClassifier(**QUICK | options | {"recipe": r}) for r in ("exemplar", "refined"))
    return np.stack([model.fit(X, Y).predict_proba(X_TEST) for model in fits])


def test_two_processes_each_take_half_of_every_batch(tmp_path):
    launch = "-m torch.distributed.run --standalone --local-addr=127.0.0.1 --nproc-per-node=2"
    subprocess.run([sys.executable, *launch.split(), __file__, tmp_path], check=True, timeout=300)
    alone = fit_both()
    for worker in 0, 1:
        result = np.load(tmp_path / f"{worker}.npz")
        assert result["rows"] == pytest.approx(2 * 2 * len(X) / 2, rel=0.02)
        assert np.abs(result["probabilities"] - alone).mean() < 0.002


if __name__ == "__main__":  # A worker of the test above.
    seen, shard = [], refine.shard

    def counted(n):
        seen.append(len(range(n)[shard(n)]))
        return shard(n)

    refine.shard = exemplar_descent.shard = counted
    with process_group():
        found = fit_both()
        np.savez(Path(sys.argv[1]) / f"{rank()}.npz", rows=sum(seen), probabilities=found)
