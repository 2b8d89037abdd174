"""The checks that precede reading a request's body: origin, API key, size and capacity."""

import ipaddress
import secrets
from collections import Counter
from contextlib import suppress
from http import HTTPStatus
from urllib.parse import urlsplit

import anyio
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from floorholder.server.errors import build_error_response
from floorholder.server.limits import BYTES_PER_MEGABYTE, Limits

API_KEY_VARIABLE = "FLOORHOLDER_API_KEY"


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host.lower() == "localhost"


class AdmissionMiddleware:
    """It also converts exceptions to responses, so that no handler logs their messages."""

    def __init__(
        self, app: ASGIApp, limits: Limits, api_key: str | None, active_counts: Counter[str]
    ) -> None:
        """`active_counts` has the number of admitted connections of each ASGI scope type."""
        self._app, self._limits, self._api_key = app, limits, api_key
        self._active_counts = active_counts

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            if scope.get("method") in ("GET", "HEAD"):  # /health and the OpenAPI pages
                await self._app(scope, receive, send)
            else:
                await self._admit_connection(scope, receive, send)
        except ClientDisconnect:
            pass
        except Exception as error:
            await build_error_response(error)(scope, receive, send)

    async def _admit_connection(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers, scope_type = Headers(scope=scope), scope["type"]
        self._check_origin(headers)
        self._check_api_key(headers)
        if scope_type == "http":
            self._check_body_size(int(headers.get("content-length", 0)))
            receive, limit = self._limit_body(receive), self._limits.max_queue
        else:
            limit = self._limits.max_streams
        if self._active_counts[scope_type] >= limit:
            option = "--max-queue" if scope_type == "http" else "--max-streams"
            message = f"the server is at its limit of {option} {limit}; retry later"
            raise HTTPException(HTTPStatus.TOO_MANY_REQUESTS, message, {"Retry-After": "1"})
        self._active_counts[scope_type] += 1
        try:
            await self._app(scope, receive, send)
        finally:
            self._active_counts[scope_type] -= 1

    def _check_origin(self, headers: Headers) -> None:
        """Browsers send Origin with every POST and WebSocket handshake.

        After DNS rebinding, Origin equals Host. Without a key, Host must therefore be loopback.
        """
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
            raise HTTPException(HTTPStatus.FORBIDDEN, "cross-origin requests are not allowed")
        with suppress(ValueError):
            if self._api_key or is_loopback(urlsplit(f"//{host}").hostname or ""):
                return
        message = f"the Host header must be a loopback address unless {API_KEY_VARIABLE} is set"
        raise HTTPException(HTTPStatus.FORBIDDEN, message)

    def _check_api_key(self, headers: Headers) -> None:
        if not self._api_key:
            return
        scheme, _, token = headers.get("authorization", "").partition(" ")
        is_equal = secrets.compare_digest(token.encode("latin-1"), self._api_key.encode())
        if scheme.lower() != "bearer" or not is_equal:
            message = "the header 'Authorization: Bearer KEY' is missing or has the wrong key"
            raise HTTPException(HTTPStatus.UNAUTHORIZED, message, {"WWW-Authenticate": "Bearer"})

    def _check_body_size(self, byte_count: int) -> None:
        if byte_count > self._limits.max_upload_mb * BYTES_PER_MEGABYTE:
            message = f"the request's body exceeds --max-upload-mb {self._limits.max_upload_mb}"
            raise HTTPException(HTTPStatus.CONTENT_TOO_LARGE, message)

    def _limit_body(self, receive: Receive) -> Receive:
        """A chunked body has no Content-Length, and a stalled one would keep its queue slot."""
        byte_count, is_complete = 0, False

        async def receive_within_limits() -> Message:
            nonlocal byte_count, is_complete
            with anyio.move_on_after(None if is_complete else self._limits.idle_timeout):
                message = await receive()
                byte_count += len(message.get("body", b""))
                self._check_body_size(byte_count)
                is_complete = not message.get("more_body")
                return message
            detail = f"the upload stalled for --idle-timeout {self._limits.idle_timeout} seconds"
            raise HTTPException(HTTPStatus.REQUEST_TIMEOUT, detail, {"Connection": "close"})

        return receive_within_limits
