"""Running one stage, in this process or in several."""

import os
import signal
import subprocess
import sys
from contextlib import ExitStack, suppress
from importlib import import_module
from tempfile import TemporaryDirectory
from time import perf_counter, sleep

from rbflow.errors import RBFlowError, naming_keys
from rbflow.findings import collected
from rbflow.pipeline.workspace import Workspace, is_first_worker
from rbflow.pipeline.workspace.params import Params
from rbflow.progress import show_progress


def run_stage(stage: str, workspace: Workspace, params: Params) -> None:
    """Import only what `stage` needs, run it, and save its record."""
    if "LOCAL_RANK" not in os.environ and _is_shared(stage, workspace, params):
        _run_workers(stage, workspace, params)
        return
    if stage in ("fetch", "train") and os.environ.get("MLFLOW_TRACKING_URI") and is_first_worker():
        _check_store(workspace, params)
    module = import_module(f"rbflow.pipeline.stages.{stage}")
    start = perf_counter()
    with show_progress(is_first_worker()), naming_keys(), collected(_warn), ExitStack() as stack:
        if "LOCAL_RANK" in os.environ:
            from rbflow.nn.distributed import process_group

            stack.enter_context(process_group())
        record = module.run(workspace, params)
    if record is not None:
        record.metrics["seconds"] = perf_counter() - start
        workspace.save_record(stage, record)


def _warn(finding: str) -> None:
    if is_first_worker():
        print(f"warning: {finding}")


def _is_shared(stage: str, workspace: Workspace, params: Params) -> bool:
    if params.compute.processes == 1:
        return False
    if stage == "embed":
        return workspace.kind == "image"
    return stage in ("cluster", "train")


def _check_store(workspace: Workspace, params: Params) -> None:
    from rbflow.pipeline.mlflow.tracking import check_store

    check_store(workspace, params)


def _run_workers(stage: str, workspace: Workspace, params: Params) -> None:
    """Stop all as soon as one dies. torchrun would, but needs libuv, which Windows builds lack."""
    from rbflow.nn.distributed import worker_environments

    for stop in signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)
    command, workers = [sys.executable, "-m", "rbflow", stage], []
    with TemporaryDirectory() as folder, ExitStack() as stack:
        for env in worker_environments(params.compute.processes, folder):
            workers.append(subprocess.Popen(command, env=env, start_new_session=True))
            stack.callback(stack.enter_context(workers[-1]).terminate)
        while not any(codes := [worker.poll() for worker in workers]) and None in codes:
            sleep(0.1)
    if code := next(filter(None, codes), None):
        if stage == "train":  # The first worker may have been stopped with a run open.
            with suppress(RBFlowError):
                _check_store(workspace, params)
        raise RBFlowError(
            f"Worker {codes.index(code)} of {stage} ended with code {code}, so all were stopped. "
            "If it gave no reason above, it may have run out of memory: lower compute.processes."
        )
