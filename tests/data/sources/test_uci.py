import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pandas as pd
import pytest
import ucimlrepo.fetch

from rbflow.data.sources import uci
from rbflow.errors import RBFlowError
from rbflow.pipeline.dataset import Dataset
from rbflow.pipeline.runner import run_stage
from rbflow.pipeline.workspace import Workspace
from rbflow.pipeline.workspace.params import parse_params

CSV = b"key,x,other,class\n1,0.5,p,NA\n2,1.5,q,01\n3,2.5,p,1\n4,3.5,q,1.\n"
ROLES = {"key": "ID", "x": "Feature", "other": "Feature", "class": "Target"}


class Repository(BaseHTTPRequestHandler):
    """Answers as UCI does, but for the server's `faults`: one for each request, in order."""

    def do_GET(self):
        server = self.server
        fault = server.faults.pop(0) if server.faults else None
        server.requests += 1
        if fault == "stall":
            server.finished.wait(10)
            return
        if fault and fault.isdecimal():
            self.send_error(int(fault))
            return
        body = server.csv if self.path.endswith(".csv") else json.dumps(server.reply).encode()
        body = {"html": b"<h1>Back soon</h1>", "no fields": b"{}"}.get(fault, body)
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[:-11] if fault in ("cut", "stall midway") else body)
        if fault == "stall midway":
            server.finished.wait(10)

    def log_message(self, *_):
        pass


def describe(server, roles, categorical=()):
    server.reply["data"]["variables"] = [
        {"name": name, "role": role, "type": "Categorical" if name in categorical else "Integer"}
        for name, role in roles.items()
    ]


@pytest.fixture
def server(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Repository) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        about = {"name": "Toy", "additional_info": None, "intro_paper": None}
        server.reply = {"status": 200, "data": {**about, "data_url": f"{url}/data.csv"}}
        server.faults, server.requests, server.finished = [], 0, threading.Event()
        server.csv = CSV
        describe(server, ROLES)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(ucimlrepo.fetch, "API_BASE_URL", f"{url}/api/dataset")
        monkeypatch.setattr(uci, "FIRST_PAUSE", 0)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.finished.set()
        server.shutdown()


def test_labels_arrive_as_written_and_ids_are_left_out(server, tmp_path):
    table, target = uci.fetch_uci(7, tmp_path)
    assert list(table) == ["x", "other", "class"]
    assert list(table[target]) == ["NA", "01", "1", "1"]
    assert len(table.attrs["notes"]) == 2


def test_a_cached_table_needs_no_server(server, tmp_path):
    first, _ = uci.fetch_uci(7, tmp_path)
    server.requests = 0
    assert uci.fetch_uci(7, tmp_path)[0].equals(first)
    assert server.requests == 0


@pytest.mark.parametrize("sound_requests", [0, 1, 2])
@pytest.mark.parametrize("fault", ["stall", "stall midway", "502", "429", "cut"])
def test_a_fault_in_any_request_is_retried(server, tmp_path, fault, sound_requests):
    server.faults = [None] * sound_requests + [fault]
    table, _ = uci.fetch_uci(7, tmp_path, timeout=0.15 if "stall" in fault else 10, retries=5)
    assert list(table["x"]) == [0.5, 1.5, 2.5, 3.5]
    assert server.requests >= sound_requests + 4


@pytest.mark.parametrize(
    ("faults", "cause"),
    [
        (["stall"], "timed out"),
        (["502"], "502"),
        ([None, "502"], "502"),
        (["cut"], "cut short"),
        ([None, None, "cut"], "incomplete"),
        (["html"], "malformed"),
        (["no fields"], "malformed"),
    ],
)
def test_an_outage_is_one_error_and_caches_nothing(server, tmp_path, faults, cause):
    server.faults = faults * 2
    with pytest.raises(RBFlowError, match=rf"uci:7 .* 2 attempt.*{cause}.*data\.retries"):
        uci.fetch_uci(7, tmp_path, timeout=0.15 if "stall" in faults else 10, retries=1)
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]
    assert socket.getdefaulttimeout() is None


