"""The live page in a real browser, used as a person would: by its words, and by keyboard."""

import re
import shutil
from contextlib import ExitStack

import pandas as pd
import pytest

import rbflow
from rbflow.atomic import locked
from rbflow.cli.live.server import serving
from rbflow.cli.sources import Source

pytestmark = pytest.mark.filterwarnings("ignore::rbflow.RBFlowWarning")
expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=60_000)

MARKUP = "<img src=x onerror=alert(1)>"
TABS = "Try a case", "See the model", "Review labels", "Score a file"


@pytest.fixture
def start(browser):
    """A function that stops any server, starts one, and opens its page."""
    faults, page = [], browser.new_page()
    page.set_default_timeout(60_000)
    page.on("pageerror", faults.append)
    page.on("dialog", faults.append)
    page.on("console", lambda m: m.text.startswith("Failed to load") or faults.append(m.text))
    page.on("response", lambda r: r.status in (200, 400) or faults.append((r.url, r.status)))
    page.on("request", lambda r: r.url.startswith("http://127.0.0.1:") or faults.append(r.url))
    with ExitStack() as servers:

        def start(model, file=None, tab=None):
            page.goto("about:blank")
            servers.close()
            address, _ = servers.enter_context(serving(model, file and Source(file, model)))
            page.goto(address)
            expect(part(page, "Prediction")).to_be_visible()
            return go(page, tab) if tab else page

        yield start
        page.close()
    assert not faults


def go(page, tab):
    page.get_by_role("link", name=tab).click()
    return page


def part(page, name):
    return page.get_by_role("region", name=name, exact=True)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def field(page, name):
    return page.get_by_label(name, exact=True)


