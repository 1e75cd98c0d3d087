import pytest


@pytest.fixture(autouse=True)
def own_receipts(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("settings")
    monkeypatch.setattr("typer.get_app_dir", lambda name: folder)
