"""Labelled data in the object store. Files are kept by content, so a data set changes whole or not at all."""

import hashlib
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PurePosixPath

from birdfuse.atomic import staged
from birdfuse.errors import DataError
from birdfuse_services.jobs.errors import NotFoundError
from birdfuse_services.jobs.model_records import Dataset, DatasetFiles, check_name, now
from birdfuse_services.jobs.names import check_file_name
from birdfuse_services.jobs.store import Store

SUMMARIES = "datasets/names/"
DOWNLOAD_THREADS = 8


class Datasets:
    def __init__(self, store: Store) -> None:
        self._store = store

    def summaries(self) -> list[Dataset]:
        return [self._store.get_record(entry.key, Dataset) for entry in self._store.list(SUMMARIES)]

    def get(self, name: str) -> Dataset:
        try:
            return self._store.get_record(SUMMARIES + check_name(name), Dataset)
        except NotFoundError:
            raise NotFoundError(f"there is no data set named {name}; `birdfuse datasets upload` makes one") from None

    def add_file(self, name: str, content_hash: str, chunks: Iterable[bytes], size: int) -> None:
        checked = _checked(chunks, content_hash)
        self._store.put_stream(_key(name, f"files/{content_hash}"), checked if size else list(checked), size)

    def define(self, name: str, listing: DatasetFiles) -> list[str]:
        """Make the data set hold exactly these files, or change nothing and return the hashes still to be added."""
        for path in (listing.folder, *listing.files):
            check_file_name(path)
        folders = {str(parent) for path in listing.files for parent in PurePosixPath(path).parents}
        if clash := folders.intersection(listing.files):
            raise DataError(f"{min(clash)} is both a file and a folder")
        if listing.folder not in folders:
            raise DataError(f"no file lies in the folder {listing.folder}")
        prefix = _key(name, "files/")
        sizes = {entry.key.removeprefix(prefix): entry.size for entry in self._store.list(prefix)}
        if missing := sorted(set(listing.files.values()) - set(sizes)):
            return missing
        size_bytes = sum(sizes[content_hash] for content_hash in listing.files.values())
        self._store.put_record(_key(name, "listing"), listing)
        self._store.put_record(
            SUMMARIES + name, Dataset(name=name, files=len(listing.files), size_bytes=size_bytes, updated_at=now())
        )
        return []

    def download(self, name: str, target: Path) -> Path:
        """Put the data set in `target`, unless an earlier call did, and return the folder of its labelled data."""
        link = target / "folder"
        if not target.exists():
            listing = self._store.get_record(_key(self.get(name).name, "listing"), DatasetFiles)
            with staged(target) as draft, ThreadPoolExecutor(DOWNLOAD_THREADS) as threads:
                keys = [_key(name, f"files/{content_hash}") for content_hash in listing.files.values()]
                list(threads.map(self._store.get_file, keys, [draft / "files" / path for path in listing.files]))
                (draft / link.name).write_text(listing.folder, "utf-8")
        return target / "files" / link.read_text("utf-8")

    def delete(self, name: str) -> None:
        self._store.delete([SUMMARIES + check_name(name)])
        self._store.delete_prefix(_key(name, ""))


def _key(name: str, rest: str) -> str:
    return f"datasets/content/{check_name(name)}/{rest}"


def _checked(chunks: Iterable[bytes], content_hash: str) -> Iterator[bytes]:
    """Hold the last chunk back until the hash is known, so that the store never completes a wrong object."""
    digest, held = hashlib.sha256(), b""
    for chunk in chunks:
        if held:
            yield held
        digest.update(held := chunk)
    if not digest.hexdigest().startswith(content_hash):
        raise DataError("the file does not match its hash: it changed while it was being uploaded")
    yield held
