"""The object store: one bucket of MinIO or any other S3 server."""

import contextlib
import json
import re
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple, TypeVar

import urllib3
from minio import Minio
from minio.deleteobjects import DeleteObject
from minio.error import MinioException, S3Error
from pydantic import BaseModel

from birdfuse.errors import DataError
from birdfuse_services.jobs.errors import NotFoundError, OutageError
from birdfuse_services.jobs.settings import Settings

FORMAT_VERSION = 1
CHUNK_BYTES = 2**20
SIGNATURE_LIFE = timedelta(minutes=15)
TIMEOUT = urllib3.Timeout(connect=5, read=60)
# MinIO never answers a request that reaches it while it starts, and a read has no cause to be slow to begin.
READ_TIMEOUT = urllib3.Timeout(connect=5, read=15)
REFUSALS = ("AccessDenied", "InvalidObjectState", "KeyTooLong", "XMinioInvalid")
TRAFFIC: Counter[str] = Counter()
"""This process's single-object requests, and the bytes that they have read and written."""

RecordT = TypeVar("RecordT", bound=BaseModel)


class Entry(NamedTuple):
    key: str
    """Ends in `/` for a folder."""
    size: int


class RefusedError(OutageError):
    """The store is there, but will not serve this object to these credentials."""


class Store:
    """Safe to share between threads. Raises `NotFoundError` for a missing object and `OutageError` for the rest."""

    def __init__(self, settings: Settings, bucket: str | None = None) -> None:
        self.bucket = bucket or settings.bucket
        # Callers wait out an outage themselves; the one retry covers a pooled connection that the server has closed.
        retries = urllib3.Retry(total=1, redirect=False, allowed_methods=None)
        self._http = urllib3.PoolManager(maxsize=48, timeout=TIMEOUT, retries=retries)
        scheme, _, host = settings.store_url.rstrip("/").partition("://")
        self._client = Minio(
            endpoint=host,
            access_key=settings.store_access_key.get_secret_value(),
            secret_key=settings.store_secret_key.get_secret_value(),
            secure=scheme == "https",
            region=settings.store_region,
            http_client=self._http,
        )

    def exists(self) -> bool:
        with _outages():
            return self._client.bucket_exists(bucket_name=self.bucket)

    def create(self) -> None:
        """Make the bucket if it is missing."""
        with _outages():
            try:
                if not self.exists():
                    self._client.make_bucket(bucket_name=self.bucket)
            except S3Error as error:
                if error.code != "BucketAlreadyOwnedByYou":
                    raise

    def put(self, key: str, data: bytes | memoryview, *, if_absent: bool = False, if_match: str = "") -> bool:
        """Return False if a condition failed: the key is taken, or its tag is no longer `if_match`."""
        headers = {"If-None-Match": "*"} if if_absent else {"If-Match": if_match} if if_match else {}
        with self._request("PUT", key, headers, data) as response:
            return response.status == 200

    def put_stream(self, key: str, chunks: Iterable[bytes], size: int) -> None:
        """The object appears only if exactly `size` bytes arrive."""
        with self._request("PUT", key, {"Content-Length": str(size)}, chunks if size else b""):
            pass

    def put_file(self, key: str, path: Path) -> None:
        with path.open("rb") as file:
            self.put_stream(key, iter(lambda: file.read(CHUNK_BYTES), b""), path.stat().st_size)

    def get(self, key: str, start: int = 0, count: int = 0) -> bytes:
        """Read an object, or `count` bytes of it."""
        with self._request("GET", key, {"Range": f"bytes={start}-{start + count - 1}"} if count else {}) as response:
            return b"" if response.status == 416 else response.read()

    def get_tagged(self, key: str) -> tuple[bytes, str]:
        """Read an object, and the tag to give `put` as `if_match`."""
        with self._request("GET", key, {}) as response:
            return response.read(), response.headers["ETag"]

    def get_file(self, key: str, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        with self._request("GET", key, {}) as response, path.open("wb") as file:
            shutil.copyfileobj(response, file, CHUNK_BYTES)

    def stream(self, key: str) -> Iterator[bytes]:
        with self._request("GET", key, {}) as response:
            yield from response.stream(CHUNK_BYTES)

    def size(self, key: str) -> int | None:
        """None if there is no such object."""
        with contextlib.suppress(NotFoundError), self._request("HEAD", key, {}) as response:
            return int(response.headers["Content-Length"])
        return None

    def put_record(self, key: str, record: BaseModel, *, if_absent: bool = False, if_match: str = "") -> bool:
        return self.put(key, encode_record(record), if_absent=if_absent, if_match=if_match)

    def get_record(self, key: str, kind: type[RecordT]) -> RecordT:
        return decode_record(self.get(key), kind, key)

    def list(self, prefix: str, *, after: str = "", recursive: bool = True) -> Iterator[Entry]:
        """Lazily, in order of key. A listing that is not recursive gives each reply's objects before its folders."""
        with _outages():
            for found in self._client.list_objects(
                bucket_name=self.bucket, prefix=prefix, recursive=recursive, start_after=after or None
            ):
                yield Entry(found.object_name or "", found.size or 0)

    def holds(self, prefix: str) -> bool:
        return next(self.list(prefix, recursive=False), None) is not None

    def delete(self, keys: Iterable[str]) -> None:
        """Missing keys are no fault."""
        with _outages():
            for fault in self._client.remove_objects(
                bucket_name=self.bucket, delete_object_list=map(DeleteObject, keys)
            ):
                raise OutageError(f"the object store did not delete {fault.name}: {fault.code}")

    def delete_prefix(self, prefix: str) -> None:
        self.delete(entry.key for entry in self.list(prefix))

    @contextlib.contextmanager
    def _request(
        self, method: str, key: str, headers: dict[str, str], body: memoryview | bytes | Iterable[bytes] | None = None
    ) -> Iterator[urllib3.BaseHTTPResponse]:
        # A presigned request leaves the payload unsigned. minio's own calls copy it, and hash it twice.
        try:
            url = self._client.get_presigned_url(
                method=method, bucket_name=self.bucket, object_name=key, expires=SIGNATURE_LIFE
            )
        except ValueError as error:
            raise NotFoundError(f"{key!r} cannot name an object: {error}") from error
        # A stream cannot be sent again; nor can a conditional write, which would find its own first try.
        once = isinstance(body, Iterator) or (method == "PUT" and bool(headers))
        with _outages():
            response = self._http.urlopen(
                method, url, body=body, headers=headers, preload_content=False, redirect=False,
                retries=False if once else None, timeout=TIMEOUT if method == "PUT" else READ_TIMEOUT,
            )  # fmt: skip
            try:
                _check(response, method, key)
                read = int(response.headers.get("Content-Length", 0)) if method == "GET" else 0
                written = len(body) if isinstance(body, bytes | memoryview) else int(headers.get("Content-Length", 0))
                TRAFFIC.update(requests=1, read=read, written=written)
                yield response
                response.drain_conn()
            except BaseException:
                response.close()
                raise
            finally:
                response.release_conn()


def _check(response: urllib3.BaseHTTPResponse, method: str, key: str) -> None:
    if response.status < 300 or response.status in (412, 416):
        return
    code = match[1] if (match := re.search(r"<Code>(\w+)", response.read(4096).decode(errors="replace"))) else ""
    if code == "ConditionalRequestConflict":
        return
    if code == "NoSuchKey" or (response.status == 404 and method == "HEAD"):
        raise NotFoundError(f"{key} is not in the object store")
    kind = RefusedError if code.startswith(REFUSALS) else OutageError
    raise kind(f"the object store answered {response.status} {code}")


@contextlib.contextmanager
def _outages() -> Iterator[None]:
    try:
        yield
    except S3Error as error:
        kind = RefusedError if error.code == "AccessDenied" else OutageError
        raise kind(f"the object store answered {error.code} for bucket {error.bucket_name}") from error
    except (urllib3.exceptions.HTTPError, MinioException) as error:
        # Not chained: urllib3's message holds the signed address.
        raise OutageError(f"the object store cannot be reached ({type(error).__name__})") from None


def encode_record(record: BaseModel) -> bytes:
    return b'{"format_version":%d,"record":%s}' % (FORMAT_VERSION, record.model_dump_json().encode())


def decode_record(content: bytes | str, kind: type[RecordT], source: str) -> RecordT:
    fields = json.loads(content)
    if fields["format_version"] > FORMAT_VERSION:
        raise DataError(f"{source}: record format {fields['format_version']} needs a newer birdfuse")
    return kind.model_validate(fields["record"])
