"""The client's calls for jobs."""

import contextlib
import hashlib
import itertools
import os
import secrets
import shutil
import socket
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

from pydantic import BaseModel

from birdfuse.audio import find_audio
from birdfuse.audio.source import open_source
from birdfuse.errors import AudioError, DataError
from birdfuse.results import ResultOptions, printable
from birdfuse.results.publishing import STATE_FOLDER, publish
from birdfuse.results.writing import check_folder
from birdfuse_services.client.base import Connection
from birdfuse_services.jobs.errors import ConflictError, TooLargeError
from birdfuse_services.jobs.names import check_file_name, check_job_id
from birdfuse_services.jobs.records import DetectionRow, FileRow, JobRequest, JobStatus, StoredFile

THREADS = 4
MAX_POLL_S = 2
ItemT = TypeVar("ItemT", bound=BaseModel)
AnyPath = str | os.PathLike[str]
OnUpload = Callable[[int, int], None]
"""Hears how many more bytes are in the store, and how many there are in all. Several threads call it."""


class JobCalls(Connection):
    def submit(
        self,
        paths: AnyPath | Sequence[AnyPath],
        *,
        model: str | None = None,
        options: ResultOptions | None = None,
        on_upload: OnUpload = lambda more, total: None,
    ) -> JobStatus:
        """Upload recordings and start a job. After an interruption, the same call sends only what is missing."""
        root, names = find_audio([Path(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)])
        if not names:
            raise DataError(f"{root}: no audio files were found")
        files = {check_file_name(printable(name)): root / name for name in names}
        stamps = {name: _stamp(path) for name, path in files.items()}
        request = JobRequest(model=model, options=options or ResultOptions())
        digest = hashlib.sha256(ascii((socket.gethostname(), root, stamps, request)).encode()).hexdigest()
        # Each earlier submit of these very files has a key of its own; only an interrupted one's job is still open.
        jobs = (self._create(request, f"{digest}-{number}") for number in itertools.count())
        job = next(job for job in jobs if job.state == "open")
        with contextlib.suppress(ConflictError):  # The same submit, run twice at once, has started the job.
            self._upload(job.id, files, {name: size for name, (size, _) in stamps.items()}, on_upload)
        return self._act(job.id, "start")

    def submit_prefix(
        self, prefix: str, *, model: str | None = None, options: ResultOptions | None = None, idempotency_key: str = ""
    ) -> JobStatus:
        """Start a job on recordings that are in a source bucket."""
        request = JobRequest(model=model, prefix=prefix, options=options or ResultOptions())
        return self._create(request, idempotency_key or secrets.token_hex(16))

    def status(self, job_id: str) -> JobStatus:
        return JobStatus.model_validate_json(self.request("GET", _route(job_id)).content)

    def wait(self, job_id: str, on_poll: Callable[[JobStatus], None] = lambda job: None) -> JobStatus:
        """Return when the job is done, cancelled or failed."""
        started = time.monotonic()
        while (job := self.status(job_id)).state in ("open", "running"):
            on_poll(job)
            pause_s = min(MAX_POLL_S, (time.monotonic() - started) / 60)
            time.sleep(max(0.05, pause_s))
        return job

    def cancel(self, job_id: str) -> JobStatus:
        return self._act(job_id, "cancel")

    def retry(self, job_id: str) -> JobStatus:
        """Analyse again the files that are not ok."""
        return self._act(job_id, "retry")

    def delete(self, job_id: str) -> None:
        self.request("DELETE", _route(job_id))

    def jobs(self) -> Iterator[JobStatus]:
        """Newest first."""
        return self._pages("/jobs", JobStatus)

    def files(self, job_id: str, status: str | None = None) -> Iterator[FileRow]:
        return self._pages(f"{_route(job_id)}/files", FileRow, **({"status": status} if status else {}))

    def detections(self, job_id: str) -> Iterator[DetectionRow]:
        return self._pages(f"{_route(job_id)}/detections", DetectionRow)

    def download_results(self, job_id: str, folder: AnyPath) -> list[str]:
        """Fill a folder as `identify` does, and return notes on any file that was set aside."""
        folder, route = Path(folder), f"{_route(job_id)}/results"
        names = [check_file_name(file.name) for file in self._pages(route, StoredFile)]
        check_folder(folder)
        draft = folder / STATE_FOLDER / f"download-{secrets.token_hex(4)}"
        try:
            if escaping := [name for name in names if not (draft / name).is_relative_to(draft)]:  # A Windows drive.
                raise DataError(f"{escaping[0]!r} cannot be a file's name here")
            _in_parallel(lambda name: self.download(f"{route}/{quote(name)}", draft / name), names)
            return publish(draft, folder)[1]
        finally:
            shutil.rmtree(draft, ignore_errors=True)

    def _create(self, request: JobRequest, key: str) -> JobStatus:
        reply = self.request("POST", "/jobs", json=request.model_dump(mode="json"), headers={"Idempotency-Key": key})
        return JobStatus.model_validate_json(reply.content)

    def _act(self, job_id: str, action: str) -> JobStatus:
        return JobStatus.model_validate_json(self.request("POST", f"{_route(job_id)}/{action}").content)

    def _upload(self, job_id: str, files: dict[str, Path], sizes: dict[str, int], on_upload: OnUpload) -> None:
        route, total = f"{_route(job_id)}/uploads", sum(sizes.values())
        sent = {file.name for file in self._pages(route, StoredFile) if file.size and file.size == sizes.get(file.name)}
        on_upload(sum(sizes[name] for name in sent), total)

        def send(name: str) -> None:
            try:
                with open_source(files[name]):  # Words a fault of the file as `identify` does.
                    self.upload(f"{route}/{quote(name)}", files[name], lambda more: on_upload(more, total))
            except (AudioError, TooLargeError) as error:
                self.request("PUT", f"{route}/{quote(name)}", params={"unsent": printable(str(error))[:500]})

        _in_parallel(send, [name for name in files if name not in sent])

    def _pages(self, route: str, kind: type[ItemT], **params: str) -> Iterator[ItemT]:
        page: dict[str, Any] = {"next": ""}
        while page["next"] is not None:
            page = self.request("GET", route, params={**params, "after": page["next"]}).json()
            yield from map(kind.model_validate, page["items"])


def _route(job_id: str) -> str:
    return f"/jobs/{check_job_id(job_id)}"


def _stamp(path: Path) -> tuple[int, int]:
    with contextlib.suppress(OSError):
        return (stat := path.stat()).st_size, stat.st_mtime_ns
    return 0, 0


def _in_parallel(act: Callable[[str], None], names: list[str]) -> None:
    """Stop at the first fault, or at Ctrl-C, without waiting for the rest."""
    pool = ThreadPoolExecutor(THREADS)
    try:
        list(pool.map(act, names))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
