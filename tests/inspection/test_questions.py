import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits, load_wine, make_blobs

from rbflow import RBFClassifier, RBFlowError, load
from rbflow.data.encoder import TableEncoder
from rbflow.data.structure import Structure
from rbflow.inspection.examples import ExampleIndex
from rbflow.model.decisions import decide
from rbflow.nn import KERNELS
from rbflow.settings import ClusterSettings, TrainSettings, ValidationSettings
from rbflow.storage import save_model
from rbflow.training.data import Plan, Targets, TrainingSet
from rbflow.training.fit import fit_model

WINE, CULTIVAR = load_wine(return_X_y=True, as_frame=True)
WINE = WINE.assign(cask=np.where(WINE["proline"] > 700, "oak", "steel"))
CULTIVAR = CULTIVAR.map({0: "Barolo", 1: "Grignolino", 2: "Barbera"})


@pytest.fixture(scope="module")
def model():
    return RBFClassifier(recipe="refined").fit(WINE, CULTIVAR)


@pytest.mark.parametrize(
    "options",
    [
        *({"kernel": k, "epochs": 5} for k in KERNELS),
        {"refine": False},
        {"n_layers": 2},
        {"recipe": "exemplar", "epochs": 5},
    ],
    ids=str,
)
def test_shares_remainder_and_bias_add_up_to_the_actual_lead(options):
    model = RBFClassifier(9, n_folds=1, **options).fit(WINE, CULTIVAR)
    p = np.sort(model.predict_proba(WINE[::9]))
    every = model.explain(WINE[::9], top=9)
    for why, whole, lead in zip(
        model.explain(WINE[::9]), every, np.log(p[:, 2] / p[:, 1]), strict=True
    ):
        assert sum(r.share for r in why.reasons) + why.remainder + why.bias == pytest.approx(lead)
        assert whole.exact == ("n_layers" not in options)
        if whole.exact:
            assert sum(r.share for r in whole.reasons) + whole.bias == pytest.approx(lead)
        first = why.reasons[0]
        assert sum(column.gap for column in first.features) == pytest.approx(first.distance**2)
    assert [why.label for why in every] == model.predict(WINE[::9]).tolist()


def test_the_top_prototype_is_of_the_predicted_class(model):
    assert np.mean([w.reasons[0].prototype.label == w.label for w in model.explain(WINE)]) > 0.95


def test_prototypes_are_in_the_users_units_and_stand_on_their_own_class(model):
    found = model.prototypes()
    assert sum(one.support for one in found) == len(WINE)
    assert {one.values["cask"] for one in found} == {"oak", "steel"}
    for one in found:
        assert 10 < one.values["alcohol"] < 16
        assert set(CULTIVAR[one.examples]) == {one.label}


def test_the_only_column_that_matters_has_the_largest_effect():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 4)), columns=list("abcd"))
    model = RBFClassifier(refine=False).fit(X, X["c"] > 0)
    assert {next(iter(why.feature_effects)) for why in model.explain(X[X["c"].abs() > 1])} == {"c"}


@pytest.mark.parametrize("farthest", [False, True])
@pytest.mark.parametrize("label", [None, "Barbera"])
def test_similar_rows_are_exact_under_the_learned_metric(model, label, farthest):
    features = model.model_.encoder.transform(WINE)
    points = features @ model.model_.network.first.projection.numpy()
    rows = np.flatnonzero((label == CULTIVAR) | (label is None))
    table = cdist(points[:6], points[rows])
    order = np.argsort(-table if farthest else table)[:, :4]
    distances, indices = model.similar(WINE[:6], 4, label=label, farthest=farthest)
    np.testing.assert_array_equal(indices, rows[order])
    np.testing.assert_allclose(distances, np.take_along_axis(table, order, 1), atol=1e-4)


def test_a_planted_oddity_is_the_least_typical_of_its_class():
    X, y = make_blobs(200, 3, centers=2, random_state=0)
    X[0] += 6
    model = RBFClassifier(refine=True).fit(X, y)
    assert model.typical(y[0], 1, least=True).tolist() == [0]
    usual = model.typical(y[0], 5)
    assert 0 not in usual and set(y[usual]) == {y[0]}


def test_examples_come_back_as_they_went_in(model):
    found = model.examples([3, 100])
    assert found["label"].tolist() == ["Barolo", "Grignolino"]
    assert found["alcohol"].tolist() == WINE["alcohol"][[3, 100]].tolist()


