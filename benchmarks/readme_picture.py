"""Make docs/images/explanation.png: what `rbflow explain` draws for a held-out penguin.

The data is Palmer penguins (Horst, Hill and Gorman; CC0). Needs playwright and chromium.
"""

import argparse
import io
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image
from playwright.sync_api import sync_playwright
from sklearn.model_selection import train_test_split

from rbflow import RBFClassifier
from rbflow.data.tables.reading import read_labelled
from rbflow.views.report.render import write_page
from rbflow.views.report.views import Viewer


def explanation_page(data: Path, page: Path) -> None:
    table, target = read_labelled(data / "as-published" / "penguins.csv", "species")
    train, test = train_test_split(table, test_size=0.3, stratify=table[target], random_state=0)
    classifier = RBFClassifier(n_centers=12, drop=["year"])
    classifier.fit(train.drop(columns=target), train[target])
    chinstraps = test[test[target] == "Chinstrap"]
    ranked = classifier.model_.decide(chinstraps).sort_values("confidence").index
    row = ranked[len(ranked) // 2]
    cases = Viewer(classifier.model_).explain(test.loc[[row]], [f"row {row}"])
    write_page("explanations", page, title="penguins.csv", cases=cases, examples=True)


def screenshot(page: Path) -> Image.Image:
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        tab = browser.new_page(viewport={"width": 1040, "height": 400}, device_scale_factor=2)
        tab.goto(page.as_uri())
        tab.add_style_tag(
            content="main { padding: 24px 24px 12px } footer, details { display: none }"
        )
        return Image.open(io.BytesIO(tab.screenshot(full_page=True)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--out", type=Path, default=Path("docs/images/explanation.png"))
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        page = Path(scratch) / "explanation.html"
        explanation_page(arguments.data, page)
        picture = screenshot(page).convert("RGB")
    picture.quantize(256, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(
        arguments.out, optimize=True
    )


if __name__ == "__main__":
    main()
