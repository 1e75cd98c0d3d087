"""No value is lost, merged with another or made up."""

import numpy as np
import pandas as pd
import pytest

from rbflow import RBFClassifier, RBFlowError, RBFlowWarning, RBFRegressor
from rbflow.data.encoder import TableEncoder

pytestmark = pytest.mark.filterwarnings("ignore::rbflow.RBFlowWarning")

N = 300
RNG = np.random.default_rng(0)
NOISE, SHUFFLED = RNG.normal(size=N), RNG.permutation(N)


def column(values, name="v", **options):
    return TableEncoder.fit(pd.DataFrame({name: values, "noise": NOISE}), **options).columns[0]


def features(trained, later, **options):
    encoder = TableEncoder.fit(pd.DataFrame({"v": trained}), **options)
    return encoder.transform(pd.DataFrame({"v": later})).tolist()


@pytest.mark.parametrize(
    ("usual", "far"),
    [(50, {999: 3, 9999: 6}), (50, {-9999: 0, 999: -2}), (5000, {0: -3, np.nan: 3})],
    ids=["readings", "codes", "zero beside missing"],
)
def test_far_values_get_their_own_predictions_and_leave_the_others_theirs(usual, far):
    x = np.r_[usual + 5 * NOISE[:240], np.repeat(list(far), 30)]
    y = np.r_[NOISE[:240], np.repeat(list(far.values()), 30)]
    with pytest.warns(RBFlowWarning, match="far from all other values"):
        model = RBFRegressor(n_folds=2).fit(pd.DataFrame({"x": x}), y)
    found = model.predict(pd.DataFrame({"x": [usual - 5, usual + 5, *far]}))
    np.testing.assert_allclose(found, [-1, 1, *far.values()], atol=0.25)
    np.testing.assert_array_equal(model.examples([240, 299])["x"], list(far))


@pytest.mark.parametrize(
    ("name", "values", "role"),
    [
        ("temperature", np.arange(101, 401), "number"),
        ("sample_temperature", np.arange(101, 401), "number"),
        ("heat_index", np.arange(401, 101, -1), "number"),
        ("depth", np.arange(2, 302), "number"),
        ("n", np.arange(N), "id"),
        ("n", np.arange(N) + 1.0, "id"),
        ("Id", np.arange(101, 401), "id"),
        ("PassengerId", SHUFFLED + 892, "id"),
        ("ticket_no", np.arange(101, 401), "id"),
    ],
)
def test_sorted_whole_numbers_are_an_id_only_if_they_count_or_are_named_so(name, values, role):
    assert column(values, name, targets=values > values.mean()).role == role
    table = pd.DataFrame({name: values, "noise": NOISE})
    assert TableEncoder.fit(table[4:].sample(frac=0.7, random_state=0)).columns[0].role == role


PHONES = RNG.integers(2_010_000_000, 9_899_999_999, N)


