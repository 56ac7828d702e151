"""The folder in which an unfinished run keeps its clips and checkpoints."""

import hashlib
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from birdfuse.errors import DataError
from birdfuse.training.observer import Observer


@contextmanager
def work_folder(out: Path, identity: object, observer: Observer) -> Iterator[Path]:
    """A run resumes only from work that was done on the same data with the same settings."""
    parent = out.with_name(f".{out.name}.training")
    work = parent / hashlib.sha256(repr(identity).encode()).hexdigest()[:16]
    if work.exists():
        observer.note("Resuming an interrupted run.")
    elif parent.exists():
        observer.note("The data or settings have changed since the interrupted run, so this one starts afresh.")
    work.mkdir(parents=True, exist_ok=True)
    # SQLite's lock works on every platform, and ends with the process.
    with closing(sqlite3.connect(parent / "lock", timeout=0)) as lock:
        try:
            lock.execute("BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            raise DataError(f"{out}: another run is training this model ({error})") from error
        try:
            yield work
        except DataError:  # The same run would fail again, so there is nothing to resume.
            shutil.rmtree(parent, ignore_errors=True)
            raise
    shutil.rmtree(parent, ignore_errors=True)
