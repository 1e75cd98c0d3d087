import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from rbflow import CNNRBFClassifier, RBFClassifier
from rbflow.views.report.page import write_report

LABELS = ['<img src=x onerror="alert(1)">', "$5-$10 & {{ 7*7 }}", "_猫</title>"]
TEXTS = """[...document.querySelectorAll('main *:not(title)')]
    .filter(one => [...one.childNodes].some(node => node.nodeType == 3 && node.data.trim()))"""


@pytest.fixture(scope="module")
def table(results_of):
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


def test_the_page_leads_with_the_verdict_and_every_link_finds_its_section(report, show):
    page = show(report)

    sections = page.locator("section").evaluate_all("all => all.map(one => one.id)")
    links = page.locator("nav a").evaluate_all("all => all.map(one => one.hash.slice(1))")
    assert " ".join(sections[:11]) == (
        "verdict drivers confusion decisions probabilities sets groups prototypes typical map "
        "mistakes"
    )
    assert links == sections
    assert "By accuracy, the RBF network beats the SVM." in page.inner_text("#comparison")
    assert "a sample of 77 rows" in page.inner_text("#verdict")
    assert "SVM is a support vector machine" in page.inner_text("#verdict")
    assert "85.0% ± 5.0" in page.inner_text("#comparison")
    assert re.search(r"same\s+constant", page.inner_text("#columns"))


def test_users_text_stays_text_even_on_a_phone(report, show):
    page = show(report, width=380)

    text = page.inner_text("main")
    assert page.locator("script:not(#links), u, img[src=x]").count() == 0
    for shown in (*LABELS, "<u>size", "<script>alert(1)</script>", "<i>A leak.", "<b>data"):
        assert shown in text


def test_on_a_phone_no_text_is_tiny_and_the_labels_of_wide_tables_stay_in_view(report, show):
    page = show(report, width=390)

    sizes = page.evaluate(
        TEXTS
        + """.map(one => {
          const {a, b} = one.getScreenCTM?.() ?? {a: 1, b: 0};
          return parseFloat(getComputedStyle(one).fontSize) * Math.hypot(a, b);
        })"""
    )
    hidden = page.evaluate(
        """[...document.querySelectorAll('.card, .scrolls')]
        .filter(card => card.scrollWidth > card.clientWidth + 5).map(card => {
          card.scrollLeft = 1e4;
          const first = card.querySelector('tbody tr > :first-child, .names');
          const label = first.getBoundingClientRect();
          return label.left < card.getBoundingClientRect().left || label.width > 200;
        })"""
    )
    assert page.locator(".axes .x").count() > 20
    assert page.locator("main img:not([alt=''])").count() == 0  # No text hides in a picture.
    assert min(sizes) >= 9
    page.locator("#map").scroll_into_view_if_needed()
    assert 800 < page.locator("nav").bounding_box()["y"] < 900
    assert len(hidden) >= 2 and not any(hidden)


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_all_text_stands_out_from_its_background(report, show, scheme):
    page = show(report)
    page.emulate_media(color_scheme=scheme)

    colors = page.evaluate(
        TEXTS
        + """.filter(one => !one.matches('.count')).map(one => {
          const style = getComputedStyle(one), ink = one.matches('text') ? style.fill : style.color;
          while (getComputedStyle(one).backgroundColor.startsWith('rgba')) one = one.parentElement;
          return [ink, getComputedStyle(one).backgroundColor];
        })"""
    )
    pairs = np.array([list(map(luminance, pair)) for pair in set(map(tuple, colors))])
    assert ((pairs.max(1) + 0.05) / (pairs.min(1) + 0.05)).min() >= 4.5
    assert ((pairs[:, 1] < 0.1) == (scheme == "dark")).all()


def luminance(color):
    """As WCAG defines it."""
    rgb = np.array(re.findall(r"\d+", color)[:3], float) / 255
    linear = np.where(rgb <= 0.04045, rgb / 12.92, ((rgb + 0.055) / 1.055) ** 2.4)
    return linear @ [0.2126, 0.7152, 0.0722]


def test_a_print_is_dark_on_white_with_nothing_folded_or_cut_off(report, show):
    page = show(report, width=718, details=False)  # A4, within its margins.
    assert not page.locator("details .shares").first.is_visible()

    page.emulate_media(media="print", color_scheme="dark")

    assert page.evaluate(
        f"{TEXTS}.every(one => one.checkVisibility() || one.closest('nav, summary'))"
    )
    assert luminance(page.evaluate("getComputedStyle(document.body).color")) < 0.1
    filed = "verdict data columns comparison probabilities groups limits prototypes"
    tops = [page.locator(f"#{name}").bounding_box()["y"] for name in filed.split()]
    assert tops == sorted(tops)
    cards = "[...document.querySelectorAll('.card, .scrolls')]"
    assert page.evaluate(f"{cards}.every(card => card.scrollWidth <= card.clientWidth + 1)")


def test_the_links_work_in_a_frame_like_mlflows(report, browser):
    page = browser.new_page()
    frame = "<iframe sandbox='allow-scripts' width=900 height=400></iframe>"
    page.route("**/*", lambda route: route.fulfill(body=frame, content_type="text/html"))
    page.goto("http://localhost/")  # Answered by the line above: a blob needs a web origin.
    page.evaluate(
        "html => document.querySelector('iframe').src = "
        "URL.createObjectURL(new Blob([html], {type: 'text/html'}))",
        report.read_text("utf-8"),
    )
    inner = page.frame_locator("iframe")

    for name in "comparison", "prototypes":
        inner.locator(f"nav a[href='#{name}']").click()
        top = inner.locator(f"#{name}").evaluate("one => one.getBoundingClientRect().top")
        assert abs(top) < 2
    page.close()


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


def test_one_feature_no_baselines_no_descent_and_no_mistakes_still_make_a_page(
    results_of, tmp_path
):
    x, y = np.r_[0:10, 50:60][:, None], [0] * 10 + [1] * 10
    classifier = RBFClassifier(2, refine=False, n_folds=2).fit(x, y)

    page = write_report(results_of(classifier, x[8:12], y[8:12], range(4), ()), tmp_path)

    text = page.read_text("utf-8")
    assert "right on 100.0% of 4 test examples" in text
    assert "not trained by gradient descent" in text
    assert "got every test row right" in text


def test_a_hundred_classes_of_images_stay_small_and_legible(results_of, tmp_path, show):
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
