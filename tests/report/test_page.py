import re
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from rbflow import CNNRBFClassifier, RBFClassifier
from rbflow.comparison.scores import evaluate, mcnemar
from rbflow.report.page import write_report
from rbflow.report.results import Results

LABELS = ['<img src=x onerror="alert(1)">', "$5-$10 & {{ 7*7 }}", "_猫</title>"]


def results_of(classifier, inputs, labels, names, baselines=("svm",)):
    model = classifier.model_
    classes = list(dict.fromkeys([*model.classes.tolist(), *labels]))
    y, features = np.array([classes.index(one) for one in labels]), model.encoder.transform(inputs)
    p = model.probabilities(features)
    answers = {"rbf": p} | {name: np.roll(p, 1, axis=0) for name in baselines}
    predictions = {name: q.argmax(1) for name, q in answers.items()}
    metrics = {name: evaluate(y, q, classes) for name, q in answers.items()}
    for name in baselines:
        metrics[name]["rbf_lead"] = metrics["rbf"]["accuracy"] - metrics[name]["accuracy"]
        metrics[name]["p_value"] = mcnemar(y, predictions["rbf"], predictions[name])
    columns = model.encoder.summary() if model.encoder.groups else []
    return Results(
        model, metrics, features, y, list(map(str, classes)), names, predictions, "<b>data", columns
    )


@pytest.fixture(scope="module")
def table():
    """Row 9000 is mislabelled, and the last row is of a class that training never saw."""
    rng, y = np.random.default_rng(0), np.arange(240) % 3
    rows = pd.DataFrame(
        {
            "<u>size": (rng.normal(size=240) + 3 * y).round(3),
            "name": rng.choice(["<script>alert(1)</script>", "plain"], 240),
            "same": 1,
        }
    )
    labels = np.array(LABELS)[y]
    rows.loc[180, "<u>size"], labels[180], labels[239] = 0.012, LABELS[2], "never trained on"
    classifier = RBFClassifier(6, refine=True, epochs=4, n_folds=2).fit(rows[:180], labels[:180])
    found = results_of(classifier, rows[180:], labels[180:].tolist(), np.arange(9000, 9060))
    found.metrics["svm"] |= {"training_rows": 77, "choice": {"C": 10}, "size_bytes": 2500}
    folds = {"rbf": [0.9, 0.8], "svm": [0.5, 0.7]}
    return replace(found, notes=["<i>A leak."], cross_validation=folds)


@pytest.fixture(scope="module")
def report(table, tmp_path_factory):
    return write_report(table, tmp_path_factory.mktemp("report"))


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

    def show(file, width=1200):
        page, events = context.new_page(), []
        page.set_viewport_size({"width": width, "height": 900})
        page.on("request", lambda request: events.append(request.url))
        page.on("console", lambda message: events.append(message.text))
        page.goto(file.as_uri())
        page.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
        assert [event for event in events if not event.startswith("data:")] == [file.as_uri()]
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        return page

    yield show
    context.close()


def test_the_page_leads_with_the_verdict_and_every_link_finds_its_section(report, show):
    page = show(report)

    sections = page.locator("section").evaluate_all("all => all.map(one => one.id)")
    links = page.locator("nav a").evaluate_all("all => all.map(one => one.hash.slice(1))")
    assert " ".join(sections[:11]) == (
        "verdict drivers confusion decisions probabilities sets groups prototypes typical map "
        "mistakes"
    )
    assert links == sections[1:]
    assert "The RBF network beats the SVM." in page.inner_text("#comparison")
    assert "a sample of 77 rows" in page.inner_text("#verdict")
    assert "85.0% ± 5.0" in page.inner_text("#comparison")
    assert re.search(r"same\s+constant", page.inner_text("#columns"))


def test_users_text_stays_text_even_on_a_phone(report, show):
    page = show(report, width=380)

    text = page.inner_text("main")
    assert page.locator("script:not(#links), u, img[src=x]").count() == 0
    for shown in (*LABELS, "<u>size", "<script>alert(1)</script>", "<i>A leak.", "<b>data"):
        assert shown in text


def test_the_surest_mistake_comes_first_with_shares_that_add_up(table, report, show):
    case = show(report).locator("#mistakes .case").first

    *shares, lead = map(float, case.locator(".shares td:last-child").all_inner_texts())
    p = table.model.probabilities(table.features)
    wrong = np.flatnonzero(p.argmax(1) != table.y)
    worst = wrong[p[wrong].max(1).argmax()]
    second, first = np.sort(p[worst])[-2:]
    assert f"row {9000 + worst}" in case.inner_text()
    assert sum(shares) == pytest.approx(lead, abs=0.03)
    assert lead == pytest.approx(np.log(first / second), abs=0.006)


def test_the_plots_are_also_files(report):
    figures = {file.stem: Image.open(file).format for file in report.parent.glob("figures/*")}

    names = ["comparison", "loss", "regions", "confusion_rbf", "confusion_svm"]
    assert figures == dict.fromkeys(names, "PNG")


def test_examples_can_be_left_out_by_the_report_or_by_the_model(table, report, tmp_path):
    assert "0.012" in report.read_text("utf-8")

    for change in ({"include_examples": False}, {"model": table.model.without_examples()}):
        text = write_report(replace(table, **change), tmp_path).read_text("utf-8")
        assert not re.search(r"row \d|>0\.012<", text)
        assert 'id="prototypes"' in text


def test_one_feature_no_baselines_no_descent_and_no_mistakes_still_make_a_page(tmp_path):
    x, y = np.r_[0:10, 50:60][:, None], [0] * 10 + [1] * 10
    classifier = RBFClassifier(2, refine=False, n_folds=2).fit(x, y)

    page = write_report(results_of(classifier, x[8:12], y[8:12], range(4), ()), tmp_path)

    text = page.read_text("utf-8")
    assert "right on 100.0% of 4 test examples" in text
    assert "not trained by gradient descent" in text
    assert "got every test row right" in text


def test_a_hundred_classes_of_images_stay_small_and_legible(tmp_path, show):
    rng, paths = np.random.default_rng(0), []
    for number in range(700):  # Noise, which makes the largest thumbnails.
        paths.append(tmp_path / f"class {number % 100}" / f"a&amp;'{number}.bmp")
        paths[-1].parent.mkdir(exist_ok=True)
        Image.fromarray(rng.integers(0, 256, (96, 96, 3), "uint8")).save(paths[-1])
    labels = [path.parent.name for path in paths]
    classifier = CNNRBFClassifier(
        "small", 300, image_size=16, fine_tune=False, refine=False, n_folds=2
    )
    classifier.fit(paths[:600], labels[:600])
    names = [str(path) for path in paths[600:]]

    file = write_report(results_of(classifier, names, labels[600:], names, ()), tmp_path / "report")

    page = show(file)
    assert file.stat().st_size < 15e6
    assert str(tmp_path) not in file.read_text("utf-8")
    assert page.locator("#typical img").count() == 600
    assert page.locator("#mistakes img[alt='heat map']").count() == 6
    assert "a&amp;'" in page.inner_text("#mistakes")
    assert page.locator(".matrix text", has_text="class 99").first.bounding_box()["height"] >= 8
