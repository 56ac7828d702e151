"""Reading our own tables back, a row at a time."""

import csv
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from birdfuse.errors import DataError
from birdfuse.results.tables import DETECTIONS_FILE, FILES_FILE
from birdfuse.tabular import from_text


class DetectionRow(NamedTuple):
    file: str
    start_s: float
    end_s: float
    scientific_name: str
    common_name: str
    confidence: float
    recorded_at: datetime | None
    site: str


class FileRow(NamedTuple):
    file: str
    status: str
    duration_s: float | None
    recorded_at: datetime | None
    detections: int
    message: str
    site: str


Row = TypeVar("Row", DetectionRow, FileRow)


def _amount(cell: str) -> float:
    if not 0 <= (value := float(cell)) < 1e9:
        raise ValueError(f"{cell!r} is out of range")
    return value


_PARSERS: Mapping[str, Callable[[str], Any]] = {
    **dict.fromkeys(("start_s", "end_s", "confidence"), _amount),
    "duration_s": lambda cell: _amount(cell) if cell else None,
    "recorded_at": lambda cell: datetime.fromisoformat(cell) if cell else None,
    "detections": int,
}


def read_detections(folder: Path) -> Iterator[DetectionRow]:
    return _read(folder / DETECTIONS_FILE, DetectionRow)


def read_files(folder: Path) -> Iterator[FileRow]:
    return _read(folder / FILES_FILE, FileRow)


def _read(path: Path, kind: type[Row]) -> Iterator[Row]:
    """`read_table` holds a whole table, and these may have millions of rows."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        reader = csv.reader(file)
        try:
            header = next(reader, [])
            if missing := [name for name in kind._fields if name not in header]:
                raise ValueError(f"no comma-separated column is named {missing[0]}")
            columns = [(header.index(name), _PARSERS.get(name, from_text)) for name in kind._fields]
            for cells in filter(any, reader):
                if len(cells) != len(header):
                    raise ValueError(f"{len(cells)} cells under {len(header)} columns")
                yield kind._make([parse(cells[at]) for at, parse in columns])
        except (ValueError, csv.Error) as error:
            raise DataError(f"{path}, line {reader.line_num}: not as birdfuse wrote it: {error}") from None