@pytest.mark.parametrize(
    ("name", "values", "y", "role"),
    [
        ("phone", PHONES, PHONES / 1, "id"),
        ("Mobile No", np.where(NOISE > 1, np.nan, PHONES // 1000), NOISE, "id"),
        ("Telefon", [f"+49{number}" for number in PHONES], NOISE, "id"),
        ("reach", PHONES, NOISE, "id"),
        ("reach", PHONES, PHONES / 3e9 + NOISE, "number"),
        ("revenue", PHONES, NOISE, "number"),
        ("Handy", PHONES, PHONES / 1, "id"),
        ("reach", PHONES // 1000 * 1000, NOISE, "number"),
        ("created", 1_600_000_000 + PHONES // 100, NOISE, "number"),
        ("phone", SHUFFLED % 50, NOISE, "number"),
    ],
)
def test_phone_numbers_are_ids_and_large_amounts_are_not(name, values, y, role):
    assert column(values, name, targets=y).role == role


@pytest.mark.parametrize(
    ("trained", "later"),
    [
        (["02134", "00501", "90210"], [2134, 501, 90210]),
        (["02134", "00501", "90210"], ["2134", "501.0", "090210"]),
        ([2134, 501, 90210], ["02134", "00501", "90210"]),
        (["Yes", "No"], [True, False]),
        ([True, False], ["Yes", "no"]),
        (["Y", "N"], [True, False]),
        (["Male", "Female"], ["MALE ", "female"]),
    ],
)
@pytest.mark.parametrize("rows", [1, 20])
def test_a_category_is_found_in_another_spelling(trained, later, rows):
    found, wanted = (features(trained * rows, some, categorical="v") for some in (later, trained))
    assert found == wanted


def test_yes_and_no_stand_for_ones_and_zeros_and_for_no_other_numbers():
    assert features(SHUFFLED % 2, ["Yes", "no"]) == features(SHUFFLED % 2, [1, 0])
    with pytest.raises(RBFlowError, match="'Yes' is not a number"):
        features(SHUFFLED % 5, ["Yes", "no"])


def test_long_codes_that_share_a_float_stay_apart():
    assert features([f"{10**19}", "x"] * 9, [f"{10**19 + 1}"]) == [[0, 0]]


@pytest.mark.parametrize("spellings", [["Male", "male", "MALE "], ["AA", "Aa", "aa"], ["7", "007"]])
@pytest.mark.parametrize("kind", [float, str])
def test_spellings_are_one_category_unless_the_target_tells_them_apart(spellings, kind):
    codes = SHUFFLED % (len(spellings) + 1)
    values = np.array([*spellings, "other"])[codes]
    assert column(values, targets=(SHUFFLED // 12 % 2).astype(kind)).width == 2
    apart = features(values, [*spellings, "other"], targets=(codes == 1).astype(int).astype(kind))
    assert len(np.unique(apart, axis=0)) == len(spellings) + 1


def test_estimators_tell_spellings_apart_by_weighted_targets_and_never_merge_labels():
    X = pd.DataFrame({"gene": ["AA", "Aa", "aa"] * 2})
    y, counts = np.repeat(["Tall", "tall"], 3), [90, 50, 10, 10, 50, 90]
    model = RBFClassifier().fit(X, y, sample_weight=counts)
    assert model.classes_.tolist() == ["Tall", "tall"]
    np.testing.assert_allclose(model.predict_proba(X[:3])[:, 0], [0.9, 0.5, 0.1], atol=0.1)


@pytest.mark.parametrize("serials", [[43831, 44000], [43831.0, "2020-06-18"], ["43831", "44000"]])
def test_excels_serial_numbers_are_dates(serials):
    dates = pd.Timestamp("2020-01-01") + pd.to_timedelta(SHUFFLED, "D")
    assert features(dates, serials) == features(dates, ["2020-01-01", "2020-06-18"])
    for number in 2020, 12345:
        with pytest.raises(RBFlowError, match="is not a date"):
            features(dates, [number])


@pytest.mark.parametrize("terms", [[12, 36, 60], np.arange(40) ** 2 / 25 + 12])
def test_a_counterfactual_proposes_only_values_that_exist(terms):
    X = pd.DataFrame({"term": np.asarray(terms)[SHUFFLED % len(terms)], "noise": NOISE})
    model = RBFRegressor(epochs=20, n_folds=2).fit(X, X["term"] + NOISE / 10)
    for fitted in model.model_, model.model_.without_examples():
        model.model_ = fitted
        found = model.counterfactual(X[X["term"] == 12][:5], 17, vary="term")["term"]
        assert np.isin(found.round(6), np.round(terms, 6)).all() and (found > 15).all()


def test_a_constant_column_is_used_once_it_has_a_second_value():
    X = pd.DataFrame({"site": "north", "dose": 1, "noise": NOISE})
    model = RBFRegressor(epochs=10, n_folds=2).fit(X, NOISE)
    model.add(X.assign(site="south", dose=2), NOISE + 10)
    assert [column.role for column in model.model_.encoder.used] == ["category", "number", "number"]
    assert (model.predict(X.assign(site="south", dose=2)) - model.predict(X)).mean() > 9
