"""The server behind the live page: whom it answers, what it opens, and what it may overwrite."""

import json
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import closing
from http.client import HTTPConnection
from importlib.resources import files
from urllib.parse import urlsplit

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import rbflow
from rbflow.cli.live.server import serving
from rbflow.cli.live.uploads import MAX_UPLOAD
from rbflow.errors import RBFlowError

pytestmark = pytest.mark.filterwarnings("ignore::rbflow.RBFlowWarning")


class Client:
    def __init__(self, address):
        self.address = urlsplit(address)

    def send(self, path, body=None, **headers):
        """A path that starts with a slash lacks the token."""
        path = path if path.startswith("/") else self.address.path + path
        if isinstance(body, dict):
            body, headers["Content-Type"] = json.dumps(body), "application/json"
        with closing(HTTPConnection(self.address.netloc)) as connection:
            connection.request("GET" if body is None else "POST", path, body, headers)
            response = connection.getresponse()
            return response.status, response.read().decode(), response.headers

    def ask(self, path, body=None, status=200):
        found, text, _ = self.send(f"api/{path}", body)
        assert found == status, text
        return json.loads(text)

    def finish(self, path, body):
        job = self.ask(path, body)
        while job["running"]:
            time.sleep(0.02)
            job = self.ask("job")
        return job

    def decide(self, action):
        state = self.ask("review")
        first = next(one for one in state["queue"] if "decision" not in one)
        given = {"version": state["version"], "index": first["index"], "action": action}
        self.ask("review/decide", given)
        return given


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    rows = pd.DataFrame({"size": np.arange(60.0) % 31 + 0.5})
    model = rbflow.RBFClassifier(4, refine=False, n_folds=2).fit(rows, rows["size"] > 15)
    model.save(folder := tmp_path_factory.mktemp("live") / "model")
    return folder


@pytest.fixture
def folder(saved, tmp_path):
    return shutil.copytree(saved, tmp_path / "model")


@pytest.fixture
def client(folder):
    with serving(folder, None) as (address, _):
        yield Client(address)


def test_only_the_page_itself_is_answered_and_only_with_the_token(client):
    port = client.address.port
    assert client.address.hostname == "127.0.0.1"
    status, _, headers = client.send("")
    assert status == 200 and "default-src 'none'" in headers["Content-Security-Policy"]
    assert client.send("", Host=f"localhost:{port}", Origin=f"http://localhost:{port}")[0] == 200
    for path in "/", "/main.js", "/api/about", f"{client.address.path[:-2]}/", "/%C3%A9/":
        assert client.send(path)[0] == 403
    assert client.send("api/about", Host=f"example.test:{port}")[0] == 403
    for origin in "http://example.test", f"http://127.0.0.1:{port + 1}", "null":
        assert client.send("api/review/undo", {"version": ""}, Origin=origin)[0] == 403


def test_no_path_in_a_request_is_opened(client, folder, tmp_path):
    (rows := tmp_path / "rows.csv").write_text("size\n3\n")
    for path in "../catalogue.py", "..%2Fcatalogue.py", f"api/download?key={rows}", "docs":
        assert client.send(path)[0] == 404
    assert "no longer here" in client.finish("score", {"keys": [str(rows)]})["error"]
    key = client.ask(f"uploads?name={tmp_path}/written.csv", "size\n3\n")["key"]
    assert client.finish("score", {"keys": [key]})["result"]["rows"][0][1] == "False"
    assert not (tmp_path / "written.csv").exists()


