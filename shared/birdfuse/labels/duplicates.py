"""Recordings that are the same bytes under different names."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from pathlib import Path


def content_hash(path: Path) -> str:
    """The first 32 hex digits of the SHA-256 of a file."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def find_duplicates(paths: Iterable[Path]) -> list[list[Path]]:
    """Each set of two or more identical files. Only files that a glance cannot tell apart are read whole."""
    return [same for alike in _sharing(_glance, paths) for same in _sharing(content_hash, alike)]


def _glance(path: Path) -> tuple[int, bytes]:
    size = path.stat().st_size
    with path.open("rb") as file:
        file.seek(size // 2)
        return size, hashlib.sha256(file.read(4096)).digest()


def _sharing(key: Callable[[Path], Hashable], paths: Iterable[Path]) -> list[list[Path]]:
    by_key = defaultdict(list)
    for path in paths:
        with suppress(OSError):  # Whatever decodes an unreadable file reports it.
            if path.is_file():
                by_key[key(path)].append(path)
    return [shared for shared in by_key.values() if len(shared) > 1]
