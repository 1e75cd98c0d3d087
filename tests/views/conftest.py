import shutil

import numpy as np
import pandas as pd
import pytest

from rbflow import RBFClassifier, RBFRegressor
from rbflow.comparison.scores import evaluate, mcnemar
from rbflow.views.report.results import Results


def _results_of(classifier, inputs, labels, names, baselines=("svm",)):
    model = classifier.model_
    classes = list(dict.fromkeys([*model.classes.tolist(), *labels]))
    y, features = np.array([classes.index(one) for one in labels]), model.encoder.transform(inputs)
    p = model.probabilities(features)
    answers = {"rbf": p} | {name: np.roll(p, 1, axis=0) for name in baselines}
    predictions = {name: model.choose(np.log(q.clip(1e-300))) for name, q in answers.items()}
    metrics = {name: evaluate(y, q, classes, predictions[name]) for name, q in answers.items()}
    for name in baselines:
        metrics[name]["rbf_lead"] = metrics["rbf"]["accuracy"] - metrics[name]["accuracy"]
        metrics[name]["p_value"] = mcnemar(y, predictions["rbf"], predictions[name])
    columns = model.encoder.summary() if model.encoder.groups else []
    return Results(
        model,
        metrics,
        features,
        y,
        list(map(str, classes)),
        names,
        predictions,
        "<b>data",
        columns,
        rows=inputs if isinstance(inputs, pd.DataFrame) else None,
    )


@pytest.fixture(scope="session")
def results_of():
    return _results_of


@pytest.fixture(scope="session")
def loans():
    """Risk rises with debt and with a casual job. In the north, most labels are random."""
    rng, n = np.random.default_rng(0), 1400
    debt, job = rng.normal(50, 10, n).round(2), rng.choice(["fixed", "$casual$"], n)
    region = rng.choice(["north", "south", "east"], n)
    risk = (debt + 8 * (job != "fixed") + rng.normal(0, 3, n)).round(1)
    bad = np.where((region == "north") & (rng.random(n) < 0.6), rng.random(n) < 0.3, risk > 60)
    table = pd.DataFrame({"debt": debt, "job": job, "noise": rng.integers(0, 90, n)})
    return table.assign(region=region, risk=risk, Defaulted=bad.astype(int))


@pytest.fixture(scope="session")
def lender(loans):
    model = RBFClassifier(12, recipe="exemplar", epochs=10, n_folds=2)
    return model.fit(loans.iloc[:700, :3], loans["Defaulted"][:700])


@pytest.fixture(scope="session")
def assessor(loans):
    model = RBFRegressor(12, recipe="exemplar", epochs=10, n_folds=2)
    return model.fit(loans.iloc[:700, :3], loans["risk"][:700])


@pytest.fixture(scope="session")
def lending(lender, loans):
    test = loans[700:]
    return _results_of(lender, test, test["Defaulted"].tolist(), test.index)


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    chromium = shutil.which("chromium") or pytest.skip("No chromium on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@pytest.fixture
def show(browser):
    """A function that opens a page offline, and checks what must hold for every page."""
    context = browser.new_context(offline=True)

    def show(file, width=1200, details=True):
        page, events = context.new_page(), []
        page.set_viewport_size({"width": width, "height": 900})
        page.on("request", lambda request: events.append(request.url))
        page.on("console", lambda message: events.append(message.text))
        page.goto(file.as_uri())
        if details:
            page.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
        assert [event for event in events if not event.startswith("data:")] == [file.as_uri()]
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        return page

    yield show
    context.close()