def stored(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def labels(folder):
    model = rbflow.load(folder).model_
    return dict(zip(model.examples.names, model.task.decode(model.examples.labels), strict=True))


def test_a_newcomer_finds_what_would_get_a_declined_applicant_approved(start, bank):
    page, model = start(bank / "lender", bank / "applicants.csv"), rbflow.load(bank / "lender")
    page.get_by_placeholder("An id or a prediction").fill("loan = declined")
    expect(page.locator(".match", has_text="approved")).to_have_count(0)
    name = page.locator(".match span").nth(2).inner_text()
    page.get_by_role("button", name=name).first.click()
    expect(part(page, "Prediction")).to_contain_text(f"For {name}, the model predicts that loan is")
    row = pd.read_csv(bank / "applicants.csv").query("`Applicant ID` == @name")
    chance = f"{model.predict_proba(row)[0, 1]:.0%}"
    expect(page.locator(".headline")).to_have_text(f"declined {chance} likely")

    for column in "debt", "job", "income":
        press(page, f"Lock {column}")
    press(page, "Find the smallest change")
    expect(part(page, "What would change the answer?")).to_contain_text("Every column is locked")
    press(page, "Lock income")
    press(page, "Find the smallest change")
    step = part(page, "What would change the answer?").get_by_role("listitem")
    expect(step).to_have_text(re.compile(rf"Change income from {row['income'].item()} to \d+$"))
    income = int(step.inner_text().split()[-1])
    assert model.predict_proba(row.assign(income=income))[0, 0] > 0.6

    press(page, "Try these values")
    expect(page.locator(".headline")).to_contain_text("approved")
    expect(field(page, "income")).to_have_value(str(income))
    expect(part(page, "Comparison")).to_contain_text(re.compile(rf"declined.*approved.*{income}"))


def test_the_answer_follows_the_keyboard_and_bad_input_loses_nothing(start, bank):
    page, table = start(bank / "lender", bank / "applicants.csv"), bank / "applicants.csv"
    page.get_by_placeholder("An id").press_sequentially("a-350")
    page.keyboard.press("Enter")
    expect(part(page, "Prediction")).to_contain_text("For A-350,")
    page.get_by_role("slider", name="income").press("End")
    highest = pd.read_csv(table)["income"][:200].max()
    expect(part(page, "Why")).to_contain_text(f"income is {highest}")
    expect(page.locator(".headline")).to_contain_text("approved")
    expect(
        part(page, "The real rows that the model finds most similar").locator("tbody .tag")
    ).to_have_count(5)

    field(page, "debt").fill("lots")
    expect(field(page, "debt")).to_have_accessible_description(re.compile("“lots” cannot be used"))
    page.reload()
    expect(field(page, "debt")).to_have_value("lots")
    expect(field(page, "debt")).to_have_attribute("aria-invalid", "true")
    expect(field(page, "income")).to_have_value(str(highest))
    field(page, "debt").fill("1.500")
    expect(field(page, "debt")).to_have_accessible_description(re.compile(r"read as 1\.5\."))
    expect(part(page, "Why")).to_contain_text("debt is 1.5")
    field(page, "debt").fill("5000")
    expect(field(page, "debt")).to_have_accessible_description("Training had only 40 to 59.")
    expect(part(page, "Prediction")).to_contain_text("unlike the training data")


def test_five_wrong_labels_of_a_table_are_corrected_and_taken_back(start, bank, tmp_path):
    folder, file = shutil.copytree(bank / "lender", tmp_path / "m"), bank / "applicants.csv"
    page, planted = (
        start(folder, file, "Review labels"),
        set(pd.read_csv(bank / "wrong.csv").iloc[:, 0]),
    )
    suspects = part(page, "Suspects").get_by_role("listitem")
    expect(suspects).to_have_count(100)
    assert {suspects.nth(at).inner_text().split()[0] for at in range(5)} == planted
    evidence = part(page, "Is this label right?")
    expect(evidence).to_contain_text("Most similar with “approved”")
    expect(evidence).to_contain_text("Most similar with “declined”")
    page.keyboard.type("cccruccrk")  # Faster than the server answers.
    marks = ["corrected to"] * 5 + ["to be removed", "kept"]
    expect(suspects.locator(".badge")).to_contain_text(marks)
    removed = int(suspects.nth(5).inner_text().split()[0].removeprefix("A-")) - 100

    start(folder, file, "Review labels")
    expect(suspects.locator(".badge")).to_contain_text(marks)
    assert stored(folder) == stored(bank / "lender")
    with locked(folder):  # As by another edit, for which this one waits.
        press(page, "Apply and refit")
        expect(page.get_by_role("progressbar")).to_be_visible()
    expect(page.get_by_text("You corrected 5 labels and removed 1 example")).to_be_visible()
    table = pd.read_csv(file)[:200].drop(removed)
    right = (table["income"] > table["debt"]).map({True: "approved", False: "declined"})
    assert labels(folder) == right.to_dict()
    *_, before, after = (
        page.get_by_role("row", name="On training rows").locator("td").all_inner_texts()
    )
    assert float(before.split("%")[0]) <= 97.5 < float(after.split("%")[0])
    expect(page.get_by_role("row", name="applicants.csv that the model was not")).to_be_visible()
    expect(page.get_by_role("button", name="Apply and refit")).to_be_disabled()
    press(page, "Undo")
    expect(evidence).to_contain_text("There is nothing to undo")
    field(page, "Find an example").fill("a-350")
    expect(evidence).to_contain_text("No row here matches")
    field(page, "Find an example").fill("a-299")
    expect(evidence.locator(".name")).to_have_text("A-299")

    start(folder, file, "Review labels")
    press(page, "Bring back the earlier model")
    expect(page.get_by_text("5 labels to correct and 1 row to remove")).to_be_visible()
    assert stored(folder) == stored(bank / "lender")


def test_five_wrong_labels_of_images_are_corrected_and_images_are_tried(start, squares, tmp_path):
    page = start(folder := shutil.copytree(squares / "model", tmp_path / "m"), tab="Review labels")
    review = part(page, "Is this label right?")
    for done in range(5):
        expect(part(page, "Suspects")).to_contain_text(f"{done} decided")
        expect(review.locator(".name")).to_contain_text("/wrong")
        expect(review.locator("img")).to_have_count(7)
        press(page, "Correct to")
    expect(review).to_contain_text("the model agrees")
    press(page, "Apply and refit")
    expect(page.get_by_text("You corrected 5 labels")).to_be_visible()
    for path, label in labels(folder).items():
        assert label == ("red", "green")[int(re.search(r"(\d+)\.png", path)[1]) % 2]

    go(page, "Try a case")
    field(page, "image").set_input_files(folder / "model.json")
    expect(part(page, "The case")).to_contain_text("model.json cannot be read as an image")
    field(page, "image").set_input_files(red := squares / "images/red/6.png")
    expect(part(page, "Prediction")).to_contain_text(re.compile("For your image, .* “red”"))
    expect(part(page, "Why").locator("img")).to_have_count(2)
    expect(
        part(page, "The real images that the model finds most similar").locator(".tag")
    ).to_have_text(["red"] * 5)
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")

    go(page, "Score a file")
    files = [red, squares / "images/green/7.png", folder / "model.json"]
    field(page, "Files to score").set_input_files(files)
    expect(part(page, "Warnings")).to_contain_text("model.json cannot be read as an image")
    rows = part(page, "The first predictions").locator("tbody tr")
    expect(rows).to_contain_text(["6.pngred", "7.pnggreen"])


def test_the_map_shows_a_prototypes_rows_and_the_threshold_its_cost(start, bank):
    page, model = start(bank / "lender", tab="See the model"), rbflow.load(bank / "lender")
    expect(page.locator(".ring")).to_have_count(len(model.prototypes()))
    expect(page.locator(".map .case")).to_be_visible()
    rings = page.evaluate("fetch('api/map').then(answer => answer.json())")["prototypes"]
    for ring, one in zip(rings, model.prototypes(), strict=True):
        assert one.outcomes[ring["tag"]["text"]] == max(one.outcomes.values())
    last = page.locator(".ring").last  # The smallest is drawn on top.
    last.click()
    chosen = model.prototypes()[int(field(page, "Choose a prototype").input_value())]
    assert chosen.support == min(one.support for one in model.prototypes())
    expect(part(page, "Prototype")).to_contain_text(f"nearest prototype to {chosen.summary}.")
    page.get_by_label("Color by").select_option("mistakes")
    expect(part(page, "Map")).to_contain_text("wrong when left out of training")

    page.get_by_label("Looking for").select_option("declined")
    declined = (pd.read_csv(bank / "applicants.csv")["loan"][:200] == "declined").sum()
    page.get_by_role("slider", name="Answer “declined”").press("End")
    field(page, "Missed: cost of each").fill("3")
    cost = page.get_by_role("group", name="Total cost").locator("strong")
    expect(cost).to_have_text(str(3 * declined))
    page.get_by_role("button", name="Go to the cheapest").click()
    assert 5 <= int(cost.inner_text()) <= 15  # Only the planted labels are mistakes.

    example = part(page, "Prototype").get_by_role("button").first
    name = example.inner_text()
    example.click()
    expect(part(page, "Prediction")).to_contain_text(f"For {name},")


def test_a_workbook_is_scored_with_its_warnings_drift_and_reasons(start, bank, tmp_path):
    page, model = start(bank / "lender", tab="Score a file"), rbflow.load(bank / "lender")
    new = pd.read_csv(bank / "applicants.csv")[200:].reset_index(drop=True)
    new["debt"] += 15
    new.loc[:4, "job"] = "astronaut"
    new.drop(columns="debt").to_csv(tmp_path / "short.csv", index=False)
    field(page, "Files to score").set_input_files(tmp_path / "short.csv")
    expect(part(page, "Score a file")).to_contain_text(re.compile(r"short\.csv.*'debt'"))

    new.to_excel(tmp_path / "new.xlsx", index=False)
    field(page, "Files to score").set_input_files(tmp_path / "new.xlsx")
    expect(part(page, "Warnings")).to_contain_text("astronaut")
    expect(part(page, "Is it like the training data?")).to_contain_text("debt: Higher")
    rows = part(page, "The first predictions").locator("tbody tr")
    expect(rows).to_contain_text([f"income is {income}" for income in new["income"][:5]])
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the predictions").click()
    assert download.value.suggested_filename == "new-predictions.csv"
    found = pd.read_csv(download.value.path())
    assert found["Applicant ID"].tolist() == new["Applicant ID"].tolist()
    assert found["label"].tolist() == model.predict(new).tolist()
    reasons = model.reasons(new)["reason_1"]
    assert found["reason_1"].fillna("").tolist() == reasons.fillna("").tolist()


def test_a_number_is_tried_and_corrected_on_a_dark_phone(start, bank, tmp_path):
    folder = shutil.copytree(bank / "limits", tmp_path / "m")
    page, row = start(folder, bank / "applicants.csv"), pd.read_csv(bank / "applicants.csv")[:1]
    page.set_viewport_size({"width": 360, "height": 700})
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(17, 21, 27)")
    expect(part(page, "Prediction")).to_contain_text(f"For {MARKUP}, the model predicts")
    shown = re.findall(r"[\d,.]+", page.locator(".headline").inner_text())
    expected = [*(model := rbflow.load(folder)).predict(row), *model.predict_interval(row)[0]]
    assert [float(text.replace(",", "")) for text in shown] == pytest.approx(expected, abs=0.5)
    expect(part(page, "Prediction")).to_contain_text("The range spans")
    press(page, "Find the smallest change")
    expect(part(page, "What would change the answer?")).to_contain_text("Give a number")

    for tab, ready in zip(
        TABS, ("Why", "Too high", "The most similar rows", "browse"), strict=True
    ):
        expect(go(page, tab).get_by_text(ready, exact=True)).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert not page.locator("img[src=x]").count()

    expect(go(page, "Review labels").locator(".review .name")).to_have_text("A-107")
    field(page, "The right label").fill("much")
    page.keyboard.press("Enter")
    expect(part(page, "Is this label right?")).to_contain_text("Give a number")
    expect(field(page, "The right label")).to_have_value("much")
    field(page, "The right label").fill("-0.16m")
    page.keyboard.press("Enter")
    expect(part(page, "Is this label right?")).to_contain_text("A-107: -160,000 is outside")
    press(page, "Undo")
    expect(part(page, "Is this label right?")).to_contain_text("on A-107, was taken back")
    field(page, "The right label").fill("0.432k")
    page.keyboard.press("Enter")
    press(page, "Apply and refit")
    expect(page.get_by_text("You corrected 1 label")).to_be_visible()
    assert labels(folder)[7] == 432


def test_a_read_only_model_and_one_without_examples_say_what_is_off(start, bank, tmp_path):
    rbflow.load(bank / "lender").save(bare := tmp_path / "bare", examples=False)
    page = start(bare)
    expect(part(page, "Prediction")).to_contain_text("For a new case,")
    expect(part(page, "The real rows that the model finds most similar")).to_contain_text(
        "without its training"
    )
    expect(go(page, "See the model").get_by_role("group", name="False alarms")).to_be_visible()
    expect(page.locator(".ring")).to_have_count(6)
    expect(part(go(page, "Review labels"), "Review labels")).to_contain_text("is off")

    folder = shutil.copytree(bank / "lender", tmp_path / "m")
    (folder / "model.json").chmod(0o444)
    press(start(folder, tab="Review labels"), "Remove")
    expect(part(page, "Apply your decisions")).to_contain_text(re.compile("1 row to .*read-only"))
    expect(page.get_by_role("button", name="Apply and refit")).to_be_disabled()
