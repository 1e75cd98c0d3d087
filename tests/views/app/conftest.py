import numpy as np
import pandas as pd
import pytest
from PIL import Image

import rbflow

MARKUP = "<img src=x onerror=alert(1)>"
QUICK = {"refine": False, "n_folds": 3}


@pytest.fixture(autouse=True)
def own_reviews(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("settings")
    monkeypatch.setattr("typer.get_app_dir", lambda name: folder)


@pytest.fixture(scope="session")
def bank(tmp_path_factory):
    """Applicants are approved if their income is above their debt. Five of the first 200, on which
    the models are trained, have the wrong label. wrong.csv lists them."""
    root, rng, n = tmp_path_factory.mktemp("bank"), np.random.default_rng(0), 300
    debt, gap = rng.integers(40, 60, n), rng.integers(8, 35, n) * rng.choice([-1, 1], n)
    table = pd.DataFrame({"Applicant ID": [f"A-{100 + row}" for row in range(n)]})
    table = table.assign(income=debt + gap, debt=debt, job=rng.choice(["fixed", MARKUP], n))
    table["loan"] = np.where(gap > 0, "approved", "declined")
    table.loc[0, "Applicant ID"] = MARKUP
    wrong = np.flatnonzero(np.abs(gap[:200]) > 20)[10:15]
    table.iloc[wrong].to_csv(root / "wrong.csv", index=False)
    table.loc[wrong, "loan"] = np.where(gap[wrong] > 0, "declined", "approved")
    table.to_csv(root / "applicants.csv", index=False)
    train = table[:200].drop(columns="loan")
    with pytest.warns(rbflow.RBFlowWarning, match="as ids"):
        rbflow.RBFClassifier(6, **QUICK).fit(train, table["loan"][:200]).save(root / "lender")
    limits = pd.Series(10.0 * gap[:200] + rng.normal(500, 5, 200).round(), name="limit")
    limits[7] = 2000
    with pytest.warns(rbflow.RBFlowWarning, match="as ids"):
        rbflow.RBFRegressor(6, **QUICK).fit(train, limits).save(root / "limits")
    return root


@pytest.fixture(scope="session")
def squares(tmp_path_factory):
    """Red and green images, of which those named wrong*.png lie in the other color's folder."""
    root, rng = tmp_path_factory.mktemp("squares"), np.random.default_rng(0)
    for number in range(50):
        color, wrong = number % 2, number < 5
        name = f"{('red', 'green')[color ^ wrong]}/{'wrong' * wrong}{number}.png"
        (path := root / "images" / name).parent.mkdir(parents=True, exist_ok=True)
        pixels = rng.integers(0, 40, (16, 16, 3)) + 200 * np.eye(3)[color]
        Image.fromarray(pixels.astype("uint8")).save(path)
    model = rbflow.CNNRBFClassifier("small", fine_tune=False, recipe="discriminant", n_folds=3)
    model.fit(root / "images").save(root / "model")
    return root
