"""Listening on the loopback address, until the user stops the command."""

import signal
import socket
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread

import uvicorn

from rbflow.cli.live.guard import Guard
from rbflow.cli.live.routes import application
from rbflow.cli.live.session import Session
from rbflow.cli.sources import Source
from rbflow.errors import RBFlowError


def serve(folder: Path, source: Source | None, port: int, opens_browser: bool) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the uploads are deleted.
    with suppress(KeyboardInterrupt), serving(folder, source, port) as (address, thread):
        print(f"The page is at {address}\nPress Ctrl+C to stop it.", flush=True)
        if opens_browser:
            webbrowser.open(address)
        while thread.is_alive():
            thread.join(0.5)  # On Windows, Ctrl+C does not end a wait.


@contextmanager
def serving(folder: Path, source: Source | None, port: int = 0) -> Iterator[tuple[str, Thread]]:
    """The page's address, and the thread that serves it until the block ends."""
    with _listener(port) as listener, TemporaryDirectory(prefix="rbflow-") as scratch:
        session = Session(folder, source, Path(scratch))
        guard = Guard(application(session), listener.getsockname()[1])
        config = uvicorn.Config(
            guard, lifespan="off", ws="none", proxy_headers=False, access_log=False, log_config=None
        )
        server = uvicorn.Server(config)
        thread = Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield guard.address, thread
        finally:
            server.should_exit = True
            thread.join()
            session.jobs.finish()


def _listener(port: int) -> socket.socket:
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise RBFlowError(f"Port {port} is taken or not allowed. Choose another --port.") from error
    # Or each answer would wait 40 ms for the acknowledgement of its header.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