@pytest.mark.parametrize(
    "reply", [{"status": 404}, {"status": 200, "data": {"name": "Toy", "data_url": None}}]
)
def test_an_id_with_no_table_is_not_retried(server, tmp_path, reply):
    server.reply = reply
    with pytest.raises(RBFlowError, match="no table for uci:7"):
        uci.fetch_uci(7, tmp_path)
    assert server.requests == 1


@pytest.mark.parametrize(("role", "count"), [("Target", "2"), ("Other", "no")])
def test_without_one_target_the_user_chooses(server, tmp_path, role, count):
    describe(server, ROLES | {"other": role, "class": role})
    with pytest.raises(RBFlowError, match=rf"{count} targets\. Set data\.target.*'other', 'class'"):
        uci.fetch_uci(7, tmp_path)
    assert list(uci.fetch_uci(7, tmp_path, "other")[0]) == ["x", "other"]


@pytest.mark.parametrize("sound_requests", [0, 1, 2])
@pytest.mark.parametrize("status", ["403", "404"])
def test_a_refusal_is_not_retried(server, tmp_path, status, sound_requests):
    server.faults = [None] * sound_requests + [status]
    with pytest.raises(RBFlowError, match=rf"uci:7: .*{status}.*would fail too"):
        uci.fetch_uci(7, tmp_path)
    assert server.requests == sound_requests + 1


@pytest.mark.parametrize(
    ("csv", "roles", "cause"),
    [
        (CSV, {"x": "Input"}, "Role must be"),
        (CSV, {"absent": "Feature"}, "absent"),
        (CSV + b"5,1,2,3,4,5\n", {}, "line 6"),
        (CSV + b"5,1,\xe9,1\n", {}, "utf-8"),
    ],
)
def test_a_faulty_table_is_not_retried(server, tmp_path, csv, roles, cause):
    server.csv = csv
    describe(server, ROLES | roles)
    with pytest.raises(RBFlowError, match=rf"(?s){cause}.*would fail too"):
        uci.fetch_uci(7, tmp_path)
    assert server.requests == 2


def test_a_cache_that_does_not_describe_the_columns_is_fetched_again(server, tmp_path):
    uci.fetch_uci(7, tmp_path)
    (tmp_path / "uci" / "uci-7.columns.json").unlink()
    describe(server, ROLES, categorical=["x"])
    assert uci.fetch_uci(7, tmp_path)[0]["x"].dtype == "category"


def test_the_pipeline_reads_a_table_as_uci_and_the_parameters_describe_it(server, tmp_path):
    prices = [f"{row * 1.37:.2f}" if row else "-99" for row in range(121)]
    rows = [
        f"{row // 10},{-99 if row == 5 else row % 17},{'?' if row == 6 else row % 3},{1 + row % 2},"
        for row in range(121)
    ]
    server.csv = "\n".join(["key,x,other,weight,class", *map(str.__add__, rows, prices)]).encode()
    describe(server, ROLES | {"weight": "Other"}, categorical=["other"])
    data = {"source": "uci:7", "missing": [-99], "weight": "weight"}
    params = parse_params({"data": data, "prepare": {"group": "key"}})
    workspace = Workspace(tmp_path, tmp_path)
    for stage in "fetch", "prepare":
        run_stage(stage, workspace, params)

    prepared = Dataset.of(workspace)
    roles = {column["column"]: column["role"] for column in prepared.about["columns"]}
    assert (roles["x"], roles["other"]) == ("number", "category")
    assert pd.read_parquet(workspace.output_of("fetch") / "source.parquet")["x"].min() == 0
    assert prepared.targets.task.name == "regression"
    assert sorted([*prepared.y("train"), *prepared.y("test")]) == pytest.approx(
        list(map(float, prices[1:]))
    )
    train, test = ({(int(n) - 2) // 10 for n in prepared.names(p)} for p in ("train", "test"))
    assert not train & test
