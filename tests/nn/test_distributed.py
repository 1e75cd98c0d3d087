import pytest
import torch
import torch.distributed as dist

from rbflow.nn.distributed import process_group, worker_environments


@pytest.mark.parametrize(("nccl", "backend"), [(False, "gloo"), (True, "cpu:gloo,cuda:nccl")])
def test_nccl_is_asked_for_only_where_pytorch_has_it(monkeypatch, tmp_path, nccl, backend):
    asked = []
    monkeypatch.setattr("os.environ", worker_environments(2, str(tmp_path))[0])
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(dist, "is_nccl_available", lambda: nccl)
    monkeypatch.setattr(dist, "init_process_group", lambda name, **_: asked.append(name))
    monkeypatch.setattr(dist, "destroy_process_group", lambda: None)
    with process_group():
        assert asked == [backend]
