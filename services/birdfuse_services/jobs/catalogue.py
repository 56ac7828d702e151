"""Jobs' records in the object store, and the changes of state that they go through."""

import contextlib
import hashlib
import secrets
import time
from collections.abc import Callable
from datetime import UTC, datetime

from birdfuse.models import Manifest
from birdfuse.records import Record
from birdfuse_services.jobs import layout
from birdfuse_services.jobs.errors import ConflictError, NotFoundError
from birdfuse_services.jobs.model_records import ModelVersion
from birdfuse_services.jobs.names import check_job_id
from birdfuse_services.jobs.records import Counts, JobRequest, JobStatus, State
from birdfuse_services.jobs.revise import revise
from birdfuse_services.jobs.store import Store
from birdfuse_services.jobs.tasks import split_run


class Origin(Record):
    """Where a job's audio is."""

    bucket: str
    prefix: str

    @property
    def root(self) -> str:
        """File names are relative to this."""
        return self.prefix[: self.prefix.rfind("/") + 1]


class Job(JobStatus):
    origin: Origin
    plugins: list[str]
    receipt_key: str

    @property
    def run(self) -> str:
        return f"{self.id}.{self.round}"


class Receipt(Record):
    job_id: str
    request_digest: str


def read_job(store: Store, job_id: str) -> Job:
    try:
        return store.get_record(layout.CATALOGUE + check_job_id(job_id), Job)
    except NotFoundError:
        raise NotFoundError(f"there is no job {job_id[:40]!r}") from None


def create_job(
    store: Store, request: JobRequest, model: ModelVersion, manifest: Manifest, origin: Origin | None, key: str
) -> Job:
    """Make an open job, or return the one that this idempotency key made before."""
    notes = request.options.check(manifest)
    # Ids count down with time, so that the store lists the newest first.
    job_id = f"{2**44 - time.time_ns() // 10**6:011x}{secrets.randbits(28):07x}"
    receipt_key = f"idempotency/{hashlib.sha256(key.encode()).hexdigest()}" if key else ""
    if key:
        digest = hashlib.sha256(request.model_dump_json().encode()).hexdigest()
        if not store.put_record(receipt_key, Receipt(job_id=job_id, request_digest=digest), if_absent=True):
            receipt = store.get_record(receipt_key, Receipt)
            if receipt.request_digest != digest:
                raise ConflictError(f"this idempotency key made job {receipt.job_id}, from a different request")
            job_id = receipt.job_id
    job = Job(
        id=job_id,
        state="open",
        model=model,
        fingerprint=manifest.fingerprint,
        prefix=origin and f"s3://{origin.bucket}/{origin.prefix}",
        created_at=datetime.now(UTC),
        notes=notes,
        origin=origin or Origin(bucket=store.bucket, prefix=layout.uploads_prefix(job_id)),
        plugins=[channel.plugin for channel in manifest.channels],
        receipt_key=receipt_key,
    )
    store.put_record(layout.options_key(job_id), request.options)
    return job if store.put_record(layout.CATALOGUE + job_id, job, if_absent=True) else read_job(store, job_id)


def update_job(store: Store, job_id: str, change: Callable[[Job], dict[str, object]]) -> Job:
    return revise(store, layout.CATALOGUE + job_id, Job, lambda job: job.model_copy(update=change(job)))


def start_round(store: Store, job_id: str, may_start: Callable[[Job], bool]) -> Job:
    def change(job: Job) -> dict[str, object]:
        if not may_start(job):
            return {}
        # The marker comes first, so that no running job can be without one.
        store.put(f"{layout.ACTIVE}{job.id}.{job.round + 1}", b"")
        fresh = {"ended_at": None, "message": "", "counts": Counts(), "progress": 0.0}
        return {"state": "running", "round": job.round + 1, "started_at": datetime.now(UTC), **fresh}

    return update_job(store, job_id, change)


def end_run(store: Store, run: str, state: State, counts: Counts, **fields: object) -> Job:
    """Record how a run ended, unless it had, and clear up after it."""
    progress = 1.0 if state == "done" else progress_of(counts)
    fields |= {"state": state, "counts": counts, "progress": progress, "ended_at": datetime.now(UTC)}
    job = update_job(store, split_run(run)[0], lambda job: fields if job.run == run and is_unfinished(job) else {})
    store.delete([layout.ACTIVE + run])
    for folder in layout.SCRATCH:
        store.delete_prefix(f"{folder}{run}/")
    return job


def erase_job(store: Store, job: Job) -> None:
    """Delete what birdfuse stored for a job that has ended. Its record goes last, so that this can be tried again."""
    update_job(store, job.id, lambda _: {"state": "failed", "message": "the job is being deleted"})
    store.delete_prefix(layout.job_prefix(job.id))
    store.delete(filter(None, (job.receipt_key, layout.CATALOGUE + job.id)))


def erase_leftovers(store: Store, job_id: str) -> None:
    """For a writer that finds its job has ended: if it was deleted, take back what was just written."""
    if store.size(layout.CATALOGUE + job_id) is None:
        store.delete_prefix(layout.job_prefix(job_id))


def is_unfinished(job: JobStatus) -> bool:
    return job.state in ("open", "running")


def progress_of(counts: Counts) -> float:
    return min(1.0, counts.bytes_done / counts.bytes_found) if counts.bytes_found else 0.0


def active_runs(store: Store) -> set[str]:
    return {entry.key.removeprefix(layout.ACTIVE) for entry in store.list(layout.ACTIVE)}


def models_in_use(store: Store) -> set[ModelVersion]:
    """The model versions of all running jobs."""
    models = set()
    for run in active_runs(store):
        with contextlib.suppress(NotFoundError):
            models.add(read_job(store, split_run(run)[0]).model)
    return models
