import numpy as np
import onnxruntime
import pandas as pd
import pytest

from rbflow import RBFClassifier, RBFRegressor, load
from rbflow.export import export_onnx

pytestmark = pytest.mark.filterwarnings("ignore::rbflow.RBFlowWarning")

QUICK = {"recipe": "exemplar", "epochs": 15, "n_centers": 16}
RNG = np.random.default_rng(0)
TRADES = ["".join(RNG.choice([*"abcdefghiklmnoprstuvz"], 9)) for _ in range(100)]
JOBS = np.array([f"{rank} {trade}ist" for rank in ("Junior", "Chief") for trade in TRADES])
PAY = RNG.normal(size=200) + np.repeat([-1, 1], 100)


def staff(n, seed=0):
    rng = np.random.default_rng(seed)
    jobs, age = rng.integers(0, 200, n), rng.random(n)
    return pd.DataFrame({"job": JOBS[jobs], "age": age}), PAY[jobs] + age + rng.normal(0, 0.3, n)


def of_jobs(*jobs):
    return pd.DataFrame({"job": list(jobs), "age": 0.5})


@pytest.fixture(scope="module")
def model():
    X, y = staff(3000)
    rare = ["".join(letters) for letters in RNG.choice([*"abcdefghiklmnoprstuvz"], (400, 6))]
    X.loc[2600:, "job"] = X["job"][2600:].str[:6] + " " + rare
    X.loc[:3, "job"], X.loc[4:30, "job"] = "Zzsecret Keeper", None
    return RBFRegressor(**QUICK).fit(X, y)


def test_every_category_counts_and_intervals_cover(model):
    X, y = staff(2000, 1)
    low, high = model.predict_interval(X).T
    assert model.score(X, y) > 0.92 and 0.88 < np.mean((low < y) & (y < high)) < 0.95
    chiefs = X[X["job"].str.startswith("Chief")]
    assert [model.drift(rows)["drifted"]["job"] for rows in (X[:300], chiefs)] == [False, True]


def test_a_new_spelling_lands_on_its_category_and_an_unseen_value_on_the_average(model):
    for job in JOBS[[PAY.argmin(), PAY.argmax()]]:
        slip = job[:9] + job[10:]
        assert np.ptp(model.predict(of_jobs(job, job.upper(), slip, f"{job}s"))) == 0
        assert (
            f"is read as “{job}”, and behaves like"
            in model.explain(of_jobs(slip))[0].answer.remarks[0][0]
        )
    unseen, chief = model.predict(of_jobs("Qwyx", "Chief Qwyx"))
    assert abs(unseen - PAY.mean() - 0.5) < 0.35 and chief > unseen + 0.3


def test_the_categories_that_behave_alike_have_a_like_effect(model):
    effects = model.effect("job").set_index("value")["effect"]
    assert np.corrcoef(effects, pd.Series(PAY, JOBS)[effects.index])[0, 1] > 0.97
    said = model.explain(of_jobs(JOBS[7]))[0].answer.remarks[0][0]
    named = [at for at, job in enumerate(JOBS) if job in said.partition("behaves like")[2]]
    assert len(named) == 2 and np.abs(PAY[named] - PAY[7]).max() < 0.6


def test_onnx_and_a_copy_answer_alike_and_name_no_rare_category(model, tmp_path):
    odd = ["", "NA", "Qwyx", " chief  qwyx ", "Chef é 東京", "Zzsecret Keeper", JOBS[3] + " 2"]
    X = of_jobs(*JOBS, *(job[:9] + job[10:] for job in JOBS), *odd)
    model.save(tmp_path / "copy", examples=False)
    np.testing.assert_array_equal(load(tmp_path / "copy").predict(X), model.predict(X))
    export_onnx(model.model_, file := tmp_path / "copy" / "m.onnx")
    session = onnxruntime.InferenceSession(file)
    for rows in X, X[400:401]:
        feed = {"categories": rows[["job"]].to_numpy(), "numbers": rows[["age"]].to_numpy()}
        np.testing.assert_allclose(session.run(None, feed)[0], model.predict(rows), atol=1e-4)
    assert not any(b"zsecret" in file.read_bytes() for file in (tmp_path / "copy").iterdir())


@pytest.mark.parametrize(("smooth", "role"), [(False, "categories"), (True, "number")])
def test_numbers_are_codes_if_their_neighbours_are_not_alike(smooth, role):
    rng = np.random.default_rng(0)
    codes, at = np.sort(rng.choice(90_000, 80, replace=False)) + 10_000, rng.integers(0, 80, 1200)
    effects = np.sin(np.arange(80) / 6) if smooth else rng.normal(size=80)
    X, y = pd.DataFrame({"lines_of_code": codes[at]}), effects[at] + rng.normal(0, 0.1, 1200)
    model = RBFRegressor(**QUICK).fit(X[:800], y[:800])
    assert model.model_.encoder.columns[0].role == role and model.score(X[800:], y[800:]) > 0.9
    assert model.add(X[800:], y[800:]).model_.encoder.columns[0].role == role


def test_real_counts_stay_numbers_and_real_codes_are_found(real_data):
    def roles(file, target):
        X = pd.read_csv(real_data / file)[:8000]
        y = X.pop(target).astype(float)
        columns = RBFRegressor(recipe="exemplar", epochs=1).fit(X, y).model_.encoder.columns
        return [c.name for c in columns if X[c.name].dtype.kind == "i" and c.role != "number"]

    assert roles("mixed/hotel_rates.csv", "avg_price_per_room") == []
    assert "d" in roles("raw/insteval.csv", "y")
    assert roles("awkward/zip_as_number.csv", "price") == ["zip_code"]


def test_a_table_of_counts_with_many_categories_gives_their_rates():
    rates = np.linspace(0.05, 0.95, 60)[np.random.default_rng(0).permutation(60)]
    X, counts = pd.DataFrame({"job": JOBS[:60].repeat(2)}), np.c_[1 - rates, rates].ravel() * 100
    model = RBFClassifier().fit(X, np.tile([0, 1], 60), sample_weight=counts.round())
    assert np.abs(model.predict_proba(X[::2])[:, 1] - rates).mean() < 0.06


def test_many_classes_share_their_scores():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"job": JOBS[at := rng.integers(0, 200, 2500)]})
    model = RBFClassifier(recipe="discriminant").fit(X[:2000], at[:2000] % 40)
    assert model.model_.encoder.used[0].scores == 32 and model.score(X[2000:], at[2000:] % 40) > 0.9


@pytest.mark.parametrize(("ample", "flags"), [(500, 40), (20, 60)])
def test_a_category_of_ample_rows_is_flagged_however_many_there_are(ample, flags, monkeypatch):
    monkeypatch.setattr("rbflow.data.columns.levels.AMPLE_ROWS", ample)
    jobs = np.r_[np.arange(60).repeat(20), np.arange(60, 80).repeat(6)]
    X, y = pd.DataFrame({"job": JOBS[jobs]}), PAY[jobs] + RNG.normal(0, 0.3, len(jobs))
    (column,) = RBFRegressor(**QUICK | {"epochs": 1}).fit(X, y).model_.encoder.used
    assert len(column.categories) == pytest.approx(flags, abs=1)
