"""What routes ask for: the connections, a job, and a request's body as a stream."""

from collections.abc import Iterator
from itertools import chain
from typing import Annotated, NamedTuple

import anyio.from_thread
from fastapi import Depends, Header, Query, Request

from birdfuse_services.jobs.backend import Backend
from birdfuse_services.jobs.catalogue import Job, read_job
from birdfuse_services.jobs.errors import TooLargeError
from birdfuse_services.jobs.ledger import Ledger
from birdfuse_services.jobs.store import CHUNK_BYTES

MAX_PAGE_ITEMS = 1000
UPLOAD_BODY = {"requestBody": {"required": True, "content": {"application/octet-stream": {}}}}
"""Give it as `openapi_extra` to a route that takes an `UploadDep`."""


class Upload(NamedTuple):
    chunks: Iterator[bytes]
    """Read it in a plain `def` route."""
    size: int


async def _backend(request: Request) -> Backend:
    backend: Backend = request.app.state.backend
    return backend


BackendDep = Annotated[Backend, Depends(_backend)]


async def _ledger(request: Request) -> Ledger:
    ledger: Ledger = request.app.state.ledger
    return ledger


def _job(job_id: str, backend: BackendDep) -> Job:
    return read_job(backend.store, job_id)


LedgerDep = Annotated[Ledger, Depends(_ledger)]
JobDep = Annotated[Job, Depends(_job)]


async def _upload(request: Request, backend: BackendDep, content_length: Annotated[int, Header(ge=0)]) -> Upload:
    if content_length > backend.settings.max_upload_bytes:
        raise TooLargeError(f"the upload is larger than the limit of {backend.settings.max_upload_bytes} bytes")
    stream = request.stream()

    async def next_chunks() -> list[bytes]:
        """Several at a time, since each trip from the route's thread costs more than a chunk does."""
        chunks, size = [], 0
        while size < CHUNK_BYTES and (chunk := await anext(stream, b"")):
            chunks.append(chunk)
            size += len(chunk)
        return chunks

    return Upload(chain.from_iterable(iter(lambda: anyio.from_thread.run(next_chunks), [])), content_length)


UploadDep = Annotated[Upload, Depends(_upload)]
Limit = Annotated[int, Query(ge=1, le=MAX_PAGE_ITEMS, description="The most items in the page.")]
