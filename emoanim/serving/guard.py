"""Middleware that checks a request's origin, token, size and pace before any route sees it."""

import asyncio
import functools
import hmac
import logging
import re

from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from emoanim import assets
from emoanim.serving.service import QUEUES
from emoanim.serving.settings import LOCAL_ORIGIN, Settings, is_loopback

# These are the same for everyone, and a browser can't send a token when it fetches a page.
_AVATARS = [f"/v1/{name}.glb" for name in assets.AVATARS]
_PUBLIC = ("/healthz", "/docs", "/openapi.json", "/static/", "/v1/client.", *_AVATARS)
_REMEDY = "Serve the page from localhost, or name its site with --allow-origin."


class Guard:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app, self._settings = app, settings
        # There is room for every queue to be full, and for as many uploads as one more would hold.
        self._posts, self._most_posts = 0, (len(QUEUES) + 1) * settings.limits.queue
        self._max_bytes = settings.limits.upload_mb * 10**6
        self._too_large = f"the request is larger than the limit of {settings.limits.upload_mb} MB"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "lifespan" and (refusal := self._refusal(HTTPConnection(scope))):
            status, detail = refusal
            headers = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "2"}}.get(status)
            await JSONResponse({"detail": detail}, status, headers)(scope, receive, send)
        elif scope["type"] == "http":
            self._posts += (is_post := scope["method"] == "POST")
            try:
                await self._app(scope, self._limited(receive), self._impatient(send))
            finally:
                self._posts -= is_post
        else:
            await self._app(scope, receive, send)

    def _refusal(self, request: HTTPConnection) -> tuple[int, str] | None:
        headers, token, path = request.headers, self._settings.token, request.scope["path"]
        host, origin = headers.get("host", "").lower(), headers.get("origin", "").lower()
        # Another site can point its own name at this machine, but it can't know a token.
        if not token and not is_loopback(re.sub(r":\d*$", "", host).strip("[]")):
            return 403, "with no token, this server answers only to localhost and its addresses"
        is_local = origin.partition("://")[2] == host or re.fullmatch(LOCAL_ORIGIN, origin)
        if origin and not is_local and origin not in self._settings.origins:
            _tell_of(origin[:100])
            return 403, f"pages of other sites may not use this server. {_REMEDY}"
        if token and path != "/" and not path.startswith(_PUBLIC):
            scheme, _, given = headers.get("authorization", "").partition(" ")
            if scheme.lower() != "bearer":
                is_socket = request.scope["type"] == "websocket"  # A browser's can set no header.
                given = request.query_params.get("token", "") if is_socket else ""
            if not hmac.compare_digest(given.strip().encode(), token.encode()):
                return 401, "this server needs its token, as 'Authorization: Bearer TOKEN'"
        if int(headers.get("content-length", 0)) > self._max_bytes:
            return 413, self._too_large
        if request.scope.get("method") == "POST" and self._posts >= self._most_posts:
            return 503, f"the server is busy: it has the limit of {self._most_posts} requests"
        return None

    def _limited(self, receive: Receive) -> Receive:
        """Counts the body as it comes, since a request needn't state its length."""
        count, patience = 0, float(self._settings.limits.stall_seconds)
        is_uploading = True

        async def limited() -> Message:
            nonlocal count, is_uploading
            try:
                async with asyncio.timeout(patience if is_uploading else None):
                    message = await receive()
            except TimeoutError:
                detail = f"the upload stopped for {patience:g} seconds"
                raise HTTPException(408, detail, {"Connection": "close"}) from None
            is_uploading = message.get("more_body", False)
            if (count := count + len(message.get("body", b""))) > self._max_bytes:
                raise HTTPException(413, self._too_large)
            return message

        return limited

    def _impatient(self, send: Send) -> Send:
        """Drops a client that stops reading, which would otherwise hold its file for ever."""
        has_stalled = False

        async def impatient(message: Message) -> None:
            nonlocal has_stalled
            try:
                if not has_stalled:
                    await asyncio.wait_for(send(message), self._settings.limits.stall_seconds)
            except TimeoutError:
                has_stalled = True

        return impatient


@functools.lru_cache(maxsize=256)
def _tell_of(origin: str) -> None:
    """Logs a refused origin once, since a browser hides the reason from the page itself."""
    page = "a page that was opened as a file" if origin == "null" else f"a page from {origin!r}"
    logging.getLogger(__name__).warning("refused %s. %s", page, _REMEDY)
