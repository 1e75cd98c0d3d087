import numpy as np
import onnxruntime
import pandas as pd
import pytest

import rbflow
from rbflow import RBFRegressor
from rbflow.data.encoder import TableEncoder
from rbflow.export import export_onnx

pytestmark = pytest.mark.filterwarnings("ignore::rbflow.RBFlowWarning")

QUICK = {"recipe": "exemplar", "epochs": 30, "n_centers": 24}


def moments(n, seed=0):
    hours = np.random.default_rng(seed).integers(0, 24 * 1000, n)
    return pd.Series(pd.Timestamp("2021-01-01") + pd.to_timedelta(hours, "h"))


def demand(at):
    return 3.0 * (at.dt.hour == 8) + 2 * (at.dt.day_of_week == 5) + at.dt.month.isin([6, 7, 8])


@pytest.fixture(scope="module")
def model():
    return RBFRegressor(**QUICK).fit(moments(1500).to_frame("at"), demand(moments(1500)))


def test_the_day_the_week_and_the_year_are_learned_and_shown(model):
    at = moments(500, 1)
    assert model.score(at.to_frame("at"), demand(at)) > 0.93
    parts = (found := model.effect("at")).attrs["parts"]
    best = {name: part["value"][np.argmax(part["effect"])] for name, part in parts.items()}
    assert (best["time of day"], best["weekday"]) == ("8 am", "Saturday")
    assert best["season"].split()[1] in ("June", "July", "August")
    limits = [axes.get_ylim() for axes in rbflow.plot(found).figure.axes]
    assert limits == limits[:1] * 4 and limits[0][1] > 2 and len(model.feature_importances_) == 1
    with pytest.warns(rbflow.RBFlowWarning, match="has no times of day"):
        model.predict(pd.DataFrame({"at": ["2022-06-04"]}))
    [why] = model.explain(pd.DataFrame({"at": ["20220604T080000"]}))
    assert "at is Saturday, 8 am, 4 June 2022" in why.answer.sentence


def test_drift_names_the_cycle_that_moved(model):
    at = moments(2000, 2)
    assert not model.drift(at.to_frame("at")).attrs["drifted"]
    change = model.drift(at[at.dt.day_of_week == 0].to_frame("at"))["change"].item()
    assert change.startswith("Weekday. The share of 'Monday' is 100%")


def test_a_short_table_gets_only_the_cycles_that_show():
    at = moments(300)
    model = RBFRegressor(**QUICK).fit(at.to_frame("at"), 2.0 * (at.dt.day_of_week > 4))
    assert "weekday" in (cycles := model.model_.encoder.used[0].cycles) and "season" not in cycles


def test_times_are_read_on_the_clock_that_they_were_written_on():
    def read(encoder, cells):
        X = pd.DataFrame({"at": cells})
        return encoder.as_read(X, encoder.transform(X))["at"].dt.hour.tolist()

    world = ["2024-01-10T08:00+09:00", "2024-03-05 08:00 EST", "2024-06-01 8:00 am PDT"]
    assert read(TableEncoder.fit(pd.DataFrame({"at": world})), world) == [8, 8, 8]
    york = pd.Series(pd.date_range("2024-01-01 08:00", periods=300, tz="America/New_York"))
    for training in york, york.astype(str):
        encoder = TableEncoder.fit(training.to_frame("at"))
        utc = york.dt.tz_convert("UTC")  # As JSON and Parquet files often give them back.
        for cells in york, york.astype(str), utc, utc.dt.strftime("%Y%m%dT%H%M%SZ"):
            assert set(read(encoder, cells)) == {8}


@pytest.fixture(scope="module")
def bookings():
    days = np.random.default_rng(1).integers(0, 20, 900)
    X = pd.DataFrame({"booked": moments(900).dt.normalize()})
    X["due"] = X["booked"] + pd.to_timedelta(days, "D")
    X.loc[:9, "booked"] = None
    return RBFRegressor(**QUICK).fit(X[:600], np.sqrt(days[:600])), X, np.sqrt(days)


def test_the_time_between_two_dates_is_learned_and_follows_a_change_of_either(bookings):
    model, X, y = bookings
    assert model.score(X[600:], y[600:]) > 0.97
    gap = model.effect("due").attrs["parts"]["days since booked"]
    assert gap["effect"][19] - gap["effect"][0] == pytest.approx(19**0.5, rel=0.15)
    rows = X[600:][y[600:] < 1.5][:3]
    for name, other in ("due", "booked"), ("booked", "due"):
        found = model.counterfactual(rows, 3.0, vary=name)
        assert found[other].equals(rows[other])
        assert (found["due"] - found["booked"]).dt.days.between(8, 11).all()


def test_onnx_works_the_cycles_and_the_gap_out_from_the_days(model, bookings, tmp_path):
    hours = pd.concat([moments(300, 3), pd.Series([pd.NaT, pd.Timestamp("1965-03-06 08:00")])])
    for fitted, X in (model, hours.to_frame("at")), bookings[:2]:
        export_onnx(fitted.model_, tmp_path / "m.onnx")
        days = ((X - pd.Timestamp(0)) / pd.Timedelta(days=1)).to_numpy()
        [found] = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(None, {"numbers": days})
        np.testing.assert_allclose(found, fitted.predict(X), atol=1e-4)
