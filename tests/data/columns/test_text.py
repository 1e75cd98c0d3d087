import json

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge

from rbflow import RBFClassifier, RBFlowError, RBFRegressor, load
from rbflow.data.columns import lesson, words
from rbflow.data.columns.words import Bag, Terms
from rbflow.data.encoder import TableEncoder
from rbflow.findings import collected

pytestmark = pytest.mark.filterwarnings("ignore::rbflow.RBFlowWarning")

QUICK = {"recipe": "exemplar", "epochs": 15, "n_centers": 12}
FILLER = [f"{a}{b}o" for a in ("pl", "tr", "m", "sk", "v") for b in ("an", "il", "ur", "ek")]


def reviews(n, seed=0, good="superb", bad="awful", filler=FILLER, joint=" "):
    rng = np.random.default_rng(seed)
    liked = rng.random(n) < 0.5
    texts = [rng.permutation([*rng.choice(filler, 6), good if one else bad]) for one in liked]
    X = pd.DataFrame({"note": list(map(joint.join, texts)), "size": rng.normal(size=n).round(2)})
    return X, np.where(liked ^ (rng.random(n) < 0.05), "yes", "no")


def roles(model):
    return [column.role for column in model.model_.encoder.columns]


def test_groups_of_very_unequal_size_do_not_hide_that_a_text_helps():
    X, y = reviews(400)
    groups = np.maximum(np.arange(400), 150)
    assert roles(RBFClassifier(**QUICK | {"epochs": 1}).fit(X, y, groups=groups))[0] == "text"


@pytest.fixture(scope="module")
def model():
    X, y = reviews(400)
    X.loc[:3, "note"] += " zzsecret"
    return RBFClassifier(**QUICK).fit(X, y)


@pytest.mark.parametrize(
    "language",
    [
        {"good": "很好", "bad": "太差", "filler": [*"这个东西我们买了一次的在是"], "joint": ""},
        {"good": "ดี", "bad": "แย่", "filler": ["การ", "ของ", "และ", "ไป", "มา", "คน"], "joint": ""},
        {"good": "मिला", "bad": "मेला", "filler": ["यह", "है", "और", "का", "में", "से"]},
        {"good": "😀", "bad": "😡"},
    ],
    ids=["Chinese", "Thai", "Hindi", "emoji"],
)
def test_a_table_of_text_alone_is_learned_in_any_language(language):
    (X, y), (new, truth) = reviews(300, **language), reviews(300, 1, **language)
    assert RBFClassifier(**QUICK).fit(X[["note"]], y).score(new[["note"]], truth) > 0.88


def test_the_words_that_count_are_named_and_marked(model):
    effects = model.effect("note").set_index("value")["effect"]
    assert (effects.idxmax(), effects.idxmin()) == ("superb", "awful")
    [why] = model.explain(pd.DataFrame({"note": ["Milo <b>AWFUL</b> tr"], "size": 0.0}))
    assert why.label == "no" and "note says “awful”" in why.answer.sentence
    assert "".join(piece for piece, _ in why.words["note"]) == "Milo <b>AWFUL</b> tr"
    assert max(why.words["note"], key=lambda mark: mark[1])[0] == "AWFUL"
    assert ">AWFUL</span>" in why._repr_html_() and "<b>" not in why._repr_html_()


def test_a_text_is_one_column_that_a_counterfactual_leaves_alone(model):
    X = reviews(5, 2)[0]
    assert model.feature_importances_[0] > 0.9 and len(model.feature_importances_) == 2
    assert list(model.contributions(X)) == ["note", "size", "base"]
    found = model.counterfactual(X, "yes").dropna()
    assert found["note"].equals(X["note"][found.index])


def test_a_copy_without_examples_predicts_alike_and_holds_no_rare_word(model, tmp_path):
    model.save(tmp_path, examples=False)
    X = reviews(30, 2)[0].assign(note=lambda rows: rows["note"] + " zzsecret")
    np.testing.assert_array_equal(load(tmp_path).predict_proba(X), model.predict_proba(X))
    stored = b"".join(file.read_bytes() for file in tmp_path.iterdir())
    assert b"superb" in stored and b"zzsecret" not in stored


