import subprocess
import sys

import pandas as pd
import pytest

from rbflow.errors import RBFlowError


@pytest.mark.parametrize("source", ["builtin:iris", "builtin:digits"])
def test_the_same_data_gives_the_same_bytes(new_project, source):
    project = new_project(source)
    assert project.run("fetch").files("data") == project.run("fetch").files("data")


def test_an_edited_cell_changes_the_hash(table_project, customers):
    project = table_project(customers).run("fetch")
    before = project.workspace.sources["source"]["sha256"]
    customers.loc[3, "spend"] += 1
    customers.to_csv(project.params.data.source, index=False)
    assert project.run("fetch").workspace.sources["source"]["sha256"] != before


def test_a_replaced_image_changes_the_hash(image_project, tmp_path):
    before = image_project.run("fetch").workspace.sources["source"]["sha256"]
    (tmp_path / "images/röt/0.png").write_bytes((tmp_path / "images/röt/1.png").read_bytes())
    assert image_project.run("fetch").workspace.sources["source"]["sha256"] != before


def test_a_table_of_image_paths_is_a_set_of_images(image_project, tmp_path):
    files = sorted(tmp_path.glob("images/*/*.png"))
    listing = {"file": [file.relative_to(tmp_path) for file in files]}
    table = pd.DataFrame(listing | {"color": [file.parent.name for file in files]})
    table.to_csv(tmp_path / "list.csv", index=False)
    data = image_project.set(data={"source": "../list.csv"}).run("fetch", "prepare").data
    assert (data.kind, data.labels) == ("image", ["blue sky", "röt"])


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"data": {"source": "sales.csv"}}, r"no file or folder .*sales\.csv.*data\.source"),
        ({"data": {"source": "builtin:irs"}}, "Did you mean 'iris'"),
        ({"data": {"source": "uci:iris"}}, "as in uci:53"),
        ({"data": {"target": "petal"}}, "The target of builtin:iris is 'species'"),
        ({"data": {"test_source": "gone.csv"}}, r"data\.test_source"),
        ({"prepare": {"ordered": True}, "cross_validation": {"repeats": 1}}, "may be shuffled"),
    ],
)
def test_a_bad_source_is_refused(new_project, sections, message):
    with pytest.raises(RBFlowError, match=message):
        new_project().set(**sections).run("fetch")


def test_images_cannot_be_split_by_group(image_project):
    with pytest.raises(RBFlowError, match=r"prepare\.group is for tables"):
        image_project.set(prepare={"group": "patient"}).run("fetch")


def test_what_a_killed_writer_left_anywhere_is_cleared_and_a_live_ones_stays(new_project):
    project = new_project()
    outputs = ["models/final", ".rbflow/checkpoints/a.pt", "reports/plots/a.json", "mlflow.db"]
    writer = (
        "import sys; from rbflow.atomic import atomic_file, atomic_folder\n"
        "blocks = [atomic_folder(sys.argv[1]), *map(atomic_file, sys.argv[2:])]\n"
        "for block in blocks: block.__enter__().touch()\n"
        "print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", writer, *outputs], cwd=project.path, **pipes) as p:
        p.stdout.readline()
        assert len(list(project.run("fetch").path.rglob(".partial-*"))) == len(outputs)
        p.kill()
        p.wait()
    assert not list(project.run("fetch").path.rglob(".partial-*"))
