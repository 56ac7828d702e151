"""The client's connection: the token, retries, and the API's faults as exceptions."""

import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Self, TypeVar

import httpx

from birdfuse.atomic import staged
from birdfuse_services.jobs.errors import ConflictError, NotFoundError, OutageError, ServiceError, TooLargeError

DEFAULT_URL = "http://127.0.0.1:8000"
LOOPBACK = ("127.0.0.1", "::1", "localhost")
CHUNK_BYTES = 2**20
ERRORS = {kind.status: kind for kind in (NotFoundError, ConflictError, TooLargeError, OutageError)}
ERRORS |= dict.fromkeys((429, 502, 504), OutageError)

T = TypeVar("T")


class Connection:
    """`url` and `token` default to `BIRDFUSE_URL` and `BIRDFUSE_TOKEN`.

    Once the API has answered, a request is tried again for up to `patience_s` while the service is away.
    """

    def __init__(self, url: str | None = None, token: str | None = None, patience_s: float = 600) -> None:
        self.url = (url or os.environ.get("BIRDFUSE_URL") or DEFAULT_URL).rstrip("/")
        token = (token or os.environ.get("BIRDFUSE_TOKEN", "")).strip()
        if not token or not (token.isascii() and token.isprintable()):
            raise ServiceError("set BIRDFUSE_TOKEN to the API's token; `birdfuse up` prints it")
        if not self.url.startswith(("http://", "https://")):
            raise ServiceError(f"the API's address must start with http:// or https://, and is {self.url}")
        self._patience_s = patience_s
        self._has_answered = False
        try:
            self._http = httpx.Client(
                base_url=f"{self.url}/v1",
                headers={"Authorization": f"Bearer {token}"},
                timeout=httpx.Timeout(300, connect=10),
                trust_env=httpx.URL(self.url).host not in LOOPBACK,  # A proxy has no business with these.
            )
        except httpx.InvalidURL as error:
            raise ServiceError(f"{self.url} is not an address: {error}") from error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()

    def request(self, method: str, path: str, **options: Any) -> httpx.Response:
        """Send a request that is safe to repeat to `path`, under `/v1`. `options` are httpx's."""
        return self._patiently(lambda: self._check(self._http.request(method, path, **options)))

    def upload(self, path: str, file: Path, on_bytes: Callable[[int], None] | None = None, **params: str) -> Any:
        """PUT a file, and return the reply's JSON. `on_bytes` hears of each chunk, and a negative count on a retry."""
        report = on_bytes or (lambda _: None)
        sent = 0

        def chunks(size: int) -> Iterator[bytes]:
            nonlocal sent
            report(-sent)
            sent = 0
            with file.open("rb") as source:
                while sent < size:
                    if not (chunk := source.read(min(CHUNK_BYTES, size - sent))):
                        raise ServiceError(f"{file}: it shrank while it was being uploaded")
                    sent += len(chunk)
                    report(len(chunk))
                    yield chunk

        def send() -> httpx.Response:
            size = file.stat().st_size
            headers = {"Content-Length": str(size)}
            return self._check(self._http.put(path, content=chunks(size), headers=headers, params=params))

        response = self._patiently(send)
        return response.json() if response.content else None

    def download(self, path: str, target: Path, **params: str) -> None:
        """Stream a reply into a file, which appears only when it is whole."""

        def fetch() -> None:
            with self._http.stream("GET", path, params=params) as response:
                self._check(response)
                with staged(target) as draft, draft.open("wb") as file:
                    file.writelines(response.iter_bytes())

        self._patiently(fetch)

    def _patiently(self, attempt: Callable[[], T]) -> T:
        deadline, pause_s = time.monotonic() + self._patience_s, 0.1
        while True:
            try:
                return attempt()
            except (httpx.TransportError, OutageError) as error:
                if not self._has_answered or time.monotonic() + pause_s > deadline:
                    raise OutageError(f"the service at {self.url} is not answering: {error}") from error
            time.sleep(pause_s)
            pause_s = min(2 * pause_s, 5)

    def _check(self, response: httpx.Response) -> httpx.Response:
        self._has_answered = True
        if response.is_success:
            return response
        response.read()
        try:
            detail = response.json()["detail"]
        except (ValueError, KeyError, TypeError):
            detail = f"{self.url} answered {response.status_code} {response.reason_phrase}"
        raise ERRORS.get(response.status_code, ServiceError)(detail)