@pytest.mark.parametrize("n_folds", [5, 1, 0])
def test_flipped_labels_lead_the_suspects(n_folds):
    X, y = (part[:500].copy() for part in load_digits(return_X_y=True))
    flipped = np.arange(0, 500, 21)
    y[flipped] = (y[flipped] + 1 + flipped % 9) % 10
    top = RBFClassifier(refine=True, n_folds=n_folds).fit(X, y).suspects(50)
    assert np.isin(flipped, top["index"]).mean() > 0.9
    assert (top["suggested"] != top["label"])[:20].all()


@pytest.mark.parametrize("with_examples", [True, False])
def test_novelty_keeps_its_false_alarm_rate_and_flags_distant_inputs(with_examples):
    X, y = make_blobs(4000, 6, centers=3, random_state=0)
    model = RBFClassifier(epochs=5, false_alarm_rate=0.1).fit(X[:1000], y[:1000]).model_
    model = model if with_examples else model.without_examples()
    assert 0.05 < decide(model, X[1000:])["is_novel"].mean() < 0.125
    assert decide(model, X[1000:1100] + 8, abstain_on_novel=True)["label"].isna().all()


def test_a_threshold_and_a_least_confidence_decide_by_the_probabilities():
    X, y = make_blobs(300, 2, centers=2, cluster_std=3, random_state=0)
    model = RBFClassifier(epochs=5).fit(X, y)
    p = model.predict_proba(X)
    chosen = model.decide(X, threshold=0.2, positive="0", probabilities=True)
    assert chosen["label"].tolist() == np.where(p[:, 0] >= 0.2, 0, 1).tolist()
    np.testing.assert_array_equal(chosen[["p_0", "p_1"]], p)
    unsure = model.decide(X, min_confidence=0.7)["label"].isna()
    assert 0 < unsure.sum() < 300 and unsure.tolist() == (p.max(1) < 0.7).tolist()


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda m: m.typical("Barollo"), "Did you mean 'Barolo'"),
        (lambda m: m.similar(WINE, k=0), "k must be"),
        (lambda m: m.decide(WINE, threshold=0.5), "needs two classes"),
        (lambda m: m.predict(WINE.drop(columns="hue")), "hue"),
        (
            lambda m: ExampleIndex(m.model_.without_examples()).similar(WINE),
            "without its training examples",
        ),
    ],
)
def test_a_question_that_cannot_be_answered_says_why(model, ask, message):
    with pytest.raises(RBFlowError, match=message):
        ask(model)


def test_an_explanation_shows_missing_values_and_unseen_categories_as_they_came(model):
    [why] = model.explain(WINE[:1].assign(cask="clay", ash=np.nan))
    shown = {column.column: column.value for column in why.reasons[0].features}
    assert shown["cask"] == "clay (unseen)" and np.isnan(shown["ash"]) and shown["proline"] == 1065


def test_the_strongest_opponent_is_named(model):
    every = model.explain(WINE, top=len(model.centers_))
    for why, whole in zip(model.explain(WINE), every, strict=True):
        assert why.against.share == whole.reasons[-1].share < 0
        assert whole.against is None


def test_prototypes_are_shown_within_the_datas_range():
    X = pd.DataFrame({"price": np.linspace(0, 9, 40)})
    model = RBFClassifier(50, center_init="random", epochs=1).fit(X, X["price"] > 4)
    prices = [one.values["price"] for one in model.prototypes()]
    assert model.centers_.min() < -1.7 and min(prices) == pytest.approx(0, abs=1e-4)


@pytest.mark.parametrize(
    "split", [{"groups": np.arange(400) // 10}, {"structure": Structure(ordered=True)}]
)
def test_suspects_keep_groups_and_order_after_loading(split, tmp_path):
    """Each run of ten rows has its own place and a random label, which only a leak can know."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 6)).repeat(10, 0) + rng.normal(0, 0.01, (400, 6))
    y, encoder = rng.integers(2, size=40).repeat(10), TableEncoder.fit(X)
    targets = Targets.of(y, ValidationSettings(n_folds=1), 0, **split)
    plan = Plan(ClusterSettings(40), TrainSettings(recipe="solved", ridge=1e-4, width=1.0))
    save_model(fit_model(TrainingSet(encoder, encoder.transform(X), targets), plan), tmp_path)
    found = load(tmp_path).suspects()
    assert len(found) == 400 and (found["label"] == found["suggested"]).mean() < 0.7
