"""Each file's result, stored as it arrives, so that a run can stop anywhere and go on."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from birdfuse.errors import DataError
from birdfuse.pipeline import FileResult
from birdfuse.results.publishing import STATE_FOLDER

FORMAT_VERSION = 1
JOURNAL_FILE = f"{STATE_FOLDER}/journal.sqlite"
_THIS_RUN_ONLY = 0
_SCHEMA = f"""
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
BEGIN EXCLUSIVE;
CREATE TABLE IF NOT EXISTS settings (id INTEGER PRIMARY KEY, description TEXT UNIQUE);
CREATE TABLE IF NOT EXISTS results (settings INT, path BLOB, stamp TEXT, result TEXT, PRIMARY KEY (settings, path));
DELETE FROM results WHERE settings = {_THIS_RUN_ONLY};
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


class Journal:
    """The results made with one description of the settings. Others stay stored, unseen, for when they are wanted."""

    def __init__(self, database: sqlite3.Connection, settings: str) -> None:
        self._run = database.execute
        self._run("INSERT OR IGNORE INTO settings (description) VALUES (?)", [settings])
        (self._settings,) = self._run("SELECT id FROM settings WHERE description = ?", [settings]).fetchone()

    def holds(self, path: Path, stamp: tuple[int, int]) -> bool:
        query = "SELECT 1 FROM results WHERE settings = ? AND path = ? AND stamp = ?"
        return bool(self._run(query, [self._settings, os.fsencode(path), str(stamp)]).fetchone())

    def put(self, path: Path, stamp: tuple[int, int], result: FileResult) -> None:
        """A failure, or a fault of the drive, may pass: the next run tries that file again."""
        passing = result.status == "failed" or result.message.startswith("cannot be read")
        row = [_THIS_RUN_ONLY if passing else self._settings, os.fsencode(path), str(stamp), result.model_dump_json()]
        self._run("INSERT OR REPLACE INTO results VALUES (?, ?, ?, ?)", row)

    def get(self, path: Path) -> FileResult:
        query = "SELECT result FROM results WHERE settings IN (?, ?) AND path = ? ORDER BY settings LIMIT 1"
        (text,) = self._run(query, [_THIS_RUN_ONLY, self._settings, os.fsencode(path)]).fetchone()
        return FileResult.model_validate_json(text)


@contextmanager
def open_journal(out: Path, settings: str) -> Iterator[Journal]:
    """Hold `out` against other runs until the block ends, or this process does."""
    path = out / JOURNAL_FILE
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(path, timeout=0.2, isolation_level=None)) as database:
            # This also spares the log its shared memory, which network drives lack.
            database.execute("PRAGMA locking_mode = EXCLUSIVE")
            if database.execute("PRAGMA user_version").fetchone()[0] > FORMAT_VERSION:
                raise DataError(f"{path}: a newer birdfuse wrote this journal; upgrade, or write to another folder")
            database.executescript(_SCHEMA)
            yield Journal(database, settings)
    except sqlite3.DatabaseError as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code == sqlite3.SQLITE_BUSY:
            raise DataError(f"{out}: another run is writing here; wait for it, or write to another folder") from None
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            raise DataError(f"{path}: damaged ({error}); delete it to analyse every file again") from None
        raise OSError(str(error)) from error
