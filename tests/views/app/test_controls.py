import numpy as np
import pandas as pd
import pytest

from rbflow import RBFClassifier
from rbflow.cli.live import forms
from rbflow.cli.live.uploads import Uploads
from rbflow.views.app import case, mistakes
from rbflow.views.app.catalogue import Catalogue

pytestmark = pytest.mark.filterwarnings("ignore::rbflow.RBFlowWarning")


@pytest.fixture(scope="module")
def mixed():
    rng, n = np.random.default_rng(0), 150
    y = rng.integers(0, 3, n)
    words = np.array(["it broke at once", "it does the job", "it is a real joy"])
    table = pd.DataFrame(
        {
            "weight": [f"{value:.2f} kg".replace(".", ",") for value in rng.normal(y + 9)],
            "gaps": np.where(rng.random(n) < 0.2, np.nan, rng.normal(0, 1e-4, n)),
            "flag": rng.integers(0, 2, n),
            "day": pd.to_datetime(rng.integers(18_000, 19_000, n), unit="D").strftime("%d/%m/%Y"),
            "took": pd.to_timedelta(rng.integers(60, 9000, n), "s"),
            "color": rng.choice(["red", "blue", None], n),
            "town": [f"town {number}" for number in rng.geometric(0.1, n)],
            "note": [f"{words[label]}, says buyer {row}" for row, label in enumerate(y)],
        }
    )
    model = RBFClassifier(6, refine=False, n_folds=2, text=["note"], keep=list(table), time=None)
    return table, y, Catalogue(model.fit(table, y).model_, {})


def test_each_kind_of_column_gets_its_control(mixed):
    assert {one.name: one.kind for one in mixed[2].controls} == {
        **dict.fromkeys(["weight", "gaps", "day", "took"], "slider"),
        **{"flag": "flag", "color": "choice", "town": "suggest", "note": "text"},
    }


def test_a_row_comes_back_from_the_controls_with_the_same_features(mixed, tmp_path):
    (table, _, catalogue), uploads = mixed, Uploads(tmp_path)
    encoder = catalogue.model.encoder
    cells, features = encoder.cells(table), encoder.transform(table)
    for row in range(12):
        values = forms.filled(catalogue, cells.iloc[[row]], {}, uploads)["values"]
        again = encoder.transform(forms.model_input(catalogue, values, uploads))
        np.testing.assert_allclose(again[0], features[row], atol=1e-5)


def test_a_sliders_stop_is_read_as_that_stop(mixed, tmp_path):
    catalogue = mixed[2]
    sliders = [one for one in catalogue.controls if one.kind == "slider"]
    for stop in 0, 17, 40:
        values = {one.name: one.options[stop] for one in sliders}
        found = case.answer(
            catalogue, forms.model_input(catalogue, values, Uploads(tmp_path)), values
        )
        assert found["stops"] == dict.fromkeys(values, stop)
        assert not found["notes"]


def test_the_mistakes_at_a_threshold_are_those_of_the_probabilities(mixed):
    table, y, catalogue = mixed
    unseen = mistakes.Unseen(catalogue.model.encoder.transform(table), np.roll(y, 1), "some rows")
    missed, alarms = (kind["counts"] for kind in mistakes.curves(catalogue, unseen, 2)["kinds"])
    said, own = catalogue.model.predict_proba(table)[:, 2] >= 0.3, unseen.targets == 2
    assert (missed[30], alarms[30]) == ((own & ~said).sum(), (said & ~own).sum())
