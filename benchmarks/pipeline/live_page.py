"""How soon the live page follows a change, and its picture. Both need playwright and chromium."""

import io
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from benchmarks.pages import Table
from benchmarks.run import Run
from rbflow import RBFClassifier, RBFRegressor
from rbflow.cli.live.server import serving
from rbflow.cli.sources import Source
from rbflow.data.tables import read_labelled

TABLES = {
    "credit_data": ("mixed/credit_data.csv", "Status", RBFClassifier),
    "ames": ("mixed/ames.csv", "Sale_Price", RBFRegressor),
    "diamonds": ("mixed/diamonds.csv", "price", RBFRegressor),
    "clothing_reviews": ("raw/clothing_reviews.csv", "Recommended IND", RBFClassifier),
}
MOVES = 60

# From the slider's event to the frames that show the new prediction, and then its reasons.
_MOVE = """(share) => {
    const slider = document.querySelector("#tab-case input[type=range]"), start = performance.now();
    const drawn = (selector) => new Promise((resolve) => {
        const done = () => setTimeout(() => resolve(performance.now() - start));
        new MutationObserver(() => requestAnimationFrame(done))
            .observe(document.querySelector(selector), {childList: true});
    });
    const times = Promise.all([drawn(".headline"), drawn("#tab-case .sentence")]);
    slider.value = Math.round(share * slider.max);
    slider.dispatchEvent(new Event("input"));
    return times;
}"""


def app(run: Run) -> Table:
    found = []
    for name in run.chosen(TABLES):
        file, target, estimator = TABLES[name]
        table, _ = read_labelled(run.file(file), target)
        if not (folder := run.own_cache / f"app.{name}").exists():
            estimator().fit(table.drop(columns=target), table[target]).save(folder)
        with _opened(folder, run.file(file)) as page:
            times = [page.evaluate(_MOVE, at) for at in np.random.default_rng(0).random(MOVES)]
        row = {"table": name, "rows": f"{len(table):,}", "columns": table.shape[1] - 1}
        for part, own in zip(("prediction", "reasons"), np.transpose(times), strict=True):
            row[f"{part}, ms"] = "{:.0f} ({:.0f})".format(*np.quantile(own, [0.5, 0.95]))
        found.append(row)
    return found


def screenshot(run: Run) -> dict:
    """Of made-up loan applications, with a declined one that the model was not trained on."""
    table = _applications(1500)
    train, new = table[:1200], table[1200:].query("Decision == 'declined'")
    model = RBFClassifier().fit(train.drop(columns="Decision"), train["Decision"])
    declined = model.predict_proba(new)[:, list(model.classes_).index("declined")]
    name = new["Application ID"].iloc[np.abs(declined - 0.85).argmin()]
    with TemporaryDirectory() as scratch:
        model.save(folder := Path(scratch, "loans", "models", "rbf"))
        table.to_csv(file := Path(scratch, "applications.csv"), index=False)
        with _opened(folder, file, 1.5) as page:
            page.get_by_placeholder("An id").fill(name)
            page.keyboard.press("Enter")
            page.get_by_text(f"For {name},").wait_for()
            for column in "Age", "Missed payments", "Years in job":
                page.get_by_role("button", name=f"Lock {column}").click()
            page.get_by_role("button", name="Find the smallest change").click()
            page.get_by_role("button", name="Try these values").wait_for()
            picture = Image.open(io.BytesIO(page.screenshot(full_page=True))).convert("RGB")
    picture = picture.quantize(256, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE)
    picture.save(run.picture("guide/app.png"), optimize=True)
    return {}


def _applications(count: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    age = rng.integers(21, 66, count)
    table = pd.DataFrame(
        {
            "Application ID": [f"L-{4000 + row}" for row in range(count)],
            "Income": rng.lognormal(10.8, 0.35, count).round(-2),
            "Loan amount": rng.lognormal(9.6, 0.45, count).round(-2),
            "Years in job": (rng.beta(1.2, 3, count) * (age - 19)).round(),
            "Missed payments": rng.poisson(0.6, count),
            "Home": rng.choice(["owns", "rents", "with family"], count, p=[0.4, 0.45, 0.15]),
            "Age": age,
        }
    )
    risk = 4 * np.log(table["Loan amount"] / table["Income"]) + 1.2 * table["Missed payments"]
    risk += 5 - 0.7 * np.sqrt(table["Years in job"]) - 1.2 * (table["Home"] == "owns")
    return table.assign(Decision=np.where(risk > rng.logistic(size=count), "declined", "approved"))


@contextmanager
def _opened(model: Path, file: Path, scale: float = 1) -> Iterator[Any]:
    from playwright.sync_api import sync_playwright

    with serving(model, Source(file, model)) as (address, _), sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1280, "height": 800}, device_scale_factor=scale)
        page.goto(address)
        page.locator("#tab-case .sentence").wait_for()
        yield page