def test_empty_long_and_foreign_texts_get_answers(model):
    foreign = "это совсем другой язык и другие слова которых никто не видел"
    notes = [None, "", "  ", "superb " * 50_000, "x" * 200_000, "\ud800", foreign]
    X = pd.DataFrame({"note": pd.Series(notes, dtype=object), "size": 0.0})
    p = model.predict_proba(X)[:, 1]
    assert p[0] == p[1] == p[2] and p[3] > 0.8 and np.isfinite(p).all()
    assert model.novelty(X)[-1] > model.novelty_threshold_
    assert all(why.answer.sentence for why in model.explain(X.drop(5)))


def test_a_row_gets_the_same_features_in_any_block(model, monkeypatch):
    X, encoder = reviews(40, 3)[0], model.model_.encoder
    whole = encoder.transform(X)
    monkeypatch.setattr(words, "_BLOCK", 100)
    np.testing.assert_allclose(encoder.transform(X), whole, atol=1e-5)
    assert encoder.transform(X[:0]).shape == (0, whole.shape[1])


def test_text_that_does_not_help_is_neither_stored_nor_needed(tmp_path):
    X = reviews(400)[0]
    with collected() as findings:
        model = RBFRegressor(**QUICK).fit(X, X["size"] ** 2)
    assert roles(model) == ["unused", "number"] and "cannot show to help" in findings[0]
    model.save(tmp_path)
    assert "note" not in json.loads((tmp_path / "examples.json").read_text())["cells"]
    assert len(model.predict(X[["size"]])) == 400
    for asked in "keep", "text":
        assert roles(RBFRegressor(**QUICK, **{asked: ["note"]}).fit(X, X["size"]))[0] == "text"


def test_a_weak_text_is_found_beside_a_strong_number():
    X, y = reviews(400)
    assert roles(RBFRegressor(**QUICK).fit(X, 30 * X["size"] + (y == "yes")))[0] == "text"


@pytest.mark.parametrize("copies", [1, 3])
def test_on_pure_noise_the_score_is_that_of_guessing_and_intervals_cover(copies):
    def draw(n, seed):
        rng = np.random.default_rng(seed)
        notes = [" ".join(f"w{j}x" for j in rng.integers(0, 2000, 12)) for _ in range(n)]
        shops = [f"shop {j}" for j in rng.integers(0, 150, n)]
        return pd.DataFrame({"note": notes, "shop": shops}), rng.normal(size=n)

    (X, y), (new, truth) = draw(500, 0), draw(1500, 1)
    model = RBFRegressor(text=["note"]).fit(pd.concat([X] * copies), np.tile(y, copies))
    low, high = model.predict_interval(new).T
    assert model.score(new, truth) > -0.04 and np.mean((low < truth) & (truth < high)) > 0.865


@pytest.mark.parametrize(
    ("name", "cell", "role"),
    [
        ("c", "{a} {b}", "personal"),
        ("c", "{b}, Mr. {a} J.", "personal"),
        ("name", "{low} {low}x", "personal"),
        ("last_name", "{b}", "personal"),
        ("c", "{n} {b} Street, Springfield", "personal"),
        ("c", "{b}straße {n}", "personal"),
        ("Billing Address", "{b} {n}, Flat 2", "personal"),
        ("c", "(020) 7946-0{n}", "personal"),
        ("c", "{low}@example.org", "personal"),
        ("c", "sounds/dog barks/{low}.wav", "path"),
        ("c", "dog/{low}.jpg", "path"),
        ("c", "{low}-{n}", "id"),
        ("c", "DE89 3{n} 0044 0532 0130 00", "personal"),
        ("c", "Blue {b} Shirt", "text"),
        ("c", "sofa,steel,{low}", "text"),
        ("phone", "Pixel {low}", "text"),
        ("name", "cosy flat with a view of {low}", "text"),
        ("c", "we rang {low} at 12 High Street, and were told to come back another day", "text"),
    ],
)
def test_personal_data_and_paths_are_set_aside_unless_kept(name, cell, role):
    stems = [first + second for first in FILLER for second in FILLER[:5]]
    fields = (
        {"a": ("Maria", "Wei", "Tunde", "Siv")[i % 4], "b": s.title(), "low": s, "n": 100 + i}
        for i, s in enumerate(stems)
    )
    X = pd.DataFrame({name: [cell.format(**one) for one in fields], "x": np.linspace(0, 1, 100)})
    assert TableEncoder.fit(X).columns[0].role == role
    assert name in TableEncoder.fit(X, text=[name]).groups


