import base64
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from mlflow.exceptions import MlflowException
from PIL import Image

from rbflow import RBFClassifier, RBFlowError, load
from rbflow.pipeline.mlflow.serving import ServedModel

pytestmark = pytest.mark.filterwarnings("ignore::rbflow.RBFlowWarning")

QUICK = {"recipe": "exemplar", "epochs": 40, "n_centers": 16, "backbone": "small"}


def draw(shades, n, seed):
    """Neither the image nor the column tells anything alone."""
    light, side = np.random.default_rng(seed).random((2, n))
    y = np.where((light > 0.5) == (side > 0.5), "same", "other")
    return pd.DataFrame({"photo": shades(light), "side": side}), y


@pytest.fixture(scope="module")
def model(shades):
    return RBFClassifier(**QUICK).fit(*draw(shades, 400, 0))


def test_a_target_that_needs_both_the_image_and_a_column_is_learned(model, shades):
    X, y = draw(shades, 200, 1)
    assert model.score(X, y) > 0.88 and (model.feature_importances_ > 0.3).all()
    for opened in Path, lambda path: Path(path).read_bytes(), Image.open:
        other = X[:9].assign(photo=[opened(path) for path in X["photo"][:9]])
        np.testing.assert_allclose(model.predict_proba(other), model.predict_proba(X[:9]))


def test_an_explanation_shows_the_image_and_its_heat_map(model, shades):
    [why] = model.explain(draw(shades, 1, 2)[0])
    [(sentence, aside)] = why.answer.remarks
    assert "heat map shows the regions of photo" in sentence and len(set(aside.pictures)) == 2
    assert why.reasons[0].prototype.pictures


def test_a_missing_image_is_a_missing_value_and_a_broken_one_names_its_cell(
    model, shades, tmp_path
):
    X = draw(shades, 3, 2)[0].set_axis([7, 8, 9])
    assert np.isfinite(model.predict_proba(X.assign(photo=None))).all()
    (tmp_path / "cut.png").write_bytes(Path(X["photo"][7]).read_bytes()[:80])
    for name in "cut.png", "gone.png":
        X.loc[8, "photo"] = str(tmp_path / name)
        for use in model.predict, lambda rows: RBFClassifier(**QUICK).fit(rows, [0, 1, 0]):
            with pytest.raises(RBFlowError, match=r"Row 8, column 'photo'.*cannot be read as an"):
                use(X)


def test_an_edit_needs_none_of_the_old_files(shades, tmp_path):
    X, y = draw(shades, 300, 0)
    folder = shutil.copytree(Path(X["photo"][0]).parent, tmp_path / "photos")
    own = X.assign(photo=[str(folder / Path(path).name) for path in X["photo"]])
    RBFClassifier(**QUICK).fit(own, y).save(tmp_path / "model")
    shutil.rmtree(folder)
    model = load(tmp_path / "model").add(*draw(shades, 100, 3)).remove([0])
    assert model.score(*draw(shades, 200, 1)) > 0.85


def test_a_served_model_takes_bytes_and_opens_no_path(model, shades):
    served, X = ServedModel(model.model_), draw(shades, 4, 2)[0]
    sent = X.assign(photo=[base64.b64encode(Path(p).read_bytes()).decode() for p in X["photo"]])
    sent.loc[3, "photo"] = X.loc[3, "photo"] = None
    assert list(served.predict(sent)["label"]) == list(model.predict(X))
    for request in X, X.to_numpy(), X.to_dict("records"), X.rename(columns=str.upper):
        with pytest.raises(MlflowException, match="Row 1, column 'photo', is not an image"):
            served.predict(request)
