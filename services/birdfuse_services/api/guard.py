"""Checks a request's token and size before any of its body is read."""

import hmac
from collections.abc import Sequence

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

OPEN_PATHS = frozenset({"/healthz", "/readyz", "/docs", "/openapi.json"})
MAX_JSON_BYTES = 8 * 2**20


class Guard:
    def __init__(self, app: ASGIApp, tokens: Sequence[str]) -> None:
        self._app = app
        self._tokens = [token.encode() for token in tokens]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refuse(scope) if scope["type"] == "http" and scope["path"] not in OPEN_PATHS else None
        await (refusal or self._app)(scope, receive, send)

    def _refuse(self, scope: Scope) -> JSONResponse | None:
        headers = Headers(scope=scope)
        scheme, _, token = headers.get("authorization", "").encode("latin-1").partition(b" ")
        if scheme.lower() != b"bearer" or not any(hmac.compare_digest(token, known) for known in self._tokens):
            return JSONResponse({"detail": "a valid bearer token is needed"}, 401, {"WWW-Authenticate": "Bearer"})
        if "transfer-encoding" in headers:
            return JSONResponse({"detail": "a request with a body needs a Content-Length"}, 411)
        # Only PUT routes stream their bodies; the rest are read whole.
        if scope["method"] != "PUT" and int(headers.get("content-length", 0)) > MAX_JSON_BYTES:
            return JSONResponse({"detail": f"the request is larger than the limit of {MAX_JSON_BYTES} bytes"}, 413)
        return None
