"""Serving the review page to one user of one machine."""

import hmac
import html
import secrets
import socket
import tempfile
import threading
import webbrowser
from contextlib import suppress
from pathlib import Path

import uvicorn
from fastapi import FastAPI
from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pf_lightning.core.errors import InputError
from pf_lightning.files.atomic import write_file
from pf_lightning.files.terminal import note_once, progress_shown, say
from pf_lightning.study.api import routes
from pf_lightning.study.meals import Conflict
from pf_lightning.study.review import Review

_LOOPBACK = "127.0.0.1"
_IDLE_SECONDS = 0.2
_HEADERS = {
    "content-security-policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src 'self' blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "cache-control": "no-store",  # `withdraw` could not reach a browser's cache.
    "x-content-type-options": "nosniff",
    "referrer-policy": "no-referrer",
    "cross-origin-resource-policy": "same-origin",
}


class _Guard:
    """The token goes in a header, as a browser would send a cookie to every other port of this machine too."""

    def __init__(self, app: ASGIApp, token: str, port: int) -> None:
        self._app, self._token = app, f"Bearer {token}".encode()
        self._hosts = {f"{name}:{port}" for name in (_LOOPBACK, "localhost")}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        headers, app = Headers(scope=scope), self._app
        host, is_page = headers.get("host"), scope["path"].rfind("/") == 0
        if host not in self._hosts or headers.get("origin", f"http://{host}") != f"http://{host}":
            app = JSONResponse({"error": "this page answers only at the address that was printed"}, 403)
        elif not is_page and not hmac.compare_digest(headers.get("authorization", "").encode(), self._token):
            app = JSONResponse({"error": "this link is incomplete, or is from an earlier review"}, 401)
        await app(scope, receive, with_headers)


def application(review: Review, token: str, port: int) -> ASGIApp:
    app = FastAPI(openapi_url=None)
    app.include_router(routes(review), prefix="/api")
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("page"), html=True))
    for kind, status in ((Conflict, 409), (InputError, 400), (OSError, 503)):
        app.add_exception_handler(kind, lambda _, error, status=status: JSONResponse({"error": str(error)}, status))  # type: ignore[misc]
    return _Guard(app, token, port)


def serve(review: Review, port: int = 0, browser: bool = True) -> None:
    """Until it is interrupted. Port 0 is any free one."""
    try:
        listener = socket.create_server((_LOOPBACK, port))
    except (OSError, OverflowError) as error:
        raise InputError(f"`port` {port} cannot be used ({error})") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each reply's body waits 40 ms for its head
    token, port, stopped = secrets.token_urlsafe(24), listener.getsockname()[1], threading.Event()
    link = f"http://{_LOOPBACK}:{port}/#{token}"
    settings = {"log_level": "error", "lifespan": "off", "ws": "none", "proxy_headers": False}
    server = uvicorn.Server(uvicorn.Config(application(review, token, port), **settings))  # type: ignore[arg-type]
    refresher = threading.Thread(target=_keep_fresh, args=(review, stopped))
    with listener, tempfile.TemporaryDirectory() as folder:
        say(f"The review page is at {link}\nEvery answer is saved as you give it. Press Ctrl+C here to stop.")
        if browser:
            # Other users can read a program's arguments, so the browser is given a private file and not the link.
            redirect = f'<meta http-equiv="refresh" content="0; url={html.escape(link)}">'
            write_file(start := Path(folder, "review.html"), redirect, durable=False)
            threading.Thread(target=webbrowser.open, args=(start.as_uri(),), daemon=True).start()
        refresher.start()
        try:
            with suppress(KeyboardInterrupt):
                server.run([listener])
        finally:
            stopped.set()
            refresher.join()


def _keep_fresh(review: Review, stopped: threading.Event) -> None:
    with progress_shown(False):
        while not stopped.is_set():
            try:
                busy = review.refresh()
            except (InputError, OSError) as error:
                busy = 0
                note_once(f"suggestions cannot be brought up to date: {error}")
            stopped.wait(0 if busy else _IDLE_SECONDS)
