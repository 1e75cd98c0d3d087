import pytest

from rbflow.nn import blocks, neighbours


@pytest.fixture
def tiny_blocks(monkeypatch):
    monkeypatch.setitem(blocks.BUDGET, "cpu", 1)
    monkeypatch.setattr(blocks, "MIN_ROWS", 7)
    monkeypatch.setattr(neighbours, "REFERENCE_BLOCK", 11)
