"""Running one stage, in this process or under torchrun."""

import os
from contextlib import ExitStack
from importlib import import_module
from time import perf_counter

from rbflow.errors import RBFlowError, naming_keys
from rbflow.findings import collected
from rbflow.pipeline.workspace import Workspace, is_first_worker
from rbflow.pipeline.workspace.params import Params
from rbflow.progress import show_progress


def run_stage(stage: str, workspace: Workspace, params: Params) -> None:
    """Import only what `stage` needs, run it, and save its record."""
    if "LOCAL_RANK" not in os.environ and _is_shared(stage, workspace, params):
        _launch_workers(stage, workspace, params.compute.processes)
        return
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


def _launch_workers(stage: str, workspace: Workspace, processes: int) -> None:
    """torchrun, which stops the other workers as soon as one of them dies."""
    import logging

    import torch
    from torch.distributed import run as torchrun
    from torch.distributed.elastic.multiprocessing.errors import ChildFailedError

    os.environ["OMP_NUM_THREADS"] = str(max(torch.get_num_threads() // processes, 1))
    logging.getLogger("torch.distributed.elastic").setLevel(logging.CRITICAL)
    options = ["--standalone", "--local-addr=127.0.0.1", f"--nproc-per-node={processes}"]
    try:
        torchrun.run(torchrun.parse_args([*options, "--module", "rbflow", stage]))
    except ChildFailedError as error:
        if stage == "train":  # The first worker may have been stopped with a run open.
            from rbflow.pipeline.mlflow.tracking import end_abandoned_runs

            end_abandoned_runs(workspace)
        worker, failure = error.get_first_failure()
        raise RBFlowError(
            f"Worker {worker} of {stage} ended with code {failure.exitcode}, so all were stopped. "
            "If it gave no reason above, it may have run out of memory: lower compute.processes."
        ) from None
