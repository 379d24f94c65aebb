"""Who may open the page of `mrid serve`, and where its uploads lie."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from secrets import compare_digest
from tempfile import TemporaryDirectory, gettempdir

from filelock import FileLock, Timeout
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

UPLOADS_PREFIX, IN_USE = "mrid-serve-", "in-use.lock"
# Gradio calls this itself as it starts. It returns no data.
STARTUP = "/gradio_api/startup-events"


class TokenGate:
    """Other users of the machine can reach the port. The token, given once in the address, becomes a cookie."""

    def __init__(self, app: ASGIApp, token: str, cookie: str) -> None:
        self._app, self._token, self._cookie = app, token, cookie

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_open = scope["type"] == "lifespan" or scope["path"] == STARTUP
        await (self._app if is_open else self._choose(HTTPConnection(scope)))(scope, receive, send)

    def _choose(self, request: HTTPConnection) -> ASGIApp:
        if self._is_token(request.query_params.get("token", "")):
            response: Response = RedirectResponse("/")
            response.set_cookie(self._cookie, self._token, httponly=True, samesite="lax")
            return response
        if self._is_token(request.cookies.get(self._cookie, "")):
            return self._app
        return PlainTextResponse("Open the whole address that `mrid serve` printed, with its token.", 401)

    def _is_token(self, given: str) -> bool:
        return compare_digest(given.encode(), self._token.encode())


@contextmanager
def uploads_folder() -> Iterator[Path]:
    """A private folder that goes with the block. Those that killed servers left go first."""
    for left in Path(gettempdir()).glob(f"{UPLOADS_PREFIX}*"):
        with suppress(Timeout, FileNotFoundError):
            if not left.is_symlink() and left.stat().st_uid == os.getuid() and any(left.iterdir()):
                with FileLock(left / IN_USE, blocking=False):
                    shutil.rmtree(left)
    with TemporaryDirectory(prefix=UPLOADS_PREFIX) as folder, FileLock(Path(folder, IN_USE)):
        yield Path(folder)
