"""A table whose rule is known, and models of it."""

from functools import cache
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from rbflow import CNNRBFClassifier, RBFClassifier, RBFRegressor
from rbflow.findings import collected


def draw(count, seed):
    rng = np.random.default_rng(seed)
    income = rng.uniform(10, 90, count).round(2)
    return pd.DataFrame(
        {
            "id": 2**60 + np.arange(count),
            "income": income,
            "twin": (income + rng.normal(0, 8, count)).round(1),
            "children": rng.integers(0, 5, count),
            "city": rng.choice(["Leeds", "York", "Bath"], count, p=[0.5, 0.3, 0.2]),
            "debt": np.where(rng.random(count) < 0.2, np.nan, rng.integers(0, 100, count)),
            "since": pd.Timestamp("2020-01-01")
            + pd.to_timedelta(rng.integers(0, 1000, count), "D"),
        },
        index=np.arange(count)[::-1] * 2,
    )


def rule(X):
    """Neither `twin` nor the size of a `debt` matters, but a missing debt does."""
    years = (X["since"] - pd.Timestamp("2020-01-01")).dt.days / 1000
    city = X["city"].map({"Leeds": 0, "York": 2, "Bath": -1})
    return X["income"] / 10 - X["children"] / 2 + city - 2 * X["debt"].isna() + years


def fit(classes=0, recipe="exemplar"):
    return _fit(classes, recipe)


@cache
def _fit(classes, recipe):
    """Of the rule's number, or of two or three ranges of it."""
    X = draw(800, 0)
    y = rule(X) + np.random.default_rng(1).normal(0, 0.5 if classes else 0.05, len(X))
    if classes:
        y = np.array(["low", "mid", "top"])[np.digitize(y, [4.5] if classes == 2 else [3, 6])]
    options = {"epochs": 30} if recipe in ("exemplar", "refined") else {}
    estimator = (RBFClassifier if classes else RBFRegressor)(recipe=recipe, n_folds=2, **options)
    with collected():
        return estimator.set_params(drop=["id"]).fit(X, y).model_


@pytest.fixture(scope="session")
def known():
    return SimpleNamespace(draw=draw, rule=rule, fit=fit)


@pytest.fixture(
    params=[(0, "exemplar"), (0, "solved"), (2, "exemplar"), (3, "refined"), (3, "discriminant")],
    ids=str,
)
def any_model(request):
    return fit(*request.param)


@pytest.fixture(scope="session")
def shades():
    """A model of dark and light images, and a function that draws more of the given kinds."""
    from torch import nn

    def images(light, seed):
        noise = np.random.default_rng(seed).integers(0, 120, (len(light), 8, 8, 3))
        return (noise + 120 * np.asarray(light)[:, None, None, None]).astype(np.uint8)

    light, backbone = np.arange(200) % 2, nn.Sequential(nn.AdaptiveAvgPool2d(2), nn.Flatten())
    model = CNNRBFClassifier(backbone=backbone, image_size=8, n_folds=2)
    return model.fit(images(light, 0), light).model_, images
