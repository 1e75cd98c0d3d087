"""The README's picture: what `rbflow explain` draws for a held-out penguin.

The data is Palmer penguins (Horst, Hill and Gorman; CC0). It needs playwright and chromium.
"""

import io
import shutil
from pathlib import Path
from subprocess import check_call
from tempfile import TemporaryDirectory

from PIL import Image
from sklearn.model_selection import train_test_split

from benchmarks.run import Run
from rbflow import RBFClassifier
from rbflow.data.tables import read_labelled


def explanation(run: Run) -> dict:
    file = run.file("as-published/penguins.csv")
    table, target = read_labelled(file, "species")
    train, test = train_test_split(table, test_size=0.3, stratify=table[target], random_state=0)
    model = RBFClassifier(n_centers=12, drop=["year"])
    model.fit(train.drop(columns=target), train[target])
    chinstraps = test[test[target] == "Chinstrap"].drop(columns=target)
    ranked = model.decide(chinstraps).sort_values("confidence").index
    with TemporaryDirectory() as scratch:
        model.save(folder := Path(scratch, "model"))
        page, row = Path(scratch, "explanation.html"), str(ranked[len(ranked) // 2])
        check_call(["rbflow", "explain", folder, file, "--row", row, "--out", page])
        picture = _screenshot(page).convert("RGB")
    picture = picture.quantize(256, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE)
    picture.save(run.picture("guide/explanation.png"), optimize=True)
    return {}


def _screenshot(page: Path) -> Image.Image:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        tab = browser.new_page(viewport={"width": 1040, "height": 400}, device_scale_factor=2)
        tab.goto(page.as_uri())
        tab.add_style_tag(
            content="main { padding: 24px 24px 12px } footer, details { display: none }"
        )
        return Image.open(io.BytesIO(tab.screenshot(full_page=True)))
