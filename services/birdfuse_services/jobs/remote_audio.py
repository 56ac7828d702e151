"""A recording in the object store, as a file that reads by ranges."""

import io
import os
from typing import BinaryIO, cast

from birdfuse.errors import AudioError
from birdfuse_services.jobs.errors import NotFoundError
from birdfuse_services.jobs.store import RefusedError, Store

HEADER_BYTES = 32 * 2**10
MAX_READ_BYTES = 8 * 2**20


class _ObjectFile(io.RawIOBase):
    def __init__(self, store: Store, key: str, size: int, first_read_bytes: int) -> None:
        self._store, self._key, self._size = store, key, size
        self._first_read_bytes = first_read_bytes
        self._at = self._buffer_at = 0
        self._buffer = b""

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._at = offset + {os.SEEK_SET: 0, os.SEEK_CUR: self._at, os.SEEK_END: self._size}[whence]
        return self._at

    def read(self, count: int = -1) -> bytes:
        count = self._size - self._at if count < 0 else min(count, self._size - self._at)
        if count <= 0:
            return b""
        if not self._buffer_at <= self._at < self._buffer_at + len(self._buffer):
            self._fill(count)
        offset = self._at - self._buffer_at
        data = self._buffer[offset : offset + count]
        self._at += len(data)
        return data

    def _fill(self, count: int) -> None:
        """Fetch more each time while reading runs on, and little again after a seek."""
        runs_on = self._at == self._buffer_at + len(self._buffer)
        ahead = max(self._first_read_bytes, min(4 * len(self._buffer), MAX_READ_BYTES) if runs_on else 0)
        try:
            self._buffer, self._buffer_at = self._store.get(self._key, self._at, max(count, ahead)), self._at
        except NotFoundError:
            raise AudioError("it is no longer in the bucket") from None
        except RefusedError as error:
            raise AudioError(f"cannot be read: {error}") from None
        if len(self._buffer) < min(count, self._size - self._at):
            raise AudioError("it was replaced while the job ran")


def open_object(store: Store, key: str, size: int, first_read_bytes: int = HEADER_BYTES) -> BinaryIO:
    """An object that is missing or forbidden raises `AudioError`; an outage passes through."""
    return cast(BinaryIO, _ObjectFile(store, key, size, first_read_bytes))
