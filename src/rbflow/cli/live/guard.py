"""Who may ask the server, and what a browser may do with its answers."""

import secrets
from typing import Any

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from rbflow.cli.live.uploads import MAX_UPLOAD, too_large

MAX_QUESTION = 2_000_000
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self' data:; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; require-trusted-types-for 'script'",
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    """Serves `app` under /TOKEN/, to this computer's own names and to the page's own origin.

    The token is in the path and not in a cookie, which a browser would send to every other port.
    """

    def __init__(self, app: ASGIApp, port: int) -> None:
        self.app, self.root = app, f"/{secrets.token_urlsafe(24)}"
        self.address = f"http://127.0.0.1:{port}{self.root}/"
        self.hosts = {f"{name}:{port}".removesuffix(":80") for name in ("127.0.0.1", "localhost")}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        app: Any = self.app
        if refusal := self._refusal(scope["path"], Headers(scope=scope)):
            app = JSONResponse({"message": refusal[1]}, refusal[0])
        await app({**scope, "root_path": self.root}, receive, with_headers)

    def _refusal(self, path: str, headers: Headers) -> tuple[int, str] | None:
        own = f"http://{headers.get('host')}"
        if headers.get("host") not in self.hosts or headers.get("origin", own) != own:
            return 403, "rbflow answers only its own page, on this computer."
        given = "/".join(path.split("/")[:2]).encode(errors="replace")
        if not secrets.compare_digest(given, self.root.encode()):
            return (
                403,
                "Open the whole address that `rbflow app` printed. Each start has a new one.",
            )
        if "transfer-encoding" in headers:
            return 411, "A request must state its length."
        limit = MAX_UPLOAD if path == f"{self.root}/api/uploads" else MAX_QUESTION
        if int(headers.get("content-length", 0)) > limit:
            return 413, too_large(limit)
        return None