def test_names_are_set_aside_although_they_repeat_but_those_of_firms_are_not():
    people = [f"{given} {stem.title()}" for given in ("Wei", "Ana", "Tunde") for stem in FILLER]
    firms = [f"{stem.title()} {kind}" for kind in ("Power", "Foods", "Ltd") for stem in FILLER]
    X = pd.DataFrame({"insured": people * 8, "name": firms * 8})
    assert [column.role for column in TableEncoder.fit(X).columns] == ["personal", "category"]


@pytest.mark.parametrize("ending", ["", " again"])
def test_a_text_that_repeats_does_not_vouch_for_itself(ending):
    def draw(n, seed):
        rng = np.random.default_rng(seed)
        notes = [" ".join(f"w{j}x" for j in rng.integers(0, 2000, 12)) for _ in range(n)]
        notes = [note + ending * k for k in range(3) for note in notes]
        y = np.tile(rng.normal(size=n), 3) + rng.normal(0, 0.1, 3 * n)
        return pd.DataFrame({"note": notes, "x": rng.normal(size=3 * n)}), y

    model, (new, truth) = RBFRegressor(**QUICK).fit(*draw(250, 0)), draw(400, 1)
    low, high = model.predict_interval(new).T
    assert roles(model)[0] == "unused" and np.mean((low < truth) & (truth < high)) > 0.85


def test_characters_that_count_together_are_named_as_one_word():
    language = {
        "good": "很好",
        "bad": "故障",
        "filler": [*"这个东西我们买了一次的在是"],
        "joint": "",
    }
    model = RBFClassifier(**QUICK).fit(*reviews(300, **language))
    [why] = model.explain(pd.DataFrame({"note": ["我们的东西故障了"], "size": 0.0}))
    assert "note says “故障”" in why.answer.sentence


def test_a_column_cannot_be_of_two_kinds():
    with pytest.raises(RBFlowError, match="both `categorical` and `text`"):
        TableEncoder.fit(reviews(20)[0], text=["note"], categorical=["note"])


def test_words_and_pairs_are_weighted_as_scikit_learn_weights_them():
    texts = list(reviews(60)[0]["note"])
    terms = Terms.fit((bag := Bag.of(texts)).spread(), len(texts))
    own = terms.factors(bag)[0]
    oracle = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True).fit_transform(texts)
    np.testing.assert_allclose((own @ own.T).toarray(), (oracle @ oracle.T).toarray(), atol=1e-5)


def test_the_words_parts_add_up_to_their_text():
    terms = Terms.fit((bag := Bag.of(list(reviews(60)[0]["note"]))).spread(), 60)
    weights = np.random.default_rng(0).normal(size=(len(terms.hashes), 1)).astype("f4")
    whole, counts, parts = terms.factors(bag)
    sums = np.bincount(bag.owners, terms.by_word(bag, weights)[:, 0])
    np.testing.assert_allclose(sums, ((whole + counts @ parts) @ weights)[:, 0], atol=1e-4)


def test_each_folds_ridge_regression_is_scikit_learns(monkeypatch):
    monkeypatch.setattr(lesson, "TOLERANCE", 1e-5)
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(50, 8)).astype("f4"), rng.normal(size=50).astype("f4")
    learning = (np.arange(50)[:, None] % 2 != np.arange(2)).astype("f4")
    path = lesson._ridge_path(lesson.Product(X), np.tile(y[:, None, None], (1, 2, 1)), learning)
    for ridge, weights in zip(lesson.RIDGES, path, strict=True):
        oracle = Ridge(ridge, fit_intercept=False).fit((X - X.mean(0))[1::2], y[1::2])
        np.testing.assert_allclose(weights[:, 0, 0], oracle.coef_, atol=1e-3)
