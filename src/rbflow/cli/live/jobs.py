"""Long work, which runs beside the page's questions and says how far it is."""

import logging
import secrets
from collections.abc import Callable
from dataclasses import dataclass, field
from threading import Lock, Thread
from typing import Any

from rbflow.errors import RBFlowError, naming_exhaustion, naming_keys
from rbflow.findings import collected

Tell = Callable[[str, float], None]  # What is being done, and the share that is done.


@dataclass
class Job:
    kind: str
    key: str = field(default_factory=lambda: secrets.token_hex(8))
    step: str = "Starting"
    share: float = 0.0
    running: bool = True
    result: Any = None
    error: str | None = None


class Jobs:
    """One runs at a time. The `latest` is kept, so that a reloaded page can go on following it."""

    def __init__(self) -> None:
        self.latest: Job | None = None
        self._lock = Lock()
        self._thread: Thread | None = None

    def start(self, kind: str, work: Callable[[Tell], Any]) -> Job:
        with self._lock:
            self.check_idle()
            self.latest = job = Job(kind)
            self._thread = Thread(target=_run, args=(job, work))
            self._thread.start()
        return job

    def check_idle(self, kind: str | None = None) -> None:
        if (job := self.latest) and job.running and kind in (None, job.kind):
            raise RBFlowError(f"Wait until the work in progress is done: {job.step}.")

    def finish(self) -> None:
        if self._thread and self._thread.is_alive():
            print("Finishing the work in progress.", flush=True)
            self._thread.join()


def _run(job: Job, work: Callable[[Tell], Any]) -> None:
    def tell(step: str, share: float) -> None:
        job.step, job.share = step, share

    try:
        with naming_keys(), naming_exhaustion(), collected():
            job.result = work(tell)
    except (RBFlowError, OSError, MemoryError) as error:
        job.error = str(error)
    except Exception:
        logging.getLogger(__name__).exception("The work failed.")
        job.error = "rbflow failed unexpectedly. The terminal has the details."
    finally:
        job.running = False
