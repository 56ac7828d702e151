"""Routes for what goes into a job and what comes out of it."""

import itertools
from collections.abc import Callable, Iterator
from typing import Annotated, Literal, TypeVar
from urllib.parse import quote

from fastapi import APIRouter, Query
from fastapi.responses import StreamingResponse
from starlette.convertors import PathConvertor, register_url_convertor

from birdfuse.errors import DataError
from birdfuse.results import Recording, ResultOptions
from birdfuse.results.sites import SiteFinder
from birdfuse_services.api.dependencies import UPLOAD_BODY, BackendDep, JobDep, Limit, UploadDep
from birdfuse_services.jobs import layout
from birdfuse_services.jobs.catalogue import Job, erase_leftovers, is_unfinished, read_job
from birdfuse_services.jobs.errors import ConflictError, NotFoundError
from birdfuse_services.jobs.layout import PageResults
from birdfuse_services.jobs.names import MAX_NAME_BYTES, check_file_name
from birdfuse_services.jobs.records import DetectionRow, FileRow, Page, StoredFile
from birdfuse_services.jobs.registry import Registry
from birdfuse_services.jobs.store import RefusedError, Store

MAX_PAGES_SCANNED = 20
AfterName = Annotated[str, Query(max_length=MAX_NAME_BYTES)]
AfterRow = Annotated[str, Query(pattern=r"^(([0-9]{6}-[0-9]{4})?\.[0-9]{1,9})?$")]
RowT = TypeVar("RowT")


class _FileConvertor(PathConvertor):
    regex = r"[\s\S]*"  # Starlette's own stops at a line break, which a file's name may hold.


register_url_convertor("file", _FileConvertor())
router = APIRouter(prefix="/jobs/{job_id}", tags=["jobs"])


@router.put("/uploads/{name:file}", status_code=204, openapi_extra=UPLOAD_BODY)
def upload(
    name: str,
    job: JobDep,
    body: UploadDep,
    backend: BackendDep,
    unsent: Annotated[str, Query(max_length=500, description="With no body: why the file could not be sent.")] = "",
) -> None:
    """Add a recording to an open job. `name` is its `file` in the tables."""
    _expect_open(job)
    key = layout.uploads_prefix(job.id) + check_file_name(name)
    try:
        if unsent:
            backend.store.put(layout.unsent_key(job.id, name), unsent.encode())
        backend.store.put_stream(key, body.chunks, body.size)
    except RefusedError as error:
        raise DataError(f"{name}: {error}") from error
    try:
        _expect_open(read_job(backend.store, job.id))
    except (ConflictError, NotFoundError):
        erase_leftovers(backend.store, job.id)
        raise


@router.get("/uploads")
def list_uploads(job: JobDep, backend: BackendDep, after: AfterName = "", limit: Limit = 1000) -> Page[StoredFile]:
    """The files that have arrived whole. A client that resumes sends the others."""
    return _stored(backend.store, layout.uploads_prefix(job.id), after, limit)


@router.get("/files")
def list_files(
    job: JobDep,
    backend: BackendDep,
    status: Literal["ok", "partial", "failed"] | None = None,
    after: AfterRow = "",
    limit: Limit = 1000,
) -> Page[FileRow]:
    """How each file fared, once the job has ended."""

    def rows(recording: Recording) -> Iterator[FileRow]:
        if status in (None, (result := recording.result).status):
            yield FileRow(
                file=recording.file,
                status=result.status,
                duration_s=result.duration_s,
                recorded_at=recording.started_at,
                detections=len(result.detections),
                message=recording.message,
            )

    return _rows(backend.store, job, rows, after, limit)


@router.get("/detections")
def list_detections(job: JobDep, backend: BackendDep, after: AfterRow = "", limit: Limit = 1000) -> Page[DetectionRow]:
    """In order of file and time, once the job has ended."""
    species = Registry(backend.store).manifest(job.model).species

    def rows(recording: Recording) -> Iterator[DetectionRow]:
        for detection in recording.result.detections:
            yield DetectionRow(
                file=recording.file,
                start_s=round(detection.start_s, 3),
                end_s=round(detection.end_s, 3),
                scientific_name=species[detection.species].scientific_name,
                common_name=species[detection.species].common_name,
                confidence=detection.confidence,
                recorded_at=recording.time_at(detection.start_s),
            )

    return _rows(backend.store, job, rows, after, limit)


@router.get("/results")
def list_results(job: JobDep, backend: BackendDep, after: AfterName = "", limit: Limit = 1000) -> Page[StoredFile]:
    """The tables, exports and report of a job that is done."""
    return _stored(backend.store, _outputs(job), after, limit)


@router.get("/results/{name:file}", response_class=StreamingResponse)
def download(name: str, job: JobDep, backend: BackendDep) -> StreamingResponse:
    """Stream one output, such as `detections.csv` or `report.html`."""
    key = _outputs(job) + check_file_name(name)
    if (size := backend.store.size(key)) is None:
        raise NotFoundError(f"job {job.id} has no output named {name!r}")
    headers = {
        "Content-Length": str(size),
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(name.rpartition('/')[2])}",
        "X-Content-Type-Options": "nosniff",
    }
    media_type = "text/csv" if name.endswith(".csv") else "application/octet-stream"
    return StreamingResponse(backend.store.stream(key), headers=headers, media_type=media_type)


def _expect_open(job: Job) -> None:
    if job.state != "open" or job.prefix:
        raise ConflictError(f"job {job.id} is {job.state}, and takes no uploads")


def _outputs(job: Job) -> str:
    if job.state != "done":
        raise ConflictError(f"job {job.id} is {job.state}, so it has no results")
    return layout.outputs_prefix(job.run)


def _stored(store: Store, prefix: str, after: str, limit: int) -> Page[StoredFile]:
    entries = itertools.islice(store.list(prefix, after=after and prefix + check_file_name(after)), limit)
    files = [StoredFile(name=key.removeprefix(prefix), size=size) for key, size in entries]
    return Page[StoredFile](items=files, next=files[-1].name if len(files) == limit else None)


def _rows(store: Store, job: Job, rows: Callable[[Recording], Iterator[RowT]], after: str, limit: int) -> Page[RowT]:
    """A cursor names the last stored page that is used up, and how many rows of the next one are."""
    if is_unfinished(job):
        raise ConflictError(f"job {job.id} is {job.state}; ask again when it has ended")
    options, prefix = store.get_record(layout.options_key(job.id), ResultOptions), layout.results_prefix(job.id)
    sites, items = SiteFinder(options.sites), list[RowT]()
    used_up, _, skipped = after.partition(".")
    skip = int(skipped or 0)
    for scanned, entry in enumerate(store.list(prefix, after=used_up and prefix + used_up)):
        if scanned < MAX_PAGES_SCANNED:
            results = store.get_record(entry.key, PageResults).files
            placed = (Recording.place(r, sites.find(r.file, r.metadata.recorder_id), options.timezone) for r in results)
            fresh = list(
                itertools.islice(itertools.chain.from_iterable(map(rows, placed)), skip, skip + limit - len(items))
            )
            items += fresh
            skip += len(fresh)
        if scanned == MAX_PAGES_SCANNED or len(items) == limit:
            return Page(items=items, next=f"{used_up}.{skip}")
        used_up, skip = entry.key.removeprefix(prefix), 0
    return Page(items=items, next=None)
