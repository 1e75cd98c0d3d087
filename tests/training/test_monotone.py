import numpy as np
import onnxruntime
import pandas as pd
import pytest

from rbflow import RBFClassifier, RBFlowError, RBFlowWarning, RBFRegressor, load
from rbflow.export import export_onnx

QUICK = {"n_centers": 16, "epochs": 20}
SIGNS = {"income": -1, "debt": 1}


def table(seed, rows=800):
    """The slope of income depends on the age. Debt has a dip, which the constraint must ignore."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.random((rows, 3)), columns=["income", "debt", "age"])
    score = -4 * X["income"] * (X["age"] > 0.5) + 2 * X["debt"] + 0.15 * np.sin(20 * X["debt"])
    X.loc[:20, "debt"], X.loc[21:60, "income"] = 9999, np.nan
    return X, (score + rng.normal(0, 0.3, rows)).to_numpy()


def answers(model, X):
    return model.predict_proba(X)[:, 1] if hasattr(model, "predict_proba") else model.predict(X)


def assert_monotone(predict, signs=SIGNS):
    """For ordinary and strange rows, finely within the training range and far beyond it."""
    rows = pd.concat([table(1)[0][::40], table(2)[0][:5] * 7 - 3])
    values = np.r_[-1e9, -5, np.linspace(-0.1, 1.1, 200), 50, 9998, 9999, 1e4, 1e9]
    for name, sign in signs.items():
        swept = rows.iloc[np.arange(len(rows)).repeat(len(values))]
        found = predict(swept.assign(**{name: np.tile(values, len(rows))})).reshape(len(rows), -1)
        assert (sign * np.diff(found)).min() > -1e-12
        assert name == "age" or (sign * (found[:, -1] - found[:, 0])).max() > 0.1


@pytest.fixture(scope="module", params=["numbers", "classes", "counts"])
def case(request):
    X, y = table(0)
    y = {"numbers": y, "classes": np.where(y > 0, "late", "fine"), "counts": np.exp(y / 2).round()}
    kind = RBFClassifier if request.param == "classes" else RBFRegressor
    options = QUICK | {"loss": "poisson"} if request.param == "counts" else QUICK
    return kind(monotonic_cst=SIGNS, **options).fit(X, y[request.param]), X, y[request.param]


def test_it_holds_when_fitted_saved_and_edited(case, tmp_path):
    model, X, y = case
    assert_monotone(lambda rows: answers(model, rows))
    model.save(tmp_path)
    edited = load(tmp_path).add(X[100:200].assign(income=1 - X["income"]), y[100:200])
    assert_monotone(lambda rows: answers(edited, rows))


def test_it_holds_in_onnx(case, tmp_path):
    export_onnx(case[0].model_, tmp_path / "m.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")

    def predict(rows):
        return session.run(None, {"numbers": rows.to_numpy()})[-1].reshape(len(rows), -1)[:, -1]

    assert_monotone(predict)
    np.testing.assert_allclose(predict(case[1]), answers(case[0], case[1]), atol=1e-6)


def test_constrained_columns_interact_and_prototypes_are_rows(case):
    model, X, _ = case
    corners = pd.DataFrame({"income": [0.1, 0.9] * 2, "debt": 0.6, "age": [0.2, 0.2, 0.8, 0.8]})
    young, old = -np.diff(answers(model, corners).reshape(2, 2))[:, 0]
    assert old > 2.5 * young
    assert model.model_.examples.center_rows is not None
    assert model.similar(X[70:72], k=1)[1].ravel().tolist() == [70, 71]


def test_shares_and_contributions_add_up(case):
    model, rows = case[0], case[1][15:75:6]
    for why in model.explain(rows, top=16):
        assert why.remainder == pytest.approx(0, abs=1e-9)
    network, x = model.model_.network, model.model_.tensor(model.model_.encode(rows).features)
    form = network.additive()
    np.testing.assert_allclose(form.head(form.terms(x).sum(1)), network.scores(x), atol=1e-9)


def test_every_column_may_be_constrained_also_by_position():
    X, y = table(0)
    model = RBFRegressor(monotonic_cst=np.array([-1, 1, -1]), **QUICK).fit(X.fillna(0.5), y)
    assert_monotone(model.predict, SIGNS | {"age": -1})
    assert model.score(*table(3)) > 0.6 and len(model.explain(X[:2])) == 2


def test_a_constraint_against_the_data_holds_and_its_cost_is_told():
    with pytest.warns(RBFlowWarning, match=r"against the constraint on 'debt'\. .* by \d+%"):
        model = RBFRegressor(monotonic_cst={"income": -1, "debt": -1}, **QUICK).fit(*table(0))
    assert_monotone(model.predict, {"income": -1})


def test_true_constraints_get_no_warning(case):
    assert not [text for text in case[0].model_.warnings if "constraint" in text]


def test_a_constrained_column_is_a_number_whatever_it_looks_like():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"zip": rng.integers(10_000, 10_050, 300), "case_id": np.arange(300)})
    model = RBFRegressor(monotonic_cst={"ZIP": 1, "case_id": 1}, epochs=1).fit(X, rng.random(300))
    assert [column.role for column in model.model_.encoder.columns] == ["number"] * 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"monotonic_cst": {"incme": 1}}, r"no column 'incme'.*'income'.*monotonic_cst"),
        ({"monotonic_cst": {"town": 1}}, "'town', which is read as category"),
        ({"monotonic_cst": {"age": 1}, "drop": ["age"]}, "'age', which is read as dropped"),
        ({"monotonic_cst": {"age": "up"}}, "has 'up' for 'age'"),
        ({"monotonic_cst": [1, 0]}, "2 signs for 4 columns"),
        ({"monotonic_cst": {"age": 1}}, "needs a number or two classes"),
    ],
)
@pytest.mark.filterwarnings("ignore::rbflow.RBFlowWarning")
def test_what_cannot_be_constrained_is_named(options, message):
    X = table(0, 90)[0].assign(town=list("ab") * 45)
    with pytest.raises(RBFlowError, match=message):
        RBFClassifier(**options).fit(X, np.arange(90) % 3)


@pytest.mark.parametrize("other", [{"kernel": "linear"}, {"refine": False}, {"recipe": "solved"}])
def test_no_other_network_drops_the_constraint_in_silence(other):
    with pytest.raises(RBFlowError, match=r"recipe"):
        RBFRegressor(monotonic_cst=SIGNS, **other).fit(*table(0, 90))


def test_missing_values_do_not_bend_the_curve_at_the_median():
    rng = np.random.default_rng(0)
    income, missing = rng.random(1500), rng.random(1500) < 0.3
    y = np.where(missing, 3, -income) + rng.normal(0, 0.2, 1500)
    X = pd.DataFrame({"income": np.where(missing, np.nan, income), "other": rng.random(1500)})
    model = RBFRegressor(recipe="exemplar", **QUICK).fit(X, y)
    grid = np.nanmedian(X["income"]) + np.array([-0.06, 0, 0.06])
    curve = model.predict(pd.DataFrame({"income": grid, "other": 0.5}))
    assert abs(curve[1] - curve[[0, 2]].mean()) < 0.02
    assert model.predict(X[missing]).mean() == pytest.approx(3, abs=0.1)
