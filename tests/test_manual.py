import inspect
import re
import runpy
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from numpydoc.docscrape import NumpyDocString

import rbflow

ROOT = Path(__file__).parents[1]
API = runpy.run_path(ROOT / "docs" / "make_api.py")
PAGES = {page: page.read_text("utf-8") for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]}


def examples(page):
    return re.findall(r"(?ms)^```python\n(.*?)^```", PAGES[page])


@pytest.mark.parametrize("page", sorted(filter(examples, PAGES)), ids=lambda page: page.name)
def test_a_pages_examples_run_in_order(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(compile("\n".join(examples(page)), page.name, "exec"), {})


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page]):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8").lower())
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_the_notebook_trains_three_networks_that_learn(tmp_path):
    notebook = nbformat.read(ROOT / "docs" / "reference" / "textbook.ipynb", as_version=4)
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    accuracies = re.findall(r"test accuracy ([\d.]+)%", nbformat.writes(notebook))
    assert len(accuracies) == 3 and min(map(float, accuracies)) > 80


def test_the_api_page_is_that_of_the_docstrings():
    assert PAGES[ROOT / "docs" / "reference" / "api.md"] == API["page"](), (
        "Run: python docs/make_api.py"
    )


@pytest.mark.parametrize(
    "name", sorted(API["entries"]().keys() - {"rbflow.RBFlowError", "rbflow.RBFlowWarning"})
)
def test_a_docstring_describes_every_parameter_in_order(name):
    item = API["entries"]()[name]
    doc = NumpyDocString(inspect.getdoc(item))
    described = [row.name.lstrip("*") for row in doc["Parameters"] or doc["Attributes"] if row.desc]
    assert described == [name for name in inspect.signature(item).parameters if name != "self"]


def test_the_api_page_has_every_public_name_and_method():
    listed = API["entries"]()
    for name in rbflow.__all__:
        assert f"rbflow.{name}" in listed
        for method, function in inspect.getmembers(getattr(rbflow, name), inspect.isfunction):
            if function.__module__.startswith("rbflow") and not method.startswith("_"):
                assert function in listed.values(), method
