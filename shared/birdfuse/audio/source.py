"""Bytes by position, from a path or from a caller's own file object."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from birdfuse.errors import AudioError

Source = Path | BinaryIO


class Reader:
    """Never asks the file for a place outside it, so a bad header cannot pass for a fault of the source."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.size = file.seek(0, os.SEEK_END)

    def read(self, start: int, count: int) -> bytes:
        """Fewer than `count` bytes come back only at the file's end."""
        count = min(count, self.size - start)
        if start < 0 or count <= 0:
            return b""
        self._file.seek(start)
        data = self._file.read(count)
        while len(data) < count and (more := self._file.read(count - len(data))):
            data += more
        return data


@contextmanager
def open_source(source: Source) -> Iterator[Reader]:
    """A path's OSError becomes AudioError. A file object stays open, and its exceptions pass unchanged."""
    if not isinstance(source, Path):
        yield Reader(source)
        return
    try:
        mode = source.stat().st_mode
        if stat.S_ISDIR(mode):
            os.scandir(source).close()
            raise AudioError("a folder, not a recording")
        if not stat.S_ISREG(mode):  # opening a pipe would wait for ever
            raise AudioError("not a regular file")
        with source.open("rb") as file:
            yield Reader(file)
    except OSError as error:
        raise AudioError(f"{_what_failed(source)}: {error.strerror or error}") from error


def _what_failed(path: Path) -> str:
    # Unlike Path's, these tests raise nothing.
    if os.path.islink(path) and not os.path.exists(path):  # noqa: PTH110, PTH114
        return "a broken link"
    return "the folder cannot be listed" if os.path.isdir(path) else "cannot be read"  # noqa: PTH112