def test_a_model_whose_rows_name_images_takes_them_only_as_uploads(tmp_path):
    paths = [str(tmp_path / f"{number}.png") for number in range(24)]
    for number, path in enumerate(paths):
        Image.new("RGB", (16, 16), (200 * (number % 2), number, 0)).save(path)
    table, y = pd.DataFrame({"photo": paths, "size": np.arange(24) % 5}), np.arange(24) % 2
    model = rbflow.RBFClassifier(2, refine=False, n_folds=2, backbone="small").fit(table, y)
    model.save(tmp_path / "model")
    with serving(tmp_path / "model", None) as (address, _):
        client = Client(address)
        refused = client.ask("answer", {"values": {"photo": paths[1], "size": "1"}}, 400)
        assert list(refused["fields"]) == ["photo"]
        key = client.ask("uploads?name=a.png", (tmp_path / "1.png").read_bytes())["key"]
        found = client.ask("answer", {"values": {"photo": key, "size": "1"}})
        assert found["chances"][0]["share"] == pytest.approx(model.predict_proba(table)[1].max())
        key = client.ask("uploads?name=a.csv", table.to_csv())["key"]
        assert "opens no file" in client.finish("score", {"keys": [key]})["error"]


def test_what_is_too_large_or_malformed_gets_a_message(client, monkeypatch):
    status, text, _ = client.send(
        "api/uploads?name=a.csv", b"", **{"Content-Length": MAX_UPLOAD + 1}
    )
    assert status == 413 and "50 MB" in text
    assert client.send("api/answer", b"", **{"Transfer-Encoding": "chunked"})[0] == 411
    assert "Reload" in client.ask("answer", {"values": 3}, 400)["message"]
    assert "size" in client.ask("answer", {"values": {"size": "1e999"}}, 400)["fields"]
    for path in "example?index=60", "case?at=60", "prototype?center=9", "mistakes?code=2":
        assert client.ask(path, status=400)["message"]
    monkeypatch.setattr("rbflow.cli.live.scoring.MAX_ROWS", 2)
    uploads = {"a.csv": "limit of 2 rows", "b.xlsx": "b.xlsx cannot be read", "c.exe": "one table"}
    for name, message in uploads.items():
        key = client.ask(f"uploads?name={name}", "size\n1\n2\n3\n")["key"]
        assert message in client.finish("score", {"keys": [key]})["error"]


def test_an_edit_from_elsewhere_is_neither_overwritten_nor_taken_back(client, folder):
    first = client.decide("remove")
    assert not client.finish("review/apply", first)["error"]
    assert client.ask("review")["restorable"]
    second = client.decide("remove")
    model, index = rbflow.load(folder), [second["index"]]
    model.relabel(index, ~model.examples(index)["label"]).save(folder)
    edited = (folder / "model.json").read_bytes()

    assert "has changed" in client.finish("review/apply", second)["error"]
    assert "has changed" in client.ask("review/decide", second, 400)["message"]
    state = client.ask("review")
    assert not state["restorable"] and not any("decision" in one for one in state["queue"])
    assert "No earlier model" in client.ask("review/restore", state, 400)["message"]
    assert (folder / "model.json").read_bytes() == edited


def test_a_failed_edit_keeps_the_model_and_the_decisions(client, folder, saved, monkeypatch):
    def full(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr("rbflow.storage.save._write_examples", full)
    assert "No space" in client.finish("review/apply", client.decide("remove"))["error"]
    state = client.ask("review")
    assert state["queue"][0]["decision"]["action"] == "remove" and not state["restorable"]
    assert (folder / "model.json").read_bytes() == (saved / "model.json").read_bytes()


def test_a_port_that_is_taken_is_one_error(client, folder):
    with pytest.raises(RBFlowError, match="--port"), serving(folder, None, client.address.port):
        pass


def test_the_command_prints_its_address_and_stops_cleanly(saved, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    command = [sys.executable, "-m", "rbflow", "app", saved, "--no-browser"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as run:
        try:
            client = Client(run.stdout.readline().split()[-1])
            assert client.ask("answer", {"values": {"size": "30"}})["tag"]["text"] == "True"
            assert list(tmp_path.glob("rbflow-*"))
        finally:
            run.send_signal(signal.SIGTERM)
        assert run.communicate(timeout=60)[1] == "" and run.returncode == 0
    assert not list(tmp_path.glob("rbflow-*"))


def test_no_script_writes_markup():
    scripts = [f for f in files("rbflow.views.app").joinpath("static").iterdir() if ".js" in f.name]
    assert scripts
    for script in scripts:
        assert not re.search(r"HTML|document\.write|eval\(", script.read_text("utf-8")), script.name
