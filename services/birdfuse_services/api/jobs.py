"""Routes that make jobs, report on them and change their state."""

import contextlib
import itertools
from datetime import UTC, datetime
from typing import Annotated

from fastapi import APIRouter, Header, Query
from redis import RedisError

from birdfuse.errors import DataError
from birdfuse_services.api.dependencies import BackendDep, JobDep, LedgerDep, Limit
from birdfuse_services.jobs import layout
from birdfuse_services.jobs.backend import Backend
from birdfuse_services.jobs.catalogue import (
    Job,
    Origin,
    create_job,
    end_run,
    erase_job,
    is_unfinished,
    progress_of,
    read_job,
    start_round,
)
from birdfuse_services.jobs.errors import ConflictError, NotFoundError
from birdfuse_services.jobs.ledger import Ledger
from birdfuse_services.jobs.names import check_file_name
from birdfuse_services.jobs.records import JobRequest, JobStatus, Page
from birdfuse_services.jobs.registry import Registry
from birdfuse_services.jobs.store import RefusedError, Store

router = APIRouter(prefix="/jobs", tags=["jobs"])


@router.post("", status_code=201)
def submit(
    request: JobRequest,
    backend: BackendDep,
    ledger: LedgerDep,
    idempotency_key: Annotated[str, Header(max_length=255, description="A repeat returns the first job.")] = "",
) -> JobStatus:
    """With a prefix the job starts at once. Without one it is `open`: upload its files, then start it."""
    registry = Registry(backend.store)
    model = registry.resolve(request.model)
    origin = None if request.prefix is None else _locate(backend, request.prefix)
    job = create_job(backend.store, request, model, registry.manifest(model), origin, idempotency_key)
    return start(job, backend, ledger) if origin and job.state == "open" else _status(job, ledger)


@router.get("")
def list_jobs(
    backend: BackendDep,
    ledger: LedgerDep,
    after: Annotated[str, Query(pattern="^[0-9a-f]{0,18}$")] = "",
    limit: Limit = 50,
) -> Page[JobStatus]:
    """Newest first."""
    entries = itertools.islice(backend.store.list(layout.CATALOGUE, after=layout.CATALOGUE + after), limit)
    ids, jobs = [entry.key.removeprefix(layout.CATALOGUE) for entry in entries], []
    for job_id in ids:
        with contextlib.suppress(NotFoundError):
            jobs.append(_status(read_job(backend.store, job_id), ledger))
    return Page[JobStatus](items=jobs, next=ids[-1] if len(ids) == limit else None)


@router.get("/{job_id}")
def status(job: JobDep, ledger: LedgerDep) -> JobStatus:
    return _status(job, ledger)


@router.post("/{job_id}/start")
def start(job: JobDep, backend: BackendDep, ledger: LedgerDep) -> JobStatus:
    """Close a job's uploads and start it. Starting it again changes nothing."""
    job = start_round(backend.store, job.id, lambda job: job.state == "open")
    if not job.round:
        raise ConflictError(f"job {job.id} was cancelled before it started")
    return _open(job, ledger)


@router.post("/{job_id}/retry")
def retry(job: JobDep, backend: BackendDep, ledger: LedgerDep) -> JobStatus:
    """Analyse again each file that is not `ok`, or that a cancelled job did not reach. A running job is left alone."""
    if not job.round:
        raise ConflictError(f"job {job.id} has never been started")
    return _open(start_round(backend.store, job.id, lambda job: job.round > 0 and not is_unfinished(job)), ledger)


@router.post("/{job_id}/cancel")
def cancel(job: JobDep, backend: BackendDep, ledger: LedgerDep) -> JobStatus:
    """Stop a job, and keep what it has finished. A job that has ended is left alone."""
    while is_unfinished(job):
        run = job.run
        job = end_run(backend.store, run, "cancelled", _status(job, ledger).counts)
        with contextlib.suppress(RedisError):  # The reconciler drops it later.
            ledger.drop(run)
    return job


@router.delete("/{job_id}", status_code=204)
def delete(job: JobDep, backend: BackendDep, ledger: LedgerDep) -> None:
    """Cancel a job, and delete its uploads and results. Audio in a source bucket is never touched."""
    cancel(job, backend, ledger)
    erase_job(backend.store, job)


def _open(job: Job, ledger: Ledger) -> JobStatus:
    if job.state == "running":
        with contextlib.suppress(RedisError):  # The reconciler opens it later.
            ledger.open(job.run, job.plugins)
    return _status(job, ledger)


def _status(job: Job, ledger: Ledger) -> JobStatus:
    if job.state != "running" or not job.started_at:
        return job
    try:
        counts, obstacles = ledger.counts(job.run), ledger.obstacles(job.run, job.plugins)
    except RedisError:
        return job.model_copy(update={"waiting_for": ["Redis cannot be reached"]})
    progress, elapsed_s = progress_of(counts), (datetime.now(UTC) - job.started_at).total_seconds()
    remaining_s = elapsed_s * (1 - progress) / progress if counts.listed and progress and not obstacles else None
    return job.model_copy(
        update={"counts": counts, "progress": progress, "remaining_s": remaining_s, "waiting_for": obstacles}
    )


def _locate(backend: Backend, text: str) -> Origin:
    """A prefix names a folder if there is one of that name, and otherwise the start of some names."""
    buckets = backend.settings.source_buckets
    if not buckets:
        raise DataError("this service reads no bucket: BIRDFUSE_SOURCE_BUCKETS is not set")
    bucket, prefix = buckets[0], text
    if text.startswith("s3://"):
        bucket, _, prefix = text.removeprefix("s3://").partition("/")
    elif "://" in text:
        raise DataError(f"{text!r} is neither a prefix nor s3://BUCKET/PREFIX")
    if bucket not in buckets:
        raise DataError(f"bucket {bucket!r} is not one that this service reads: {', '.join(buckets)}")
    folder = f"{check_file_name(prefix.removesuffix('/'))}/" if prefix else ""
    source = Store(backend.settings, bucket)
    try:
        if source.exists():
            for candidate in dict.fromkeys((folder, prefix)):
                if source.holds(candidate):
                    return Origin(bucket=bucket, prefix=candidate)
    except RefusedError as error:
        raise DataError(str(error)) from error
    raise DataError(f"there is nothing under s3://{bucket}/{prefix}")
